"""The tables, and the files for other programs."""

import json

import numpy as np
import pandas as pd
import pytest

import chomp
from chomp.io import cells_file
from chomp.io.cells_file import CellsFile
from chomp.io.nwb_metadata import read_nwb_metadata
from chomp.io.rois import read_rois
from chomp.recording.exports import export

pynwb = pytest.importorskip("pynwb")

METADATA = """\
session_start_time: 2025-03-14 10:30+01:00
indicator: GCaMP6f
location: VISp
experimenter: Doe, Jane
lab:
subject: {subject_id: 007, species: Mus musculus, sex: F, age: P90D}
"""


@pytest.fixture(scope="module")
def folder(known, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plane")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells_file, "_BLOCK_SAMPLES", 1)  # several blocks of cells
        known.write(folder)
        export(folder, nwb=True)
    return folder


@pytest.fixture(scope="module")
def volume(known, tmp_path_factory):
    """Three planes, one of them empty, with trials, a second channel and metadata."""
    folder = tmp_path_factory.mktemp("volume")
    known.write(folder, (4, 0, 20), trials=True, channel=True)
    (folder / "session.yaml").write_text(METADATA)
    export(folder, nwb=True, nwb_metadata=read_nwb_metadata(folder / "session.yaml"))
    return folder


@pytest.fixture
def results(folder):
    with CellsFile(folder / "cells.h5") as results:
        yield results


def test_events_are_timed_by_the_recordings_own_frames(known, folder):
    large = pd.read_csv(folder / "events.csv").query("amplitude > 0.5")
    np.testing.assert_array_equal(large["cell"], np.repeat(range(known.n_active), 2))
    np.testing.assert_array_equal(large["frame"], known.spike_frames[: known.n_active].ravel())
    np.testing.assert_allclose(large["time_s"], large["frame"] / known.rate)


def test_the_table_has_rows_before_columns_and_names_as_text(folder, results):
    table = pd.read_csv(folder / "cells.csv")
    assert table.loc[19, ["row", "column"]].tolist() == [20, 60]
    np.testing.assert_allclose(table["event_rate_hz"], table["n_events"] / 34.9)
    np.testing.assert_allclose(table["snr"], results.fits["snr"])
    assert table["name"][:2].tolist() == ["'=name <i>", "1"]
    assert "plane" not in table


@pytest.mark.parametrize("name", ["regions.json", "RoiSet.zip", "cells.h5"])
def test_exported_outlines_read_back(known, folder, volume, name):
    expected = [np.argwhere(mask).tolist() for mask in known.masks]
    rois = read_rois(folder / name, known.field)
    assert [roi.pixels.tolist() for roi in rois] == expected
    assert [roi.name for roi in rois] == known.names.tolist()
    by_plane = [read_rois(volume / name, known.field, plane, 3) for plane in range(3)]
    assert [[roi.pixels.tolist() for roi in own] for own in by_plane] == [
        expected[:4],
        [],
        expected,
    ]


def test_a_volume_has_one_table_that_names_planes_and_trials(volume):
    cells = pd.read_csv(volume / "cells.csv")
    assert cells["cell"].tolist() == list(range(24))
    assert cells["plane"].tolist() == [0] * 4 + [2] * 20
    events = pd.read_csv(volume / "events.csv").query("cell == 5 and amplitude > 0.5")
    found = events[["plane", "trial", "frame", "time_in_trial_s"]].to_numpy().tolist()
    assert found == [[2, 0, 21, 2.1], [2, 1, 205, 2.5]]
    regions = json.loads((volume / "regions.json").read_text())
    assert [regions[5][key] for key in ("id", "plane", "name")] == [5, 2, "1"]


def test_suite2p_gets_the_demixed_changes_on_its_own_baseline(known, folder, results):
    f, neuropil = (np.load(folder / f"suite2p/plane0/{name}.npy") for name in ("F", "Fneu"))
    np.testing.assert_allclose(f.mean(axis=1), 60, rtol=1e-4)
    np.testing.assert_allclose(neuropil.mean(axis=1), 50, rtol=1e-4)
    offsets = f - 0.7 * neuropil - results["fluorescence"][:].T
    assert np.nanstd(offsets, axis=1).max() < 1e-3
    assert (f - 0.7 * neuropil > 0).all()
    ops = np.load(folder / "suite2p/plane0/ops.npy", allow_pickle=True).item()
    assert np.flatnonzero(ops["badframes"]).tolist() == [*range(100, 150), known.outlying]


def test_suite2ps_baseline_is_positive_for_real_cells(real_data, tmp_path):
    chomp.analyse_movie(real_data / "movies/labelled_two_photon.tif", frame_rate=2.33, out=tmp_path)
    f, neuropil = (np.load(tmp_path / f"suite2p/plane0/{name}.npy") for name in ("F", "Fneu"))
    assert np.mean(np.percentile(f - 0.7 * neuropil, 20, axis=1) > 0) >= 0.9


def test_suite2ps_statistics_follow_its_definitions(folder):
    from scipy.stats import skew

    plane = folder / "suite2p/plane0"
    stat = np.load(plane / "stat.npy", allow_pickle=True)
    own = (np.load(plane / "F.npy") - 0.7 * np.load(plane / "Fneu.npy"))[17].astype(float)
    expected = {"skew": skew(own), "std": own.std(), "snr": 1 - np.diff(own).var() / own.var() / 2}
    assert {key: stat[17][key] for key in expected} == pytest.approx(expected, rel=1e-3)
    assert stat[17]["med"] == [18, 54]
    assert (stat[17]["compact"], stat[17]["aspect_ratio"]) == pytest.approx((1, 1), abs=0.05)


def test_suite2p_gets_each_plane_and_the_second_channel(volume):
    planes = [volume / f"suite2p/plane{number}" for number in range(3)]
    assert [np.load(plane / "F.npy").shape for plane in planes] == [(4, 400), (0, 400), (20, 400)]
    assert (np.load(planes[2] / "F_chan2.npy") == 27).all()
    assert (np.load(planes[2] / "Fneu_chan2.npy") == 20).all()


def test_roiextractors_reads_the_suite2p_folder(known, folder, results):
    extractor = pytest.importorskip("roiextractors").Suite2pSegmentationExtractor(
        folder / "suite2p"
    )
    masks = np.moveaxis(extractor.get_roi_image_masks(), -1, 0)
    np.testing.assert_allclose(masks, known.masks / known.masks[0].sum(), rtol=1e-5)
    np.testing.assert_array_equal(extractor.get_images_dict()["mean"], known.mean)
    assert extractor.get_sampling_frequency() == known.rate
    np.testing.assert_array_equal(extractor.get_traces(name="deconvolved"), results["spikes"])


def test_roiextractors_reads_the_nwb_file(known, folder, results):
    extractor = pytest.importorskip("roiextractors").NwbSegmentationExtractor(folder / "cells.nwb")
    assert tuple(extractor.get_frame_shape()) == known.field
    np.testing.assert_array_equal(np.moveaxis(extractor.get_roi_image_masks(), -1, 0), known.masks)
    np.testing.assert_array_equal(extractor.get_images_dict()["mean"], known.mean)
    np.testing.assert_array_equal(extractor.get_property("roi_centroids", [19]), [[20, 60]])
    np.testing.assert_array_equal(extractor.get_traces(name="dff"), results["dff"])


def test_the_nwb_file_holds_the_metadata_planes_trials_and_channels(known, volume):
    with pynwb.NWBHDF5IO(volume / "cells.nwb") as file:
        nwb = file.read()
        assert nwb.session_start_time.isoformat() == "2025-03-14T10:30:00+01:00"
        assert (nwb.subject.subject_id, nwb.subject.age) == ("007", "P90D")
        assert nwb.imaging_planes["ImagingPlanePlane2"].indicator == "GCaMP6f"
        assert nwb.trials["start_time"][:].tolist() == [0, 18, 30]
        table = nwb.processing["ophys"]["ImageSegmentation"]["PlaneSegmentationPlane2"]
        assert (table.id[0], table["cell_name"][0]) == (4, known.names[0])
        np.testing.assert_array_equal(table["image_mask"][19], known.masks[19].T)
        assert nwb.processing["ophys"]["Fluorescence"]["NeuropilPlane2Channel1"].data[0, 0] == 30


def test_dandi_takes_the_nwb_file_with_metadata_and_not_without(folder, volume):
    inspector = pytest.importorskip("nwbinspector")
    checks = {
        "config": inspector.load_config("dandi"),
        "importance_threshold": "BEST_PRACTICE_VIOLATION",
    }
    assert list(inspector.inspect_nwbfile(volume / "cells.nwb", **checks)) == []
    refusals = inspector.inspect_nwbfile(folder / "cells.nwb", **checks)
    assert [message.check_function_name for message in refusals] == ["check_subject_exists"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Mus musculus", "mouse", "subject.species: give the Latin name"),
        ("P90D", "90", "such as P90D"),
        (", age: P90D", "", "age or its date_of_birth"),
        ("sex: F", "sex: female", "one of M, F, O, U"),
        ("007", "cage/7", "no '/'"),
        ("2025-03-14 10:30+01:00", "03/04/2025", "give a date such as"),
        ("2025-03", "2925-03", "in the future"),
        ("indicator", "indicater", "indicator: this key is required; indicater"),
        ("location", "indicator", "duplicated"),
        (METADATA, "", "must have the keys"),
    ],
)
def test_metadata_that_dandi_would_refuse_is_refused_at_once(tmp_path, old, new, message):
    (tmp_path / "a.yaml").write_text(METADATA.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_nwb_metadata(tmp_path / "a.yaml")


def test_no_cells_is_a_result(known, tmp_path):
    known.write(tmp_path, (0,))
    export(tmp_path, nwb=True)
    assert pd.read_csv(tmp_path / "cells.csv").empty
    assert pynwb.validate(path=tmp_path / "cells.nwb") == []

import base64
import csv
import json
import re
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from scipy.sparse import csr_array

from chomp.imaging.motion import Registration
from chomp.imaging.results import Cells
from chomp.imaging.traces import Traces
from chomp.io import cells_file
from chomp.io.cells_file import CellsFile, start_cells_file
from chomp.recording.exports import export
from chomp.recording.page import contents
from chomp.recording.page.render import write_page
from chomp.recording.settings import SpikeSettings
from chomp.recording.stages.deconvolve_cells import deconvolve_cells

FIELD, N_FRAMES, N_CELLS, RATE = (30, 70), 400, 20, 10.0
GAP = slice(100, 150)
NAME = "</script><b>=1+1 $data"

# Cell n is a box of 3 rows and 5 columns with its corner at row n, column 3n + 2.
CORNERS = np.array([(n, 3 * n + 2) for n in range(N_CELLS)])
MASKS = np.zeros((N_CELLS, *FIELD), np.float32)
for mask, (top, left) in zip(MASKS, CORNERS, strict=True):
    mask[top : top + 3, left : left + 5] = np.linspace(0.3, 1, 15).reshape(3, 5)
MEAN = MASKS.sum(axis=0)
SPIKE_FRAMES = np.array([(20 + n, 200 + 5 * n) for n in range(N_CELLS)])


def make_results(folder, n_cells=N_CELLS):
    rng = np.random.default_rng(0)
    excluded = np.zeros(N_FRAMES, bool)
    excluded[GAP] = True
    age = np.arange(N_FRAMES)[:, None, None] - SPIKE_FRAMES[:n_cells]
    dff = ((age >= 0) * 0.85 ** np.abs(age)).sum(axis=2)
    dff = (dff + rng.normal(0, 0.03, dff.shape))[~excluded].astype(np.float32)
    cells = Cells(
        locations=CORNERS[:n_cells] + np.array([1.0, 2.0]),
        masks=csr_array(MASKS.reshape(N_CELLS, -1)[:n_cells]),
        scores=np.linspace(9, 1, n_cells),
        active=np.arange(n_cells) < 15,
        motion=Registration.rigid(rng.normal(size=(len(dff), 2))),
        frame_rate=RATE,
        diameter=4.0,
        mean_image=MEAN,
        score_images=np.array([MEAN, MEAN**2]),
        basis=rng.normal(size=(2, 7, 7)),
    )
    path = folder / "cells.h5"
    with start_cells_file(path, name=NAME, files=[folder / "é.tif"], planes=[None]) as results:
        results.add_settings(threshold=1.0)
        results.add_frames(excluded, [0])
        results.add_motion(cells.motion.with_gaps(excluded))
        results.add_cells(cells)
        results.add_traces(Traces(100 + 100 * dff, 50 + dff, dff, RATE, 0.0))
    deconvolve_cells(SpikeSettings(), path, path)
    return folder / "cells.h5"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("pynwb")
    folder = tmp_path_factory.mktemp("results")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells_file, "_BLOCK_SAMPLES", 1)  # several blocks of cells
        make_results(folder)
        export(folder, nwb=True)
    return folder


@pytest.fixture
def results(folder):
    with CellsFile(folder / "cells.h5") as results:
        yield results


def read_csv(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def page_data(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text("utf-8"))[1])


def unpacked(text, dtype="<f4"):
    return np.frombuffer(base64.b64decode(text), dtype)


def test_the_file_gives_back_the_cells(results):
    np.testing.assert_array_equal(results.cells.masks.toarray().reshape(MASKS.shape), MASKS)
    assert (results.name, results.files[0][-5:]) == (NAME, "é.tif")
    assert results.settings == {"threshold": 1.0, **SpikeSettings().model_dump()}
    assert set(results.fits["status"]) == {"ok"}


def test_time_is_the_recordings_own(folder, results):
    assert np.flatnonzero(np.isnan(results["dff"][:, 3])).tolist() == [*range(N_FRAMES)[GAP]]
    large = [row for row in read_csv(folder / "events.csv") if float(row["amplitude"]) > 0.5]
    found = np.array([[float(row[key]) for key in ("cell", "frame", "time_s")] for row in large])
    np.testing.assert_array_equal(found[:, 0], np.repeat(range(N_CELLS), 2))
    np.testing.assert_array_equal(found[:, 1], SPIKE_FRAMES.ravel())
    np.testing.assert_allclose(found[:, 2], found[:, 1] / RATE)


def test_other_and_newer_files_are_refused(folder, tmp_path):
    path = shutil.copy(folder / "cells.h5", tmp_path)
    for key, value, message in [("format_version", 3, "version 3"), ("format", "x", "not written")]:
        with h5py.File(path, "r+") as file:
            file.attrs[key] = value
        with pytest.raises(ValueError, match=message):
            CellsFile(path)


def test_table_and_regions_have_rows_before_columns(folder):
    rows = read_csv(folder / "cells.csv")
    assert (float(rows[19]["row"]), float(rows[19]["column"])) == (20, 61)
    rate = int(rows[19]["n_events"]) / 35
    assert float(rows[19]["event_rate_hz"]) == pytest.approx(rate, rel=1e-4)
    regions = json.loads((folder / "regions.json").read_text())
    assert [r["coordinates"] for r in regions] == [np.argwhere(mask).tolist() for mask in MASKS]


def test_roiextractors_reads_the_suite2p_folder(folder, results):
    extractor = pytest.importorskip("roiextractors").Suite2pSegmentationExtractor(
        folder / "suite2p"
    )
    masks = np.moveaxis(extractor.get_roi_image_masks(), -1, 0)
    np.testing.assert_allclose(masks, MASKS / MASKS[0].sum(), rtol=1e-5)
    np.testing.assert_array_equal(extractor.get_images_dict()["mean"], MEAN)
    assert extractor.get_sampling_frequency() == RATE
    own = extractor.get_traces(name="raw") - 0.7 * extractor.get_traces(name="neuropil")
    kept = ~results["excluded"][:]
    assert np.isfinite(own).all()
    np.testing.assert_allclose(own[kept], results["fluorescence"][:][kept], rtol=1e-5)
    np.testing.assert_array_equal(extractor.get_traces(name="deconvolved"), results["spikes"])


def test_roiextractors_reads_the_nwb_file(folder, results):
    extractor = pytest.importorskip("roiextractors").NwbSegmentationExtractor(folder / "cells.nwb")
    assert tuple(extractor.get_frame_shape()) == FIELD
    np.testing.assert_array_equal(np.moveaxis(extractor.get_roi_image_masks(), -1, 0), MASKS)
    np.testing.assert_array_equal(extractor.get_images_dict()["mean"], MEAN)
    np.testing.assert_array_equal(extractor.get_property("roi_centroids", [19]), [[20, 61]])
    np.testing.assert_array_equal(extractor.get_traces(name="dff"), results["dff"])


def test_the_nwb_file_is_valid_with_x_first(folder):
    import pynwb

    assert pynwb.validate(path=folder / "cells.nwb") == []
    with pynwb.NWBHDF5IO(folder / "cells.nwb") as file:
        table = file.read().processing["ophys"]["ImageSegmentation"]["PlaneSegmentation"]
        np.testing.assert_array_equal(table["image_mask"][19], MASKS[19].T)


def test_no_cells_is_a_result(tmp_path):
    pytest.importorskip("pynwb")
    make_results(tmp_path, n_cells=0)
    export(tmp_path, nwb=True)
    assert read_csv(tmp_path / "cells.csv") == []
    assert np.load(tmp_path / "suite2p/plane0/F.npy").shape == (0, N_FRAMES)
    assert page_data(tmp_path / "report.html")["facts"]["Cells"] == "0"


def test_the_page_holds_the_traces_and_keeps_names_as_text(folder, results):
    data = page_data(folder / "report.html")
    assert data["name"] == NAME
    levels = unpacked(data["series"]["dff_high"], "u1").reshape(N_CELLS, N_FRAMES).T
    low, high = (unpacked(data["cells"][key]) for key in ("low", "high"))
    shown = np.where(levels == 255, np.nan, low + (high - low) * levels / 254)
    np.testing.assert_allclose(shown, results["dff"], atol=0.003)


def test_a_page_over_budget_keeps_the_peaks_and_largest_events(results, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "SERIES_BYTES", 7000)
    monkeypatch.setattr(contents, "MAX_EVENTS", N_CELLS)
    write_page(results, tmp_path / "page.html")
    data = page_data(tmp_path / "page.html")
    assert sum(len(unpacked(text, "u1")) for text in data["series"].values()) <= 7000
    np.testing.assert_array_equal(unpacked(data["cells"]["high"]), np.nanmax(results["dff"], 0))
    events = results.events
    largest = [events["amplitude"][events["cell"] == n].max() for n in range(N_CELLS)]
    np.testing.assert_allclose(unpacked(data["events"]["amplitude"]), largest, rtol=1e-6)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs the chromium browser")
def test_the_page_runs_in_a_browser(folder, tmp_path):
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", "--dump-dom"]
    command = ["chromium", *options, (folder / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert '<h1 id="name">&lt;/script&gt;&lt;b&gt;=1+1 $data</h1>' in page
    assert page.count("<td>silent</td>") == 5
    assert 'data-drawn="0"' in page  # set once everything has been drawn

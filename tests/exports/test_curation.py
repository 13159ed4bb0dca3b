"""From a movie to the page, a correction in the browser, and the refreshed results."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import chomp
from chomp.cli import app

pynwb = pytest.importorskip("pynwb")

FIELD = (64, 112)
REJECTED = 2


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curation")
    movie = chomp.simulate_movie(
        field_shape=FIELD, n_frames=500, n_cells=10, photons=8, max_shift=2
    )
    np.save(folder / "movie.npy", movie[:])
    run("cells", folder / "movie.npy", "--frame-rate=10", "--nwb", "--out", folder / "out")
    return folder / "out"


@pytest.fixture
def curate(open_page, on_field, monkeypatch):
    """Correct a folder's results in the browser, and do what the page then says."""

    def curate(folder, *, reject=None, add):
        page = open_page(folder / "report.html")
        if reject is not None:
            page.mouse.click(*on_field(page, *reject))
            page.get_by_role("button", name="Reject").click()
        page.get_by_role("button", name="Add cells").click()
        page.mouse.click(*on_field(page, *add))
        with page.expect_download() as download:
            page.get_by_role("button", name="Save").click()
        download.value.save_as(folder / download.value.suggested_filename)
        monkeypatch.chdir(folder)
        monkeypatch.setattr("chomp.imaging.registration.register", None)  # it must not be needed
        run(*page.locator("#rerun code").first.inner_text().split()[1:])
        return chomp.load(folder / "cells.h5")

    return curate


def emptiest_place(cells):
    places = np.argwhere(np.ones(np.subtract(FIELD, 16))) + 8
    distances = np.linalg.norm(places[:, None] - cells.locations, axis=2)
    return places[distances.min(axis=1).argmax()]


def test_every_output_has_exactly_the_change(first_run, curate, open_page, tmp_path):
    out = shutil.copytree(first_run, tmp_path / "out")
    before = chomp.load(out / "cells.h5")
    place, kept = emptiest_place(before.cells), np.delete(range(len(before.cells)), REJECTED)
    after = curate(out, reject=before.cells.locations[REJECTED], add=place)
    names = [*map(str, kept), "added-1"]

    assert after.cells.names.tolist() == names
    assert np.hypot(*(after.cells.locations[-1] - place)) < 2
    assert (after.cells.masks[:-1] != before.cells.masks[kept]).nnz == 0
    np.testing.assert_array_equal(after.cells.shifts, before.cells.shifts)
    change = (after.traces.dff[:, :-1] - before.traces.dff[:, kept]) / before.spikes.noise_std[kept]
    assert change.std(axis=0).max() < 0.1

    tables = [pd.read_csv(each / "cells.csv", dtype={"name": str}) for each in (first_run, out)]
    same = ["name", "row", "column", "n_pixels", "score"]
    assert tables[1]["name"].tolist() == names
    assert tables[1][same][:-1].equals(tables[0][same].iloc[kept].reset_index(drop=True))
    old_events, new_events = (
        {
            (table["name"][cell], frame)
            for cell, frame in pd.read_csv(folder / "events.csv")[["cell", "frame"]].to_numpy()
        }
        for folder, table in zip((first_run, out), tables, strict=True)
    )
    assert str(REJECTED) in dict(old_events).keys() - dict(new_events).keys()
    # All cells are demixed together, so a marginal event of another cell may come or go.
    others = [name for name, _ in old_events ^ new_events if name in names[:-1]]
    assert len(others) <= 0.02 * len(old_events)

    outlines = [(roi.name, roi.pixels.tolist()) for roi in after.cells.rois()]
    regions = json.loads((out / "regions.json").read_text())
    assert [(region["name"], region["coordinates"]) for region in regions] == outlines
    imagej = chomp.read_rois(out / "RoiSet.zip", FIELD)
    assert [(roi.name, roi.pixels.tolist()) for roi in imagej] == outlines
    stat = np.load(out / "suite2p/plane0/stat.npy", allow_pickle=True)
    assert [(s["name"], np.c_[s["ypix"], s["xpix"]].tolist()) for s in stat] == outlines
    np.testing.assert_array_equal(np.load(out / "suite2p/plane0/spks.npy").T, after.spikes.spikes)
    with pynwb.NWBHDF5IO(out / "cells.nwb") as file:
        ophys = file.read().processing["ophys"]
        assert list(ophys["ImageSegmentation"]["PlaneSegmentation"]["cell_name"][:]) == names
        np.testing.assert_array_equal(ophys["DfOverF"]["RoiResponseSeries"].data, after.traces.dff)
    page = open_page(out / "report.html")
    assert page.locator("#rows td:nth-child(2)").all_inner_texts() == names

    # A second round: a click on the cell that was rejected brings its activity back.
    again = curate(out, add=before.cells.locations[REJECTED])
    assert again.cells.names.tolist() == [*names, "added-2"]
    assert np.corrcoef(again.traces.dff[:, -1], before.traces.dff[:, REJECTED])[0, 1] > 0.95


def test_outlines_that_went_through_imagej_give_the_same_cells(first_run, tmp_path):
    out = shutil.copytree(first_run, tmp_path / "out")
    run("refresh", out, "--rois", first_run / "RoiSet.zip")
    before, after = (chomp.load(folder / "cells.h5") for folder in (first_run, out))
    assert (out / "regions.json").read_text() == (first_run / "regions.json").read_text()
    for cell in np.flatnonzero(before.cells.active):
        assert np.corrcoef(after.traces.dff[:, cell], before.traces.dff[:, cell])[0, 1] > 0.9

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

import chomp
from chomp.cli import app
from chomp.imaging.scores import score_cells
from chomp.io.cells_file import CellsFile
from chomp.io.regions import read_centres, write_regions
from chomp.simulation.movies import simulate_movie

FIELD = (48, 80)
SETTINGS = ["--frame-rate", "10", "--diameter", "10"]


def cells(*arguments):
    return CliRunner().invoke(app, ["cells", *SETTINGS, *map(str, arguments)])


@pytest.fixture(scope="module")
def truth():
    return simulate_movie(field_shape=FIELD, n_frames=500, n_cells=8, photons=10, max_shift=2)


@pytest.fixture(scope="module")
def parts(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mouse [1]")
    frames = truth[:]
    frames[240:260] = 4000  # a flash of light
    for number, part in zip((9, 10), np.split(frames, 2), strict=True):
        tifffile.imwrite(folder / f"part{number}.tif", part)
    return folder


@pytest.fixture(scope="module")
def first_run(parts, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    result = cells(*sorted(parts.iterdir()), "--out", out, "--exclude", "240-259")
    assert result.exit_code == 0, result.output
    return out, result.stdout


def test_it_says_what_it_read(first_run):
    _, said = first_run
    assert said.index("part9.tif") < said.index("part10.tif")
    assert "480 frames of 48 x 80 pixels" in said
    assert "20 more are excluded" in said


def test_cells_and_traces_match_the_truth_on_the_recordings_frames(first_run, truth):
    out, _ = first_run
    names = {"cells.h5", "cells.csv", "events.csv", "regions.json", "suite2p", "report.html"}
    assert {path.name for path in out.iterdir()} >= names
    scores = score_cells(truth.locations, read_centres(out / "regions.json", FIELD))
    assert scores.f1 > 0.85
    with CellsFile(out / "cells.h5") as results:
        dff = results["dff"][260:]
    correlations = [
        np.corrcoef(truth.calcium[260:, true], dff[:, found])[0, 1]
        for true, found in scores.matches
        if truth.spikes[260:, true].any()
    ]
    assert np.median(correlations) > 0.8


def test_a_basis_from_an_earlier_run_or_from_examples(first_run, parts, truth, tmp_path):
    earlier = first_run[0] / "cells.h5"
    write_regions(tmp_path / "a.json", np.rint(truth.locations).astype(int)[:, None])
    for option, path in [("--basis", earlier), ("--examples", tmp_path / "a.json")]:
        out = tmp_path / option
        assert cells(parts, "--out", out, "--exclude", "240-259", option, path).exit_code == 0
        with CellsFile(out / "cells.h5") as results:
            assert results.settings[option[2:]] == str(path)
            assert score_cells(truth.locations, results.cells.locations).f1 > 0.8


def test_results_are_replaced_only_on_request(parts, tmp_path):
    pytest.importorskip("pynwb")
    arguments = parts / "part9.tif", "--out", tmp_path, "--exclude", "240-249"
    assert cells(*arguments, "--nwb").exit_code == 0
    (tmp_path / "notes.txt").write_text("mine")
    assert "pass --overwrite" in cells(*arguments).stderr
    assert (tmp_path / "cells.nwb").exists()
    assert cells(*arguments, "--overwrite", "--no-correct-motion").exit_code == 0
    assert (tmp_path / "notes.txt").exists()
    assert not (tmp_path / "cells.nwb").exists()
    assert not np.load(tmp_path / "suite2p/plane0/ops.npy", allow_pickle=True).item()["yoff"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--diameter", "60"], "diameter"),
        (["--frame-rate", "0"], "frame"),
        (["--confidence", "90"], "--confidence should be less than 1"),
        (["--decay-time", "-1"], "--decay-time should be greater than 0"),
        (["--exclude", "5-499"], "frames"),
        (["--channel", "1"], "no channel 1"),
        (["--basis", __file__, "--examples", __file__], "not both"),
        (["--rois", "a.zip"], "a.zip does not exist"),
        (["--diameter", "3,4,5"], "--diameter must be a number, or two"),
        (["--align-channel", "1"], "no channel 1"),
        (["missing.tif"], "missing.tif does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(parts, tmp_path, options, message):
    result = cells(parts, "--out", tmp_path / "out", *options)
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_warnings_reach_the_terminal_the_file_and_the_page(parts, tmp_path):
    result = cells(parts, "--out", tmp_path)
    said = "Left out 20 outlying frames, flooded with light, dark or empty: 240-259."
    assert f"warning: {said}" in result.stderr
    assert said in chomp.load(tmp_path / "cells.h5").warnings
    assert said in (tmp_path / "report.html").read_text()


def test_other_outlines_reuse_the_motion_until_the_movie_changes(truth, tmp_path, monkeypatch):
    movie, out, rois = tmp_path / "movie.npy", tmp_path / "out", tmp_path / "two.json"
    np.save(movie, truth[:200])
    assert cells(movie, "--out", out, "--confidence", "0.8").exit_code == 0
    before = chomp.load(out / "cells.h5")
    write_regions(rois, [roi.pixels for roi in before.cells[:2].rois()])

    def refuse(*_, **__):
        raise ValueError("estimated again")

    monkeypatch.setattr("chomp.imaging.registration.register.register", refuse)
    refresh = ["refresh", str(out), "--rois", str(rois)]
    assert CliRunner().invoke(app, refresh).exit_code == 0
    after = chomp.load(out / "cells.h5")
    assert (len(after.cells), after.spikes.confidence) == (2, 0.8)
    np.testing.assert_array_equal(after.cells.shifts, before.cells.shifts)
    assert cells(movie, "--out", out, "--overwrite", "--rois", rois).exit_code == 0
    assert "estimated again" in cells(movie, "--out", out, "--overwrite", "--max-shift", 3).stderr
    np.save(movie, truth[:210])
    assert "estimated again" in CliRunner().invoke(app, refresh).stderr


def test_the_aligned_movie_is_exported_and_replaces_no_input(first_run, parts, tmp_path):
    def align(*options):
        return CliRunner().invoke(app, ["align", str(first_run[0]), *map(str, options)])

    assert align("--out", tmp_path / "a.tif").exit_code == 0
    aligned = tifffile.imread(tmp_path / "a.tif")
    assert (aligned.shape, aligned.dtype) == ((480, *FIELD), np.uint16)
    assert np.abs(chomp.register(aligned).shifts).max() < 0.3
    assert aligned.mean() == pytest.approx(
        chomp.load(first_run[0] / "cells.h5").cells.mean_image.mean(), rel=0.01
    )
    assert "pass --overwrite" in align("--out", tmp_path / "a.tif").stderr
    assert "part of the recording" in align("--out", parts / "part9.tif", "--overwrite").stderr
    assert "--plane must be one of" in align("--out", tmp_path / "b.tif", "--plane", 2).stderr


def test_stored_cells_fit_the_movie_with_or_without_its_excluded_frames(first_run, parts):
    stored = chomp.load(first_run[0] / "cells.h5")
    with chomp.open_movie(parts) as whole, chomp.open_movie(parts, exclude="240-259") as cut:
        with_gap, without = (chomp.extract_traces(each, stored.cells).dff for each in (whole, cut))
    np.testing.assert_array_equal(without, stored.traces.dff[~stored.excluded])
    np.testing.assert_allclose(with_gap, stored.traces.dff, atol=0.05)

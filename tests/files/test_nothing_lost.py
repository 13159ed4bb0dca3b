"""The ways in which a command could lose a user's file, tried through the commands."""

import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

import chomp
from chomp.cli import app
from chomp.io.atomic import RECORD, output_folder

COMMANDS = {
    "cells": "cells session --frame-rate 30 --diameter 8 --no-correct-motion",
    "deconvolve": "deconvolve traces.npy --frame-rate 30",
    "localise": "localise frames.npy --basis basis.npy --n-sources 1 --order 1",
}


def run(command, *options):
    return CliRunner().invoke(app, [*COMMANDS[command].split(), *options])


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def first_results(tmp_path_factory, calcium):
    folder, rng = tmp_path_factory.mktemp("results"), np.random.default_rng(0)
    rows, columns = np.mgrid[:32, :32]
    shapes = [np.hypot(rows - at, columns - at) < 4 for at in (9, 22)]
    light = 30 + np.tensordot(20 + 60 * calcium(200, 2, noise_std=0), shapes, 1)
    (folder / "session").mkdir()
    tifffile.imwrite(folder / "session/movie.tif", rng.poisson(light).astype(np.uint16))
    np.save(folder / "traces.npy", calcium(600, 3))
    np.save(folder / "frames.npy", rng.normal(size=(600, 12, 12)))
    np.save(folder / "basis.npy", np.ones((1, 3, 3)))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in COMMANDS:
            result = run(command, "--out", command)
            assert result.exit_code == 0, result.output
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(first_results, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_results, tmp_path / "copy"))


def test_overwrite_keeps_curation_notes_other_planes_and_an_nwb_file():
    mine = {
        "suite2p/plane0/iscell.npy": "set-aside-1/suite2p/plane0/iscell.npy",
        "suite2p/plane0/notes.txt": "suite2p/plane0/notes.txt",
        "suite2p/plane1/F.npy": "suite2p/plane1/F.npy",
        "cells.nwb": "set-aside-1/cells.nwb",
    }
    Path("cells/suite2p/plane1").mkdir()
    for name in mine:
        Path("cells", name).write_text(name)
    result = run("cells", "--out", "cells", "--overwrite")
    assert "Set aside in cells/set-aside-1" in result.output
    assert {name: Path("cells", kept).read_text() for name, kept in mine.items()} == {
        name: name for name in mine
    }
    assert np.load("cells/suite2p/plane0/iscell.npy").shape[1] == 2


def test_results_in_the_movies_folder_spare_its_events_and_can_be_made_again():
    Path("session/events.csv").write_text("my stimuli")
    for _ in range(2):
        assert run("cells", "--out", "session", "--overwrite").exit_code == 0
    assert Path("session/set-aside-1/events.csv").read_text() == "my stimuli"
    assert not Path("session/set-aside-2").exists()


@pytest.mark.parametrize("option", ["--basis", "--rois"])
def test_an_earlier_result_that_is_an_input_is_kept(option):
    before = Path("cells/cells.h5").read_bytes()
    result = run("cells", option, "cells/cells.h5", "--out", "cells", "--overwrite")
    assert result.exit_code == 0, result.output
    assert Path("cells/set-aside-1/cells.h5").read_bytes() == before
    assert chomp.load("cells/cells.h5").cells.locations.size


def test_a_linked_suite2p_folder_is_not_written_through():
    Path("cells/suite2p").rename("elsewhere")
    Path("cells/suite2p").symlink_to("../elsewhere")
    before = snapshot("elsewhere")
    assert run("cells", "--out", "cells", "--overwrite", "--exclude", "0-9").exit_code == 0
    assert snapshot("elsewhere") == before
    assert not Path("cells/suite2p").is_symlink()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_folder_from_the_first_release_loses_nothing(command):
    Path(command, RECORD).unlink()
    Path(command, ".partial-abcd1234").mkdir()
    before = snapshot(command)
    assert "set-aside-1" in run(command, "--out", command, "--overwrite").output
    aside = Path(command, "set-aside-1")
    assert snapshot(aside) == {aside / path.relative_to(command): before[path] for path in before}
    assert not list(Path(command).glob(".partial*"))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_second_of_two_runs_into_a_new_folder_is_refused(command):
    with output_folder("new", writer=command, overwrite=False):
        result = run(command, "--out", "new")
    assert result.exit_code == 1
    assert "another run is writing to new: wait for it, or choose another --out" in result.output


@pytest.mark.parametrize("room", [1000, 0.6, 0.99])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_gets_one_line_and_changes_nothing(command, room):
    before = snapshot(command)
    size = next(Path(command).glob("*.h5")).stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(room if room > 1 else room * size), limits[1]))
    try:
        result = run(command, "--out", command, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1] == f"error: {command}: File too large"
    assert snapshot(command) == before

import h5py
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import chomp
from chomp.cli import app


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = chomp.simulate(
        field_shape=(16, 30), patch_shape=(3, 5), n_frames=200, n_sources=3, signal_variance=5
    )
    np.save("frames.npy", scene.frames())
    np.save("basis.npy", scene.basis)
    with h5py.File("sources.h5", "w") as file:
        file.update(movie=scene.frames(), atoms=scene.basis)
    return scene


def localise(arguments):
    return CliRunner().invoke(app, ["localise", *arguments.split()])


@pytest.mark.parametrize(
    ("arguments", "method"),
    [
        ("frames.npy --basis basis.npy", "refit"),
        ("frames.npy --basis basis.npy --order 3 --n-sources 3", "chomp"),
        ("frames.npy --basis basis.npy --method group_lasso", "group_lasso"),
        ("sources.h5 --dataset movie --basis sources.h5 --basis-dataset atoms", "refit"),
    ],
)
def test_it_writes_the_sources_and_their_time_courses(scene, arguments, method):
    result = localise(f"{arguments} --out out")
    assert f"Found 3 sources with {method}" in result.stdout
    table = pd.read_csv("out/sources.csv").sort_values(["row", "column"])
    np.testing.assert_array_equal(table[["row", "column"]], scene.locations)
    with h5py.File("out/sources.h5") as file:
        assert file.attrs["format_version"] == 2
        errors = file["time_courses"][:][:, table["source"]] - scene.coefficients()
    assert errors.std() < 1.3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("frames.npy --basis basis.npy --out .", "not empty"),
        ("basis.npy --basis frames.npy --out out", "must be odd"),
        ("frames.npy --basis sources.h5 --out out", "Choose one with --basis-dataset"),
        ("frames.npy --basis basis.npy --out out --order 7", "order must be"),
        ("frames.npy --basis basis.npy --out out --order 2 --method refit", "--order belongs"),
        ("frames.npy --out out", "give --basis, or --patch-shape"),
        ("frames.npy --patch-shape 3x5 --out out", "such as 7,7"),
        ("frames.npy --patch-shape 3,5 --n-atoms 0 --out out", "--n-atoms must be"),
        ("frames.npy --patch-shape 3,5 --basis basis.npy --out out", "give them or --basis"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(scene, tmp_path, arguments, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = localise(arguments)
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_it_learns_a_basis_and_says_what_it_set_aside(scene):
    frames = scene.frames() + 50
    frames[7] = 0
    np.save("frames.npy", frames)
    result = localise("frames.npy --patch-shape 3,5 --n-atoms 2 --out out")
    assert "Found 3 sources with refit.\nSet aside 1 outlying frame: 7." in result.stdout
    assert chomp.load("out/sources.h5").basis.shape == (2, 3, 5)
    assert list(pd.read_csv("out/sources.csv"))[-2:] == ["subpixel_row", "subpixel_column"]

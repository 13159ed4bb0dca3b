import h5py
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import chomp
from chomp.cli import app


@pytest.fixture
def table(calcium, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(calcium(600, 3), columns=["soma [1]", "=1+$x^$", "flat"])
    table["flat"] = 2.0
    table.assign(time=np.arange(600) / 30).to_csv("my traces.csv", index=False)
    return table


def run(*arguments, traces="my traces.csv", frame_rate="30"):
    return CliRunner().invoke(app, ["deconvolve", traces, "--frame-rate", frame_rate, *arguments])


def test_the_command_writes_what_the_library_finds(table, tmp_path):
    result = run("--out", "out", "--csv", "--decay-time-s", "0.6")
    assert "Read 3 traces of 600 frames: soma [1], =1+$x^$, flat." in result.output
    assert "Left out as a count of frames or time: time." in result.output
    assert "Flagged constant (1): flat" in result.output
    assert "Warning" not in result.output

    found = chomp.deconvolve(table, frame_rate=30, decay_time_s=0.6)
    events = pd.read_csv("out/events.csv")
    assert events.pop("name").unique().tolist() == ["soma [1]", "'=1+$x^$"]
    pd.testing.assert_frame_equal(events, found.events)
    assert pd.read_csv("out/parameters.csv")["status"].tolist() == ["ok", "ok", "constant"]
    spikes = pd.read_csv("out/deconvolution_csv/spikes.csv", index_col="time_s")
    np.testing.assert_allclose(spikes, found.spikes)
    with h5py.File("out/deconvolution.h5") as file:
        assert file.attrs["format_version"] == 1
        assert file["names"].asstr()[:].tolist() == list(table)
        np.testing.assert_array_equal(file["denoised_upper"], found.denoised_upper)
    assert (tmp_path / "out/deconvolution.png").stat().st_size > 20_000


def test_results_are_replaced_only_on_request_and_then_all_of_them(table, tmp_path):
    np.save("one.npy", table.iloc[:, 0])
    assert run("--out", "out", "--csv").exit_code == 0
    assert "--overwrite" in run("--out", "out", traces="one.npy").output
    assert run("--out", "out", "--overwrite", traces="one.npy").exit_code == 0
    assert not (tmp_path / "out/deconvolution_csv").exists()


def test_columns_and_breaks_reach_the_solver(table):
    result = run("--out", "out", "--columns", "soma [1]", "--breaks", "200,400")
    assert "Left out as not chosen: =1+$x^$, flat." in result.output
    found = chomp.deconvolve(table[["soma [1]"]], frame_rate=30, breaks=[200, 400])
    with h5py.File("out/deconvolution.h5") as file:
        np.testing.assert_allclose(file["spikes"], found.spikes, atol=1e-9)


def test_a_file_with_no_events_and_another_clock(table):
    table.assign(time=np.arange(600) / 30)[["time", "flat"]].to_csv("flat.csv", index=False)
    result = run("--out", "out", traces="flat.csv", frame_rate="10")
    assert "recorded at 30 Hz" in result.output
    assert pd.read_csv("out/events.csv").empty


@pytest.mark.parametrize(
    ("traces", "frame_rate", "message"),
    [
        ("wide.npy", "30", "--transpose if each row is a trace, or --no-transpose"),
        ("absent.csv", "30", "does not exist"),
        ("my traces.csv", "-1", "must be positive"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(table, tmp_path, traces, frame_rate, message):
    np.save("wide.npy", table.T)
    result = run("--out", "out", traces=traces, frame_rate=frame_rate)
    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "out").exists()

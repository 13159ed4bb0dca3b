"""A deconvolution saves, opens, prints and plots itself."""

from dataclasses import fields
from pathlib import Path

import h5py
import numpy as np
import pytest

import chomp
from chomp.deconvolution.result import SERIES
from chomp.io.deconvolution_file import read_deconvolution

RELEASED = Path(__file__).parents[1] / "released" / "deconvolution.h5"


def test_a_file_of_release_0_1_0_opens_whole():
    found = read_deconvolution(RELEASED)
    assert found.names == ["soma", "dendrite µ", "flat"]
    assert (found.frame_rate, found.confidence, found.settings["signed"]) == (30, 0.8, False)
    assert found.status.tolist() == ["ok", "ok", "constant"]
    assert (found.snr > 3).tolist() == [True, True, False]
    with h5py.File(RELEASED) as file:
        for name in SERIES:
            np.testing.assert_array_equal(getattr(found, name), file[name])
        for group, table in {"events": found.events, "parameters": found.to_frame()}.items():
            for name in file[group].keys() - {"name", "status"}:
                np.testing.assert_array_equal(table[name], file[group][name])


@pytest.mark.parametrize("columns", [0, slice(None)], ids=["one trace", "a table"])
def test_a_result_comes_back_as_it_was_saved(calcium, tmp_path, columns):
    traces = calcium(300, 2).traces[:, columns]
    found = chomp.deconvolve(traces, frame_rate=30)
    found.save(tmp_path / "saved.h5")
    opened = read_deconvolution(tmp_path / "saved.h5")
    for name in {field.name for field in fields(found)} - {"names", "settings"}:
        np.testing.assert_equal(getattr(opened, name), getattr(found, name))
    assert len(repr(opened).splitlines()) < 10
    assert len(opened.plot(traces).axes) == len(opened.plot().axes) == 2 * len(opened.to_frame())


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": "other"}, "holds no deconvolution"), ({"format_version": 99}, "later release")],
)
def test_other_files_are_refused(tmp_path, change, message):
    read_deconvolution(RELEASED).save(tmp_path / "saved.h5")
    with h5py.File(tmp_path / "saved.h5", "r+") as file:
        file.attrs.update(change)
    with pytest.raises(ValueError, match=message):
        read_deconvolution(tmp_path / "saved.h5")

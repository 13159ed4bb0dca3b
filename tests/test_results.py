"""Every result prints briefly, plots, gives a data frame, and comes back through `chomp.load`."""

import dataclasses

import h5py
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.sparse import issparse

import chomp


def sources(method):
    scene = chomp.simulate(field_shape=(128,), n_frames=200, mixture="uniform")
    return method(scene.frames(), scene.basis)


def movie():
    return chomp.simulate_movie(field_shape=(48, 64), n_frames=200, n_cells=6, photons=8)[:]


def traces():
    return chomp.simulate_calcium(np.random.default_rng(0), n_frames=600, n_traces=3).traces


MAKERS = {
    "localise": lambda: sources(chomp.localise),
    "refit": lambda: sources(chomp.localise_refit),
    "group_lasso": lambda: sources(chomp.localise_group_lasso),
    "deconvolve": lambda: chomp.deconvolve(traces(), frame_rate=30),
    "one_trace": lambda: chomp.deconvolve(traces()[:, 0], frame_rate=30),
    "find_cells": lambda: chomp.find_cells(movie(), frame_rate=10, diameter=10),
    "analyse_movie": lambda: chomp.analyse_movie(movie(), frame_rate=10, diameter=10),
}


@pytest.fixture(scope="module", params=MAKERS)
def result(request):
    return MAKERS[request.param]()


def assert_same(opened, returned, name):
    if dataclasses.is_dataclass(returned):
        assert type(opened) is type(returned), name
        for field in dataclasses.fields(returned):
            assert_same(getattr(opened, field.name), getattr(returned, field.name), field.name)
    elif isinstance(returned, dict):
        for key, value in returned.items():
            assert_same(opened[key], value, key)
    elif issparse(returned):
        assert (opened != returned).nnz == 0, name
    elif returned is not None:
        np.testing.assert_array_equal(opened, returned, err_msg=name)


def test_a_result_prints_briefly_plots_and_gives_a_table(result):
    assert repr(result).startswith(type(result).__name__)
    assert len(repr(result).splitlines()) <= 8
    assert isinstance(result.plot(), Figure)
    assert isinstance(result.to_frame(), pd.DataFrame) and len(result.to_frame())


def test_a_saved_result_opens_as_it_was(result, tmp_path):
    result.save(tmp_path / "any name.h5")
    assert_same(chomp.load(tmp_path / "any name.h5"), result, "result")


def test_a_later_format_is_refused(result, tmp_path):
    result.save(tmp_path / "later.h5")
    with h5py.File(tmp_path / "later.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ValueError, match="upgrade"):
        chomp.load(tmp_path / "later.h5")


def test_load_takes_a_folder_with_one_result_and_refuses_the_rest(tmp_path):
    with pytest.raises(ValueError, match="no results of chomp"):
        chomp.load(tmp_path)
    with pytest.raises(FileNotFoundError):
        chomp.load(tmp_path / "sources.h5")
    sources(chomp.localise_refit).save(tmp_path / "sources.h5")
    assert isinstance(chomp.load(tmp_path), chomp.Sources)
    (tmp_path / "cells.h5").write_text("another program's")
    with pytest.raises(ValueError, match="name one of them"):
        chomp.load(tmp_path)
    with pytest.raises(ValueError, match="no results of chomp"):
        chomp.load(tmp_path / "cells.h5")


@pytest.mark.parametrize("name", chomp.__all__)
def test_a_public_name_is_documented(name):
    assert getattr(chomp, name).__name__ == name
    assert getattr(chomp, name).__doc__

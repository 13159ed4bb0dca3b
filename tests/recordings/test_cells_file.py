import dataclasses
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import sparse

import chomp
from chomp.io.cells_writer import save_cells
from chomp.recording.exports import export

RELEASED = Path(__file__).parents[1] / "released/cells.h5"


def assert_same(one, other):
    if dataclasses.is_dataclass(one):
        for field in dataclasses.fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif sparse.issparse(one):
        np.testing.assert_array_equal(one.toarray(), other.toarray())
    else:
        assert type(one) is type(other)
        np.testing.assert_equal(one, other)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_file_gives_back_what_the_functions_return(tmp_path, monkeypatch):
    monkeypatch.setattr("chomp.io.cells_file._BLOCK_SAMPLES", 1)  # several blocks of cells
    scene = {"field_shape": (80, 96), "n_frames": 200, "n_cells": 20, "photons": 10}
    movie = chomp.simulate_movie(**scene, local_motion=2, scan_offset=2, flash_interval=150)[:]
    cells = chomp.find_cells(movie, frame_rate=10, diameter=10)
    traces = chomp.extract_traces(movie, cells)
    spikes = chomp.deconvolve(traces.dff, frame_rate=10)
    stored = chomp.analyse_movie(movie, frame_rate=10, diameter=10)
    assert len(cells) > 16
    assert_same(stored.cells, dataclasses.replace(cells, active=stored.cells.active))
    assert_same(stored.traces, traces)
    np.testing.assert_allclose(stored.spikes.denoised, spikes.denoised, atol=1e-5)
    assert stored.spikes.events[["trace", "frame"]].equals(spikes.events[["trace", "frame"]])
    np.testing.assert_array_equal(stored.cells.active, spikes.to_frame()["n_events"] > 0)

    stored.save(tmp_path / "all.h5")
    assert_same(chomp.load(tmp_path / "all.h5"), stored)
    save_cells(tmp_path / "cells.h5", cells)
    assert_same(chomp.load(tmp_path / "cells.h5"), cells)


def test_a_file_of_release_0_1_0_opens_whole():
    found = chomp.load(RELEASED)
    read = vars(found.cells) | vars(found.cells.motion) | vars(found.traces) | vars(found.spikes)
    read |= {"excluded": found.excluded, "files": found.files}
    read |= {f"masks/{n}": getattr(found.cells.masks, n) for n in ("data", "indices", "indptr")}
    read |= {f"fits/{name}": values for name, values in found.spikes.per_trace.items()}
    read |= {f"events/{name}": values for name, values in found.spikes.event_columns.items()}
    read["events/cell"] = read["events/trace"]
    with h5py.File(RELEASED) as file:
        assert file.attrs["format_version"] == 1
        names = []
        file.visit(names.append)
        for name in names:
            if isinstance(stored := file[name], h5py.Dataset):
                values = stored.asstr()[:] if h5py.check_string_dtype(stored.dtype) else stored[:]
                np.testing.assert_array_equal(read[name], values, name)
    assert (found.name, found.settings["exclude"]) == ("movie.npy", "50-54")
    assert (found.cells.frame_rate, found.cells.diameter) == (10, 10)
    assert len(found.to_frame()) == 3


def test_a_file_of_release_0_1_0_exports(tmp_path):
    shutil.copy(RELEASED, tmp_path)
    export(tmp_path, nwb=False)
    assert len((tmp_path / "events.csv").read_text().splitlines()) == 1 + 11


def test_other_and_newer_files_are_refused(tmp_path):
    path = shutil.copy(RELEASED, tmp_path)
    for key, value, message in [
        ("format_version", 3, "version 3"),
        ("format", "x", "holds no cells"),
    ]:
        with h5py.File(path, "r+") as file:
            file.attrs[key] = value
        with pytest.raises(ValueError, match=message):
            chomp.CellsFile(path)

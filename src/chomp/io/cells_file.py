"""The HDF5 file that holds all the results for one recording.

Series are ``(n_frames, n_cells)`` over the recording's own frames, excluded ones included.
They are written and read in blocks of cells, so no stage needs them all in memory.
"""

import json
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from scipy.sparse import csr_array

from chomp import __version__
from chomp.imaging.motion import Registration
from chomp.imaging.results import Cells
from chomp.imaging.traces import TRACE_SERIES, Traces

CELLS_FILE = "cells.h5"
FORMAT, FORMAT_VERSION = "chomp cells", 1

_CELL_ARRAYS = ("locations", "scores", "active", "mean_image", "score_images", "basis")
_CHUNK_FRAMES, _CHUNK_CELLS = 8192, 16
_BLOCK_SAMPLES = 2**21


class CellsFile:
    """The results for one recording. Use it in a ``with`` block.

    ``results[name]`` is an HDF5 dataset, such as ``"dff"`` or ``"spikes"``, that is read when
    sliced.

    Raises
    ------
    ValueError
        If the file is of another kind, or of a newer format.
    """

    def __init__(self, path: str | os.PathLike[str], mode: str = "r") -> None:
        if not Path(path).is_file() or not h5py.is_hdf5(path):
            raise ValueError(f"{path} is missing, or is not an HDF5 file")
        self._file = h5py.File(path, mode)
        kind, version = self._file.attrs.get("format"), self._file.attrs.get("format_version", 0)
        if kind != FORMAT or version > FORMAT_VERSION:
            self._file.close()
            raise ValueError(
                f"{path} has format version {version}, but this chomp reads up to "
                f"{FORMAT_VERSION}: upgrade chomp"
                if kind == FORMAT
                else f"{path} was not written by `chomp cells`"
            )
        self.name: str = self._file.attrs["name"]
        self.n_frames, self.n_cells = len(self["excluded"]), len(self["scores"])

    def __getitem__(self, name: str) -> h5py.Dataset:
        return self._file[name]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def files(self) -> list[str]:
        """The files of the movie, in order."""
        return self["files"].asstr()[:].tolist()

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that were given, besides the frame rate and diameter."""
        return json.loads(self._file.attrs["settings"])

    @cached_property
    def cells(self) -> Cells:
        """The cells. Their ``shifts`` are NaN at excluded frames."""
        parts = tuple(self["masks"][name][:] for name in ("data", "indices", "indptr"))
        return Cells(
            masks=csr_array(parts, shape=(self.n_cells, self["mean_image"].size)),
            frame_rate=float(self._file.attrs["frame_rate"]),
            diameter=float(self._file.attrs["diameter"]),
            motion=Registration.rigid(self["shifts"][:]),
            **{name: self[name][:] for name in _CELL_ARRAYS},
        )

    @cached_property
    def regions(self) -> list[np.ndarray]:
        """For each cell, the rows and columns of its pixels: ``(n_pixels, 2)``."""
        masks = self.cells.masks
        pixels = np.column_stack(np.unravel_index(masks.indices, self.cells.field_shape))
        return np.split(pixels, masks.indptr[1:])[:-1]

    @cached_property
    def events(self) -> dict[str, np.ndarray]:
        """The columns of the table of events, ordered by cell and then by frame."""
        return self._read_table("events")

    @cached_property
    def fits(self) -> dict[str, np.ndarray]:
        """The status and fitted parameters of each cell's deconvolution."""
        return self._read_table("fits")

    @cached_property
    def n_events(self) -> np.ndarray:
        """The number of events of each cell."""
        return np.bincount(self.events["cell"], minlength=self.n_cells)

    def cell_blocks(self) -> list[slice]:
        """Split the cells into blocks whose series are quick to read and small in memory."""
        width = _CHUNK_CELLS * max(1, _BLOCK_SAMPLES // (_CHUNK_CELLS * self.n_frames))
        return [slice(n, min(n + width, self.n_cells)) for n in range(0, self.n_cells, width)]

    def add_series(self, name: str) -> h5py.Dataset:
        """Make room for one more series."""
        shape = self.n_frames, self.n_cells
        # Chunks of equal size, since a part-filled one takes as much disk as a full one.
        n_chunks = -(-self.n_frames // _CHUNK_FRAMES)
        chunks = -(-self.n_frames // n_chunks), min(self.n_cells, _CHUNK_CELLS)
        return self._file.create_dataset(
            name, shape, np.float32, chunks=chunks if self.n_cells else None
        )

    def add_table(self, name: str, columns: Mapping[str, np.ndarray]) -> None:
        """Store columns of equal length as a group."""
        group = self._file.create_group(name, track_order=True)
        for column, values in columns.items():
            group[column] = values.astype(bytes) if values.dtype.kind in "UO" else values

    def add_settings(self, **settings: Any) -> None:
        """Record the settings of a later stage."""
        self._file.attrs["settings"] = json.dumps(self.settings | settings, default=str)

    def _read_table(self, name: str) -> dict[str, np.ndarray]:
        return {
            column: values[:].astype(str) if values.dtype.kind == "S" else values[:]
            for column, values in self._file[name].items()
        }


def write_cells(
    path: Path,
    cells: Cells,
    traces: Traces,
    *,
    correlations: np.ndarray,
    excluded: np.ndarray,
    name: str,
    files: list[Path],
    settings: Mapping[str, Any],
) -> None:
    """Start a file with the cells and their traces, put back on the recording's own frames."""

    def on_all_frames(values: np.ndarray) -> np.ndarray:
        if not excluded.any():
            return values
        spread = np.full((len(excluded), *values.shape[1:]), np.nan, values.dtype)
        spread[~excluded] = values
        return spread

    with h5py.File(path, "w") as file:
        file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            chomp_version=__version__,
            name=_text(name),
            frame_rate=cells.frame_rate,
            diameter=cells.diameter,
            settings=json.dumps(settings, default=str),
        )
        file["files"] = np.array([_text(each) for each in files], h5py.string_dtype())
        file["excluded"] = excluded
        file["shifts"], file["correlations"] = map(on_all_frames, (cells.shifts, correlations))
        for array in _CELL_ARRAYS:
            file[array] = getattr(cells, array)
        for part in ("data", "indices", "indptr"):
            file[f"masks/{part}"] = getattr(cells.masks, part)
    with CellsFile(path, "r+") as results:
        for series in TRACE_SERIES:
            stored, values = results.add_series(series), getattr(traces, series)
            for block in results.cell_blocks():
                stored[:, block] = on_all_frames(values[:, block])


def _text(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="replace")  # a file's name need not be UTF-8

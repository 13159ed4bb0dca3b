"""Read named traces from text tables, arrays and suite2p's folders."""

import os
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from chomp.io.arrays import HDF5_SUFFIXES, checked_suffix, open_array
from chomp.io.hdf5_stack import Hdf5Stack
from chomp.io.orientation import check_orientation, transposed
from chomp.io.text_table import Table, read_text_table
from chomp.io.trace_columns import TraceTable, choose_traces, listed

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, ".npy", *HDF5_SUFFIXES)

_SUITE2P_NEUROPIL = 0.7
_SUITE2P_SERIES = {"F", "Fneu", "F_chan2", "Fneu_chan2", "spks"}


def read_traces(
    path: str | os.PathLike[str],
    *,
    dataset: str | None = None,
    transpose: bool | None = None,
    columns: Sequence[str] | None = None,
    time_column: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
) -> TraceTable:
    """Read a table with a row for each frame and a column for each trace.

    Columns named for frames or time are left out, and frames that they skip become NaN. Where
    a file can be read in two ways, the error names the argument that settles it.

    Parameters
    ----------
    path
        A CSV, TSV, ``.npy``, HDF5, NWB or MATLAB file, or a suite2p folder.
    dataset
        The dataset or variable of a file that holds several.
    transpose
        Whether each row is a trace. By default it is not, and a file that looks so is refused.
    columns
        The traces: names, patterns such as ``"cell*"``, or places from 0 such as ``"2-5"``.
    time_column
        The name or place of the column that dates the rows, or ``"none"``.
    header
        Whether a first row of numbers holds the names.
    decimal
        The mark before the decimals in text: ``"."`` or ``","``.

    Raises
    ------
    ValueError
        If the file is not such a table; the message names the cause.
    """
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` must be '.' or ',', not {decimal!r}")
    is_suite2p = path.is_dir() or (path.name == "Fall.mat" and dataset is None)
    is_text = not is_suite2p and checked_suffix(path, SUFFIXES) in TEXT_SUFFIXES and not dataset
    if not is_text:
        table = _read_suite2p(path) if is_suite2p else _read_array(path, dataset, transpose)
    try:
        if is_text:
            table = read_text_table(path, header=header, decimal=decimal)
            if transpose is None and time_column is None:
                check_orientation(table)
            table = transposed(table) if transpose else table
        found = choose_traces(table, columns=columns, time_column=time_column, is_text=is_text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    gaps = np.flatnonzero(np.isnan(found.values[:, 0]))
    if n_empty := np.isnan(found.values[gaps]).all(axis=1).sum():
        found.notes.append(f"Frames without any value, which count as missing: {n_empty:,}.")
    return found


def _read_array(path: Path, dataset: str | None, transpose: bool | None) -> Table:
    is_hdf5 = path.suffix.lower() in HDF5_SUFFIXES and h5py.is_hdf5(path)
    min_dims = 2 if is_hdf5 and _holds_a_table(path) else 1
    with open_array(path, dataset=dataset, min_dims=min_dims) as stack:
        if len(stack.shape) > 2:
            raise ValueError(
                f"{path} is shaped {stack.shape}, and traces are (frames, traces). "
                "For a movie, use `chomp cells`"
            )
        values = stack[:].reshape(stack.shape[0], -1)
    notes = []
    if path.stem in _SUITE2P_SERIES and path.with_name("iscell.npy").exists():
        transpose = transpose is not False
        notes.append(f"This is every ROI in {path.name}. Its folder gives cells less neuropil.")
    elif transpose is None and ("T" in stack.axes or 1 in values.shape):
        transpose = stack.axes == "?T" or len(values) == 1
    elif transpose is None:
        try:
            check_orientation(Table(values))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    values = values.T if transpose else values
    names = _names(stack, values.shape[1]) if isinstance(stack, Hdf5Stack) else None
    return Table(values, names, notes=notes)


def _holds_a_table(path: Path) -> bool:
    with h5py.File(path, "r") as file:
        return bool(file.visititems(lambda _, item: getattr(item, "ndim", 0) == 2 or None))


def _names(stack: Hdf5Stack, count: int) -> list[str] | None:
    """Find ``count`` texts in an attribute of the dataset or its group, or else beside it."""
    with h5py.File(stack.path, "r") as file:
        stored = file[stack.name]
        beside = (item for item in stored.parent.values() if isinstance(item, h5py.Dataset))
        for item in (*stored.attrs.values(), *stored.parent.attrs.values(), *beside):
            if getattr(item, "shape", None) == (count,) and item.dtype.kind in "OSU":
                texts = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in item[:]]
                if all(isinstance(text, str) for text in texts) and len(set(texts)) == count:
                    return texts
    return None


def _read_suite2p(path: Path) -> Table:
    """Read the accepted cells less their neuropil. They keep their numbers as names."""
    plane = _suite2p_plane(path) if path.is_dir() else path

    def read(name: str) -> np.ndarray:
        file, dataset = (plane / f"{name}.npy", None) if plane.is_dir() else (plane, name)
        with open_array(file, dataset=dataset) as stack:
            return stack[:]

    own, neuropil, verdicts = read("F"), read("Fneu"), read("iscell")
    if own.ndim != 2 or own.shape != neuropil.shape or len(verdicts) != len(own):
        raise ValueError(
            f"the files in {plane} do not belong together: F is {own.shape}, "
            f"Fneu {neuropil.shape} and iscell {verdicts.shape}"
        )
    cells = np.flatnonzero(verdicts.reshape(len(own), -1)[:, 0])
    if not cells.size:
        raise ValueError(f"none of the {len(own):,} ROIs in {plane} is accepted as a cell")
    note = f"These are F - {_SUITE2P_NEUROPIL} Fneu, of the cells among {len(own):,} ROIs."
    values = own[cells] - _SUITE2P_NEUROPIL * neuropil[cells]
    return Table(values.T, [str(cell) for cell in cells], notes=[note])


def _suite2p_plane(folder: Path) -> Path:
    for pattern in ("F.npy", "*/F.npy", "suite2p/*/F.npy"):
        if len(planes := sorted(file.parent for file in folder.glob(pattern))) > 1:
            names = listed([plane.name for plane in planes])
            raise ValueError(f"{planes[0].parent} holds {names}: give the folder of one of them")
        if planes:
            return planes[0]
    raise ValueError(f"{folder} is a folder, but not suite2p's: it holds no F.npy")

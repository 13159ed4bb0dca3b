"""Read named traces from text tables, arrays and suite2p's folders."""

import os
from collections.abc import Container, Sequence
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from chomp.deconvolution.checks import MIN_FRAMES
from chomp.io.arrays import HDF5_SUFFIXES, checked_suffix, open_array
from chomp.io.clocks import kind_by_name
from chomp.io.hdf5_stack import Hdf5Stack
from chomp.io.text_table import Table, read_text_table
from chomp.io.trace_columns import TRACE_LABEL, TraceTable, choose_traces, listed, unused_columns

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, ".npy", *HDF5_SUFFIXES)

_SUITE2P_NEUROPIL = 0.7
_SUITE2P_SERIES = {"F", "Fneu", "F_chan2", "Fneu_chan2", "spks"}
_FEW_WHOLE = 0.02  # below this share of whole values, a whole first column labels the rows
_CORNER = 500  # the rows and columns that are enough to tell which way time runs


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
            if transpose is None and time_column is None and not _names_a_clock(table):
                _check_orientation(table.values, {*unused_columns(table), *table.texts})
            table = _transposed(table) if transpose else table
        found = choose_traces(table, columns=columns, time_column=time_column, is_text=is_text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    gaps = np.flatnonzero(np.isnan(found.values[:, 0]))
    if n_empty := np.isnan(found.values[gaps]).all(axis=1).sum():
        found.notes.append(f"Frames without any value, which count as missing: {n_empty:,}.")
    return found


def _names_a_clock(table: Table) -> bool:
    return [bool(kind_by_name(name)) for name in (table.names or [])[:3]].count(True) in (1, 2)


def _check_orientation(values: np.ndarray, unused: Container[int] = ()) -> None:
    """Refuse a table that is wider than long, or whose rows are smoother than its columns."""
    columns = [place for place in range(values.shape[1]) if place not in unused]
    n_rows, n_columns = len(values), len(columns)
    if n_columns < MIN_FRAMES:
        return
    if n_columns <= n_rows:
        corner = pd.DataFrame(values[:_CORNER, columns[:_CORNER]].astype(float))
        corner = corner.where(np.isfinite(corner))
        # Traces differ in level and share some light, which says nothing about time.
        corner = corner - corner.mean()
        rest = corner.sub(corner.mean(axis=1), axis=0).fillna(0).to_numpy()
        down, across = (rest[1:] * rest[:-1]).sum(), (rest[:, 1:] * rest[:, :-1]).sum()
        chance = 4 * np.sqrt((rest[1:] ** 2 * rest[:-1] ** 2).sum() * 2)
        if across <= down + chance:
            return
    raise ValueError(
        f"it looks transposed: it has {n_rows:,} rows and {n_columns:,} columns, and each row "
        "should be a frame. Pass `transpose` if each row is a trace, or `no_transpose` if it is "
        "a frame"
    )


def _transposed(table: Table) -> Table:
    """Turn a text table over. Its labels become the names, and a header of numbers the clock."""
    if table.faults:
        raise ValueError(next(iter(table.faults.values())))
    values, heads = table.values, table.names or [""] * table.values.shape[1]
    ticks = pd.to_numeric(pd.Series(heads).str.replace(",", "."), errors="coerce").to_numpy(float)
    is_labels = np.isin(range(len(heads)), list(table.texts))
    is_labels[-1] |= not heads[-1] and np.isnan(values[:, -1]).all()
    if table.names:
        is_unlike = np.isnan(ticks[0]) and np.isfinite(ticks[1:-1]).all()
        is_labels[0] |= is_unlike or not heads[0] or bool(TRACE_LABEL.fullmatch(heads[0]))
    elif len(values) > 1:
        is_whole = values[:, :_CORNER] % 1 == 0
        is_numbering = values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all()
        are_ids = is_whole[:, 0].all() and is_whole[:, 1:].mean() < _FEW_WHOLE
        is_labels[0] |= len(set(values[:, 0])) == len(values) and (is_numbering or are_ids)
    names = None
    if table.texts:
        names = table.texts[min(table.texts)].fillna("").tolist()
    elif is_labels[0]:
        names = [f"{label:.15g}" for label in values[:, 0]]
    values, ticks = values[:, ~is_labels].T, ticks[~is_labels]
    if np.isfinite(ticks).all():
        names = ["", *(names or map(str, range(values.shape[1])))]
        values = np.column_stack([ticks, values])
    return Table(values, names, notes=table.notes)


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
            _check_orientation(values)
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

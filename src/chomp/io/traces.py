"""Read named traces from CSV, TSV, ``.npy`` and HDF5 files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from chomp.deconvolution.checks import MIN_FRAMES, looks_transposed
from chomp.io.arrays import HDF5_SUFFIXES, checked_suffix, open_array
from chomp.io.text_table import read_text_table

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, ".npy", *HDF5_SUFFIXES)

_CLOCK_NAME = re.compile(r"(time(stamp)?s?|t|frames?|sec(ond)?s?|ms)([\W_].*)?", re.IGNORECASE)
_SKIP = 1.75  # usual steps of a clock: any longer one has skipped a frame


@dataclass(frozen=True)
class Traces:
    """Traces shaped ``(n_frames, n_traces)``, their names, and what the reader made of the file."""

    values: np.ndarray
    names: list[str]
    notes: list[str]
    time_step: float | None = None
    """How far a column named for time advances in a frame, in its own units."""


def read_traces(
    path: str | os.PathLike[str], *, dataset: str | None = None, transpose: bool | None = None
) -> Traces:
    """Read a table with a row for each frame and a column for each trace.

    Columns that count frames or time are left out, and frames that they skip become NaN.

    Parameters
    ----------
    path
        A CSV, TSV, ``.npy`` or HDF5 file.
    dataset
        The dataset of an HDF5 file that holds several.
    transpose
        Whether each row is a trace. By default it is not, and a file that looks so is refused.

    Raises
    ------
    ValueError
        If the file is not such a table; the message names the cause.
    """
    path = Path(path)
    if checked_suffix(path, SUFFIXES) in TEXT_SUFFIXES and dataset is None:
        values, header, labels = read_text_table(path)
    else:
        values, header, labels = _read_array(path, dataset)
    if transpose:
        values, header = values.T, labels
    elif transpose is None and _is_transposed(values):
        raise ValueError(
            f"{path} looks transposed: it has {values.shape[0]:,} rows and {values.shape[1]:,} "
            "columns, and each row should be a frame. Pass --transpose if each row is a trace, "
            "or --no-transpose if it is a frame"
        )
    return _without_clocks(values, header or [""] * values.shape[1])


def _is_transposed(values: np.ndarray) -> bool:
    rows = [i for i, row in enumerate(values[:2]) if _is_clock(row, "")]
    columns = [i for i, column in enumerate(values.T[:2]) if _is_clock(column, "")]
    if bool(rows) != bool(columns) and (len(values) > values.shape[1]) == bool(columns):
        return bool(rows)
    return looks_transposed(values[len(rows) :, len(columns) :])


def _read_array(
    path: Path, dataset: str | None
) -> tuple[np.ndarray, list[str] | None, list[str] | None]:
    is_hdf5 = path.suffix.lower() in HDF5_SUFFIXES
    min_dims = 2 if is_hdf5 and h5py.is_hdf5(path) and _holds_a_table(path) else 1
    with open_array(path, dataset=dataset, min_dims=min_dims) as stack:
        if len(stack.shape) > 2:
            raise ValueError(
                f"{path} is shaped {stack.shape}, and traces are (frames, traces). "
                "For a movie, use `chomp cells`"
            )
        values = stack[:].reshape(stack.shape[0], -1)
    if not is_hdf5:
        return values, None, None
    with h5py.File(path, "r") as file:
        stored = file[getattr(stack, "name")]  # noqa: B009
        return values, _names(stored, values.shape[1]), _names(stored, len(values))


def _holds_a_table(path: Path) -> bool:
    with h5py.File(path, "r") as file:
        return bool(file.visititems(lambda _, item: getattr(item, "ndim", 0) > 1 or None))


def _names(stored: h5py.Dataset, count: int) -> list[str] | None:
    """Find ``count`` texts in an attribute of the dataset or its group, or else beside it."""
    beside = (item for item in stored.parent.values() if isinstance(item, h5py.Dataset))
    for item in (*stored.attrs.values(), *stored.parent.attrs.values(), *beside):
        if getattr(item, "shape", None) == (count,) and item.dtype.kind in "OSU":
            texts = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in item[:]]
            if all(isinstance(text, str) for text in texts) and len(set(texts)) == count:
                return texts
    return None


def _is_clock(column: np.ndarray, name: str) -> bool:
    """No recorded trace rises at every frame. Rounded times may stand still, but have a name."""
    steps = np.diff(column[np.isfinite(column)].astype(float))
    if len(steps) < MIN_FRAMES - 1:
        return False
    return bool((steps > 0).all() or (_CLOCK_NAME.fullmatch(name) and (steps >= 0).all()))


def _without_clocks(values: np.ndarray, names: list[str]) -> Traces:
    head = np.where(np.isfinite(values[:MIN_FRAMES]), values[:MIN_FRAMES], np.nan)
    rising = np.flatnonzero(~(np.diff(head, axis=0) < 0).any(axis=0)).tolist()
    clocks = [i for i in rising if values.shape[1] > 1 and _is_clock(values[:, i], names[i])]
    if len(clocks) == values.shape[1]:
        raise ValueError("every column rises steadily, as a clock does: there is no trace")
    if not clocks:
        n_empty = np.isnan(values).all(axis=1).sum()
        notes = [f"Rows with no values count as missing frames: there are {n_empty:,}."]
        return Traces(values, _distinct(names), notes if n_empty else [])

    listed = ", ".join(names[i] or f"column {i + 1}" for i in clocks)
    notes = [f"Left out as a count of frames or time: {listed}."]
    values = values[np.isfinite(values).any(axis=1)]
    clock = values[:, clocks[-1]].astype(float)
    values, n_skipped = _with_skipped_frames(np.delete(values, clocks, axis=1), clock)
    notes += [f"The {n_skipped:,} frames that it skips count as missing."] * bool(n_skipped)
    is_time = names[clocks[-1]].lower().startswith(("time", "sec"))
    step = float(clock[-1] - clock[0]) / (len(values) - 1) if is_time else None
    kept = [name for i, name in enumerate(names) if i not in clocks]
    return Traces(values, _distinct(kept), notes, step)


def _with_skipped_frames(values: np.ndarray, clock: np.ndarray) -> tuple[np.ndarray, int]:
    steps = np.diff(clock)
    if not (steps > 0).all():
        return values, 0
    skips = steps > _SKIP * np.median(steps)
    strides = np.where(skips, np.rint(steps / steps[~skips].mean()), 1)
    # Coarsely rounded times alternate between one unit and two, and have skipped nothing.
    if not skips.any() or (strides.max() == 2 and skips.mean() > 0.1):
        return values, 0
    if strides.sum() > 10 * len(values):
        raise ValueError(
            f"time jumps after {clock[strides.argmax()]:g}, by far more than the traces last: "
            "put each stretch in a file of its own"
        )
    frames = np.concatenate([[0], strides.cumsum()]).astype(int)
    spaced = np.full((frames[-1] + 1, values.shape[1]), np.nan)
    spaced[frames] = values
    return spaced, len(spaced) - len(values)


def _distinct(names: list[str]) -> list[str]:
    """Number the traces that have no name, and those that share one."""
    taken: dict[str, None] = {}
    for index, name in enumerate(names):
        name = name or str(index)
        while name in taken:
            name = f"{name} ({index})"
        taken[name] = None
    return list(taken)

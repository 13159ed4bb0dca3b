"""Check what users pass to the solvers."""

from typing import Any

import numpy as np

MIN_FRAMES = 10


def real_array(name: str, values: Any) -> np.ndarray:
    """Return the values as an array of real numbers, without a copy if they already are one."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers in rows of equal length") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be real numbers, not {array.dtype}")
    return array


def positive(name: str, value: Any, count: int = 1, *, or_zero: bool = False) -> np.ndarray:
    """Return ``count`` finite, positive numbers, given one or that many."""
    array = real_array(name, value).astype(float)
    if array.shape not in {(), (1,), (count,)}:
        expected = "a number" if count == 1 else f"a number or {count} numbers"
        raise ValueError(f"{name} must be {expected}, not an array of shape {array.shape}")
    valid = np.isfinite(array) & (array >= 0 if or_zero else array > 0)
    if not valid.all():
        expected = "zero or positive" if or_zero else "positive"
        raise ValueError(f"{name} must be {expected} and finite, not {array[~valid][0]:g}")
    return np.broadcast_to(array, count)


def positive_number(name: str, value: Any) -> float:
    """Return one finite, positive number."""
    return float(positive(name, value)[0])


def breaks(frames: Any, n_frames: int) -> np.ndarray:
    """Return the frames after the first at which a stretch starts, in order and each once."""
    array = real_array("breaks", frames)
    if array.ndim > 1 or array.dtype == bool:
        raise ValueError("`breaks` must list the first frame of each new stretch")
    valid = (array >= 0) & (array < n_frames) & (array == np.round(array))
    if not valid.all():
        raise ValueError(
            f"`breaks` must be whole frame numbers from 0 to {n_frames - 1}, "
            f"not {array[~valid][0]:g}"
        )
    return np.unique(array[array > 0]).astype(np.int64)


def check_solver_options(
    confidence: float, event_threshold: float | None, tolerance: float, max_iterations: int
) -> None:
    """Refuse values outside the range of the options that both solvers take."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.9, not {confidence}")
    if event_threshold is not None:
        positive("event_threshold", event_threshold)
    positive("tolerance", tolerance)
    if max_iterations < 1:
        raise ValueError(f"max_iterations must be at least 1, not {max_iterations}")


def looks_transposed(traces: np.ndarray) -> bool:
    """Tell whether time seems to run along the rows of a table: traces are smooth in time."""
    n_rows, n_columns = traces.shape
    if min(n_rows, n_columns) < MIN_FRAMES:
        return n_columns >= MIN_FRAMES
    corner = traces[:500, :2000].astype(float)
    corner[~np.isfinite(corner)] = np.nan
    down, across = _change(corner, 1), _change(corner.T, 1)
    if n_columns > n_rows:  # the wider the table, the less it takes
        return across < (1.02 if n_columns > 10 * n_rows else 0.9) * down
    # Traces that share their noise are alike too, but no more so if they are neighbours.
    return across < 0.5 * down and across < 0.8 * _change(corner.T, corner.shape[1] // 3)


def _change(table: np.ndarray, lag: int) -> float:
    """Return the mean squared difference between rows this far apart."""
    squares = (table[lag:] - table[:-lag]) ** 2
    return float(np.nansum(squares) / max(np.isfinite(squares).sum(), 1))

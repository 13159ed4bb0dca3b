"""Check what users pass to the solvers."""

from typing import Any

import numpy as np

MIN_FRAMES = 10

_CORNER = 500  # the rows and columns that are enough to tell which way time runs
_SIGNIFICANT_Z = 4
_LEVEL_RATIO = 25  # of variances


def real_array(name: str, values: Any) -> np.ndarray:
    """Return the values as an array of real numbers, without a copy if they already are one."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        raise ValueError(f"`{name}` must be numbers in rows of equal length") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"`{name}` must be real numbers, not {array.dtype}")
    return array


def finite(name: str, value: Any, count: int = 1) -> np.ndarray:
    """Return ``count`` finite numbers, given one or that many."""
    array = real_array(name, value).astype(float)
    if array.shape not in {(), (1,), (count,)}:
        expected = "a number" if count == 1 else f"a number or {count} numbers"
        raise ValueError(f"`{name}` must be {expected}, not an array of shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"`{name}` must be finite, not {array[~np.isfinite(array)][0]:g}")
    return np.broadcast_to(array, count)


def positive(name: str, value: Any, count: int = 1, *, or_zero: bool = False) -> np.ndarray:
    """Return ``count`` finite, positive numbers, given one or that many."""
    array = finite(name, value, count)
    valid = array >= 0 if or_zero else array > 0
    if not valid.all():
        expected = "zero or positive" if or_zero else "positive"
        raise ValueError(f"`{name}` must be {expected}, not {array[~valid][0]:g}")
    return array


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
        raise ValueError(f"`confidence` must lie between 0 and 1, such as 0.9, not {confidence}")
    if event_threshold is not None:
        positive("event_threshold", event_threshold)
    positive("tolerance", tolerance)
    if max_iterations < 1:
        raise ValueError(f"`max_iterations` must be at least 1, not {max_iterations}")


def looks_transposed(traces: np.ndarray) -> bool:
    """Tell whether the rows of a table act as traces do: smooth, each at a level of its own."""
    if min(traces.shape) < MIN_FRAMES:
        return traces.shape[1] >= MIN_FRAMES
    corner = np.ma.masked_invalid(traces[:_CORNER, :_CORNER].astype(float))
    column_levels = corner.mean(axis=0)
    row_levels = (corner - column_levels).mean(axis=1, keepdims=True)
    rest = np.ma.filled(corner - column_levels - row_levels, 0)
    down, across = rest[1:] * rest[:-1], rest[:, 1:] * rest[:, :-1]
    chance = np.sqrt((down**2).sum() + (across**2).sum())
    if abs(across.sum() - down.sum()) > _SIGNIFICANT_Z * chance:
        return bool(across.sum() > down.sum())
    # Noise hides any smoothness, so go by the levels, allowing for the noise in those of rows.
    jump = np.ma.median(abs(np.ma.diff(row_levels, axis=0)))
    return bool(jump**2 > _LEVEL_RATIO * (column_levels.var() + rest.var() / rest.shape[1]))

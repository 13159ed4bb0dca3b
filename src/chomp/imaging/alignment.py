"""Move frames back to where the reference has them, by bilinear interpolation.

What has left the field, or was missing from the frame, becomes NaN.
"""

import numpy as np

from chomp.compiled import lean_kernel


def align(
    frames: np.ndarray, shifts: np.ndarray, local_shifts: np.ndarray | None = None
) -> np.ndarray:
    """Undo the motion of float32 frames. The shifts are shaped as in `Registration`."""
    n_columns = frames.shape[2]
    if local_shifts is not None and local_shifts.size:
        knots = (local_shifts + shifts[:, :, None, None]).astype(np.float32)
        lines = knots @ between_knots(knots.shape[3], n_columns).T
        aligned = np.empty_like(frames)
        _warp(frames, lines, aligned, np.empty(n_columns, np.uint32), np.empty_like(lines[0, :, 0]))
    elif shifts.any():
        aligned = np.empty_like(frames)
        _shift(frames, np.array(shifts, float), aligned, np.empty(n_columns + 2, np.float32))
    else:
        return frames
    return aligned


def between_knots(n_knots: int, size: int) -> np.ndarray:
    """Return the ``(size, n_knots)`` weights that interpolate between evenly spaced knots."""
    places = np.linspace(0, n_knots - 1, size, dtype=np.float32)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(n_knots, dtype=np.float32)), 0)


@lean_kernel
def add_changes(frames: np.ndarray, level: np.ndarray, total: np.ndarray, seen: np.ndarray) -> None:
    """Add each frame less ``level`` to ``total``, and 1 to ``seen``, wherever it is not NaN."""
    for t in range(len(frames)):
        for row in range(level.shape[0]):
            for column in range(level.shape[1]):
                change = frames[t, row, column] - level[row, column]
                present = change == change
                total[row, column] += change if present else np.float32(0)
                seen[row, column] += np.float32(present)


def mean_of(frames: np.ndarray, where_unseen: np.ndarray) -> np.ndarray:
    """Average frames over the values that are not NaN."""
    total, seen = np.zeros_like(where_unseen), np.zeros_like(where_unseen)
    add_changes(frames, where_unseen, total, seen)
    return where_unseen + total / np.maximum(seen, 1)


@lean_kernel
def _shift(frames: np.ndarray, shifts: np.ndarray, aligned: np.ndarray, line: np.ndarray) -> None:
    """``line`` is room for one blended row, with its ends repeated."""
    n_frames, n_rows, n_columns = frames.shape
    for t in range(n_frames):
        down, right = shifts[t, 0], shifts[t, 1]
        whole_down, whole_right = int(np.floor(down)), int(np.floor(right))
        below, beside = np.float32(down - whole_down), np.float32(right - whole_right)
        first = min(n_columns, max(0, int(np.ceil(-0.5 - right))))
        last = max(first, min(n_columns, int(np.ceil(n_columns - 0.5 - right))))
        for row in range(n_rows):
            in_view = -0.5 <= row + down < n_rows - 0.5
            for i in range(first if in_view else n_columns):
                aligned[t, row, i] = np.nan
            if not in_view:
                continue
            upper = frames[t, max(row + whole_down, 0)]
            lower = frames[t, min(row + whole_down + 1, n_rows - 1)]
            for i in range(n_columns):
                line[i + 1] = upper[i] + below * (lower[i] - upper[i])
            line[0], line[n_columns + 1] = line[1], line[n_columns]
            source, target = line[first + whole_right + 1 :], aligned[t, row, first:]
            for i in range(last - first):
                target[i] = source[i] + beside * (source[i + 1] - source[i])
            for i in range(last, n_columns):
                aligned[t, row, i] = np.nan


@lean_kernel
def _warp(
    frames: np.ndarray,
    lines: np.ndarray,
    aligned: np.ndarray,
    corners: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """``lines`` is ``(n_frames, 2, n_knot_rows, n_columns)``: the shifts along each row of knots.

    For each row, a first loop that vectorises works out where its pixels come from, in
    ``corners (n_columns,)`` and ``fractions (2, n_columns)``, and a second fetches them.
    """
    n_frames, n_rows, n_columns = frames.shape
    zero, half, one = np.float32(0), np.float32(0.5), np.uint32(1)
    bottom, side, stride = np.float32(n_rows - 1), np.float32(n_columns - 1), np.uint32(n_columns)
    for t in range(n_frames):
        pixels = frames[t].reshape(n_rows * n_columns)
        for row in range(n_rows):
            place = row * (lines.shape[2] - 1) / (n_rows - 1)
            knot = min(int(place), lines.shape[2] - 2)
            blend = np.float32(place - knot)
            down, next_down = lines[t, 0, knot], lines[t, 0, knot + 1]
            right, next_right = lines[t, 1, knot], lines[t, 1, knot + 1]
            for i in range(n_columns):
                y = np.float32(row) + down[i] + blend * (next_down[i] - down[i])
                x = np.float32(i) + right[i] + blend * (next_right[i] - right[i])
                in_view = (y >= -half) & (y < bottom + half) & (x >= -half) & (x < side + half)
                y = min(max(y, zero), bottom) if in_view else zero  # even if a shift is NaN
                x = min(max(x, zero), side) if in_view else zero
                top, left = min(np.int32(y), n_rows - 2), min(np.int32(x), n_columns - 2)
                corners[i] = top * n_columns + left
                fractions[0, i] = y - np.float32(top) if in_view else np.float32(np.nan)
                fractions[1, i] = x - np.float32(left)
            for i in range(n_columns):
                at, beside = corners[i], fractions[1, i]
                upper = pixels[at] + beside * (pixels[at + one] - pixels[at])
                under = at + stride
                lower = pixels[under] + beside * (pixels[under + one] - pixels[under])
                aligned[t, row, i] = upper + fractions[0, i] * (lower - upper)

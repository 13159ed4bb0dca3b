"""Lay traces side by side, since a filter cannot be vectorised along time.

The kernels work on ``(n_frames, LANES)`` arrays, and hold each row in one SIMD register. Lanes
never mix, so a trace's result does not depend on its neighbours.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel
from chomp.lanes import accessors

LANES = 4
load, store, splat = accessors(8 * LANES)
_CACHE_LINE_BYTES = 64


class Observations(NamedTuple):
    """One trace as ``(n_frames,)`` arrays, or several as ``(n_frames, LANES)`` ones."""

    values: np.ndarray
    """Finite everywhere, also where nothing was seen."""
    weights: np.ndarray
    """One over the noise's variance, which is about 1, or 0 where the frame is missing."""
    age: np.ndarray
    """The frames since the stretch began. Where it is 0, calcium and baseline start afresh."""


def new_arrays(count: int, n_frames: int) -> np.ndarray:
    """Return ``count`` unfilled ``(n_frames, LANES)`` arrays, aligned with the cache lines."""
    size, line = count * n_frames * LANES, _CACHE_LINE_BYTES // 8
    memory = np.empty(size + line)  # one allocation is much quicker than several
    start = -memory.ctypes.data // 8 % line
    return memory[start : start + size].reshape(count, n_frames, LANES)


def ages(edges: np.ndarray) -> np.ndarray:
    """Return `Observations.age`, given the first frame of each stretch and then the length."""
    return np.arange(edges[-1], dtype=float) - np.repeat(edges[:-1], np.diff(edges))


def side_by_side(
    traces: Sequence[Observations], n_frames: int, starts: Sequence[int] = (0,) * LANES
) -> Observations:
    """Give each lane ``n_frames`` of one of ``LANES`` traces. A lane starts with a new stretch."""
    joined = Observations(*new_arrays(len(Observations._fields), n_frames))
    for target, columns in zip(joined, zip(*traces, strict=True), strict=True):
        _interleave(columns, tuple(starts), target)
    joined.age[0] = 0
    return joined


@lean_kernel
def _interleave(
    columns: tuple[np.ndarray, ...], starts: tuple[int, ...], target: np.ndarray
) -> None:
    for t in range(len(target)):
        for lane in range(LANES):
            target[t, lane] = columns[lane][np.uintp(starts[lane] + t)]  # unsigned is quicker


class Folding:
    """Cuts one trace into quarters, so that it fills the lanes by itself.

    The quarters reach ``margin`` frames into each other. Each answers for the frames up to the
    middle of an overlap.
    """

    def __init__(self, n_frames: int, margin: int) -> None:
        self._length = min(n_frames, math.ceil((n_frames + 2 * margin * (LANES - 1)) / LANES))
        self._starts = [lane * (n_frames - self._length) // (LANES - 1) for lane in range(LANES)]
        cuts = [(a + self._length + b) // 2 for a, b in itertools.pairwise(self._starts)]
        shares = zip(self._starts, [0, *cuts], [*cuts, n_frames], strict=True)
        self._rows = [slice(first - start, stop - start) for start, first, stop in shares]
        self._first_frames = np.array(self._starts)
        self._is_answered = np.zeros((self._length, LANES), bool)
        for lane, rows in enumerate(self._rows):
            self._is_answered[rows, lane] = True
        self.redundancy = LANES * self._length / n_frames
        """How many times a sum over the lanes counts the average frame."""

    def fold(self, trace: Observations) -> Observations:
        """Return the quarters side by side."""
        return side_by_side([trace] * LANES, self._length, self._starts)

    def unfold(self, folded: np.ndarray) -> np.ndarray:
        """Join the lanes of an array into one series of the trace's length."""
        return np.concatenate([folded[rows, lane] for lane, rows in enumerate(self._rows)])

    def locate(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the frames that a folded mask marks, in order, and their rows and lanes."""
        rows, lanes = np.divmod((mask & self._is_answered).ravel().nonzero()[0], LANES)
        frames = rows + self._first_frames[lanes]
        order = frames.argsort()
        return frames[order], rows[order], lanes[order]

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


class Observations(NamedTuple):
    """One trace as ``(n_frames,)`` arrays, or several as ``(n_frames, LANES)`` ones."""

    values: np.ndarray
    """Finite everywhere, also where nothing was seen."""
    weights: np.ndarray
    """One over the noise's variance, which is about 1, or 0 where the frame is missing."""
    age: np.ndarray
    """The frames since the stretch began. Where it is 0, calcium and baseline start afresh."""

    def part(self, start: int, stop: int) -> "Observations":
        """Return some of the frames."""
        return Observations(*(series[start:stop] for series in self))


def ages(edges: np.ndarray) -> np.ndarray:
    """Return `Observations.age`, given the first frame of each stretch and then the length."""
    return np.arange(edges[-1], dtype=float) - np.repeat(edges[:-1], np.diff(edges))


def side_by_side(traces: Sequence[Observations]) -> Observations:
    """Give each of ``LANES`` traces a lane. Each starts a stretch with its first frame."""
    joined = Observations(*np.empty((3, len(traces[0].values), LANES)))
    for target, columns in zip(joined, zip(*traces, strict=True), strict=True):
        _interleave(columns, target)
    joined.age[0] = 0
    return joined


@lean_kernel
def _interleave(columns: tuple[np.ndarray, ...], target: np.ndarray) -> None:
    for t in range(len(target)):
        for lane in range(LANES):
            target[t, lane] = columns[lane][t]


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
        self._answered = np.array([(rows.start, rows.stop) for rows in self._rows]).T
        self.redundancy = LANES * self._length / n_frames
        """How many times a sum over the lanes counts the average frame."""

    def fold(self, trace: Observations) -> Observations:
        """Return the quarters side by side."""
        return side_by_side([trace.part(start, start + self._length) for start in self._starts])

    def unfold(self, folded: np.ndarray) -> np.ndarray:
        """Join the lanes of an array into one series of the trace's length."""
        return np.concatenate([folded[rows, lane] for lane, rows in enumerate(self._rows)])

    def locate(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the frames that a folded mask marks, in order, and their rows and lanes."""
        lanes, rows = np.divmod(np.flatnonzero(mask.T), self._length)
        first, stop = self._answered[:, lanes]
        is_answered = (first <= rows) & (rows < stop)
        rows, lanes = rows[is_answered], lanes[is_answered]
        return rows + np.array(self._starts)[lanes], rows, lanes

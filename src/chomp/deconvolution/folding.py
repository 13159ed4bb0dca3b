"""Lay the four quarters of one trace side by side, so that it fills the lanes by itself."""

import itertools
import math

import numpy as np

from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.planes import fill_lanes, new_planes

LEAD_IN = 2
"""Unseen frames before each quarter, whose innovations set the state that it starts in."""


class Folding:
    """Cuts traces of one length into quarters that reach ``margin`` frames into each other."""

    def __init__(self, n_frames: int, margin: int) -> None:
        self.n_frames = n_frames
        self._length = min(n_frames, math.ceil((n_frames + 2 * margin * (LANES - 1)) / LANES))
        self._starts = [lane * (n_frames - self._length) // (LANES - 1) for lane in range(LANES)]
        cuts = [(a + self._length + b) // 2 for a, b in itertools.pairwise(self._starts)]
        self.shares = np.array([[0, *cuts], [*cuts, n_frames], [LEAD_IN - s for s in self._starts]])
        """The first and stop frames that each lane answers for, and its rows less its frames."""
        self.redundancy = LANES * self._length / n_frames
        """How many times a sum over the lanes counts the average frame."""

    def fold(self, trace: np.ndarray, level: float, unit: float) -> np.ndarray:
        """Return planes that hold the quarters of ``(trace - level) / unit``."""
        planes = new_planes(LEAD_IN + self._length)
        sources = np.array([(0.0, start, level, unit) for start in self._starts])
        fill_lanes(planes, trace[None], sources, LEAD_IN)
        return planes

"""Lay the four quarters of one trace side by side, so that it fills the lanes by itself."""

import itertools
import math

import numpy as np

from chomp.deconvolution.lanes import LANES

LEAD_IN = 2
"""Unseen frames before each quarter, whose innovations set the state that it starts in."""


class Folding:
    """Cuts traces of one length into quarters that reach ``margin`` frames into their neighbours."""

    def __init__(self, n_frames: int, margin: int) -> None:
        self._n_frames = n_frames
        self._length = min(n_frames, math.ceil((n_frames + 2 * margin * (LANES - 1)) / LANES))
        self._starts = [lane * (n_frames - self._length) // (LANES - 1) for lane in range(LANES)]
        cuts = [(a + self._length + b) // 2 for a, b in itertools.pairwise(self._starts)]
        self._owned = list(itertools.pairwise([0, *cuts, n_frames]))
        self.redundancy = LANES * self._length / n_frames
        """How many times a sum over the lanes counts the average frame."""

    def fold(self, trace: np.ndarray) -> np.ndarray:
        """Return the quarters as the columns of an array."""
        folded = np.empty((LEAD_IN + self._length, LANES))
        folded[:LEAD_IN] = 0
        for lane, start in enumerate(self._starts):
            folded[LEAD_IN:, lane] = trace[start : start + self._length]
        return folded

    def unfold(self, folded: np.ndarray) -> np.ndarray:
        """Join the columns into one trace, cutting each overlap in the middle."""
        trace = np.empty(self._n_frames)
        for lane, (first, stop) in enumerate(self._owned):
            row = LEAD_IN + first - self._starts[lane]
            trace[first:stop] = folded[row : row + stop - first, lane]
        return trace

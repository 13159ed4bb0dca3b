"""Date innovations at the onset of their response."""

import math

import numpy as np


def date_at_onset(innovations: np.ndarray, shift: float, smoothing: float) -> np.ndarray:
    """Move one trace's innovations ``shift`` frames earlier, and smooth them with a Gaussian.

    The total is kept. The first innovation, which is calcium from before the recording, stays.
    """
    if shift == smoothing == 0 or len(innovations) == 1:
        return innovations
    radius, whole = math.ceil(3 * smoothing), math.floor(shift)
    gaussian = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(smoothing, 1e-9)) ** 2)
    taps = np.convolve(gaussian / gaussian.sum(), [shift - whole, 1 - (shift - whole)])
    before, after = np.zeros(max(-whole, 0)), np.zeros(max(whole, 0))
    spread = np.concatenate([before, np.convolve(innovations[1:], taps), after])
    start = radius + len(after)
    stop = start + len(innovations)
    spikes = spread[start:stop]
    spikes[0] += innovations[0] + spread[:start].sum()
    spikes[-1] += spread[stop:].sum()
    return spikes

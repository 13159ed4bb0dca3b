"""Score estimated activity against known spikes."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d

BIN_S = 0.04
SMOOTHING_S = 0.2


def bin_activity(spikes: np.ndarray, frame_rate: float) -> np.ndarray:
    """Sum one trace's activity into bins of 40 ms, spreading ``spikes[k]`` over frames (k-1, k]."""
    times = np.arange(len(spikes)) / frame_rate
    edges = BIN_S * np.arange(math.floor(times[-1] / BIN_S) + 1)
    return np.diff(np.interp(edges, times, np.cumsum(spikes) - spikes[0]))


def bin_spike_times(times_s: np.ndarray, n_bins: int) -> np.ndarray:
    """Count the spikes in each of the bins of `bin_activity`."""
    return np.histogram(times_s, BIN_S * np.arange(n_bins + 1))[0].astype(float)


def correlations(estimated: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """Return Pearson's r of two binned series, as they are and smoothed with σ = 200 ms."""
    smoothed = (gaussian_filter1d(series, SMOOTHING_S / BIN_S) for series in (estimated, true))
    return _pearson(estimated, true), _pearson(*smoothed)


def _pearson(first: np.ndarray, second: np.ndarray) -> float:
    """A series that never varies has found nothing, and scores 0."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0

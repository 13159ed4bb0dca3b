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
    return pearson(estimated, true), pearson(*smoothed)


def score_spikes(spikes: np.ndarray, true_spikes: np.ndarray, frame_rate: float) -> np.ndarray:
    """Return `correlations` for each column of two ``(n_frames, n_traces)`` arrays."""
    binned = ([bin_activity(column, frame_rate) for column in x.T] for x in (spikes, true_spikes))
    return np.array(list(map(correlations, *binned))).reshape(-1, 2)


def count_matches(frames: np.ndarray, true_frames: np.ndarray, reach: float) -> int:
    """Count the most pairs that two sorted lists of frames can form within ``reach``."""
    count = unclaimed = 0
    for frame in frames:
        unclaimed = max(unclaimed, int(np.searchsorted(true_frames, frame - reach)))
        if unclaimed < len(true_frames) and true_frames[unclaimed] <= frame + reach:
            count, unclaimed = count + 1, unclaimed + 1
    return count


def relative_error(estimated: np.ndarray, true: np.ndarray) -> float:
    """Return the norm of the error over that of the truth, or NaN if the truth is zero."""
    return (
        float(np.linalg.norm(estimated - true) / np.linalg.norm(true)) if true.any() else math.nan
    )


def coverage(lower: np.ndarray, upper: np.ndarray, true: np.ndarray) -> float:
    """Return the share of true values that lie within their bounds."""
    return float(np.mean((lower <= true) & (true <= upper)))


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    """A series that never varies has found nothing, and scores 0."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0

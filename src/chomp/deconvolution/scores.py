"""Score estimated activity against known spikes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

BIN_S = 0.04
SMOOTHING_S = 0.2
EVENT_TOLERANCE_S, EVENT_TOLERANCE_FRAMES = 0.3, 1.5  # whichever is longer
BURST_GAP_S = 0.5


class EventCounts(NamedTuple):
    """What the precision and the recall of events are made of. Add them up to pool recordings."""

    n_events: int
    n_real_events: int
    n_bursts: int
    n_found_bursts: int

    @property
    def precision(self) -> float:
        """The share of the events that have a spike near, or NaN if there are none."""
        return self.n_real_events / self.n_events if self.n_events else math.nan

    @property
    def recall(self) -> float:
        """The share of the bursts that have an event near, or NaN if there are none."""
        return self.n_found_bursts / self.n_bursts if self.n_bursts else math.nan


def count_events(recordings: Iterable[tuple[np.ndarray, np.ndarray, float]]) -> EventCounts:
    """Pool recordings, each given as its events' times, its spikes' times and its frame rate.

    Times are in seconds. Near means within 0.3 s, or 1.5 frames if that is longer. A burst starts
    with a spike that comes at least 0.5 s after the last.
    """
    counts = np.zeros(len(EventCounts._fields), int)
    for event_times, spike_times, frame_rate in recordings:
        events, spikes = np.sort(event_times), np.sort(spike_times)
        bursts = spikes[np.diff(spikes, prepend=-np.inf) >= BURST_GAP_S]
        reach = max(EVENT_TOLERANCE_S, EVENT_TOLERANCE_FRAMES / frame_rate)
        real, found = _has_near(events, spikes, reach), _has_near(bursts, events, reach)
        counts += len(events), real.sum(), len(bursts), found.sum()
    return EventCounts(*counts.tolist())


def _has_near(times: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    return np.searchsorted(others, times + reach, "right") > np.searchsorted(others, times - reach)


def correlate_spikes(
    recordings: Iterable[tuple[np.ndarray, np.ndarray, float]],
) -> tuple[float, float]:
    """Return one neuron's r at 40 ms and at 200 ms, over its recordings joined.

    Each recording is given as its estimated ``spikes`` by frame, its true spikes' times in seconds,
    and its frame rate. No lag is fitted.
    """
    binned = []
    for spikes, spike_times, frame_rate in recordings:
        estimated = bin_activity(spikes, frame_rate)
        binned.append((estimated, bin_spike_times(spike_times, len(estimated))))
    return correlations(*np.hstack(binned))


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

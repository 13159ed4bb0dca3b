"""Rough estimates of the noise and the response, from which the fit starts."""

import numpy as np

from chomp.compiled import kernel
from chomp.deconvolution.lanes import LANES, load, splat, store
from chomp.deconvolution.response import Response, pole

_CLIP = 2.5  # standard deviations; larger steps are mostly spikes
_CLIPPED_VARIANCE = 0.9776  # of a standard normal variable
_TYPICAL_DECAY_TIME_S = 0.8


def noise_level(traces: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return each lane's noise, from the clipped steps between the frames seen."""
    variance = np.empty((1, LANES))
    _clipped_step_variance(traces, seen, np.empty_like(traces), variance)
    return np.sqrt(variance[0] / 2)


class ResponseGuesser:
    """Fits noise plus an AR(2) process to the variogram, over a grid of poles.

    The variogram is the autocovariance seen through differences, so it ignores the baseline's
    level, and its intercept takes up the noise.
    """

    def __init__(self, n_frames: int, frame_rate: float) -> None:
        longest = max(min(max(2.5 * frame_rate, 30), n_frames / 4), 3)
        self._lags = lags = np.unique(np.geomspace(1, longest, 16).round().astype(np.int64))
        decay_frames = np.repeat(np.geomspace(1, 2 * longest, 24), 7)
        rise_frames = decay_frames * np.tile([0, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3], 24)
        d, r = (pole(frames, 1.0)[:, None] for frames in (decay_frames, rise_frames))
        correlation = d ** (lags + 1) * (1 - r * r) - r ** (lags + 1) * (1 - d * d)
        self._shapes = 1 - correlation / ((d - r) * (1 + d * r))
        # Bursts and drift lengthen the apparent decay, and a quiet trace says little about it.
        typical = np.clip(_TYPICAL_DECAY_TIME_S * frame_rate, 4, max(n_frames / 4, 4))
        decay_frames = decay_frames**0.7 * typical**0.3
        self._grid = Response.from_times(1, decay_frames, np.minimum(rise_frames, decay_frames / 3))

    def guess(self, traces: np.ndarray, seen: np.ndarray) -> Response:
        """Return the best response for each lane."""
        sums = np.empty((2, len(self._lags), LANES))
        _sum_squared_differences(traces, seen, self._lags, sums)
        squares, counts = sums
        variogram = squares / np.maximum(counts, 1)
        weights = (squares > 0) / (np.maximum(variogram, 1e-12) ** 2 * self._lags[:, None])
        weights /= np.maximum(weights.sum(axis=0), 1e-300)
        shapes = self._shapes[:, :, None] - (self._shapes @ weights)[:, None]
        fit = (shapes * (weights * variogram)).sum(axis=1)
        fit /= np.sqrt((shapes**2 * weights).sum(axis=1) + 1e-300)
        best = fit.argmax(axis=0)
        return Response(self._grid.decay[best], self._grid.rise[best])


@kernel
def _clipped_step_variance(
    y: np.ndarray, seen: np.ndarray, squares: np.ndarray, out: np.ndarray
) -> None:
    last = started = count = total = splat(0.0)
    for t in range(len(y)):
        step = load(seen, t) * (load(y, t) - last)
        store(squares, t, started * step * step)
        total, count = total + started * step * step, count + started * load(seen, t)
        last, started = last + step, max(started, load(seen, t))
    variance = total / count
    for _ in range(8):
        limit, total = _CLIP**2 * variance, splat(0.0)
        for t in range(len(y)):
            total = total + min(load(squares, t), limit)
        variance = total / (_CLIPPED_VARIANCE * count)
    store(out, 0, variance)


@kernel
def _sum_squared_differences(
    y: np.ndarray, seen: np.ndarray, lags: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(lags)):
        total = count = splat(0.0)
        for t in range(lags[i], len(y)):
            both = load(seen, t) * load(seen, t - lags[i])
            difference = load(y, t) - load(y, t - lags[i])
            total, count = total + both * difference * difference, count + both
        store(sums, i, total)
        store(sums, len(lags) + i, count)

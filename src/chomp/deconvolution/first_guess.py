"""Rough estimates of a folded trace's parameters, from which the fit starts."""

import math

import numpy as np

from chomp.compiled import kernel
from chomp.deconvolution.lanes import load, splat, store, total
from chomp.deconvolution.response import Response, pole

TYPICAL_DECAY_TIME_S = 0.8
_CLIP = 2.5  # standard deviations; larger steps are mostly spikes
_CLIPPED_VARIANCE = 0.9776  # of a standard normal variable


@kernel
def noise_level(y: np.ndarray, seen: np.ndarray, scratch: np.ndarray) -> float:
    """Return the noise's standard deviation, from the clipped steps between the frames seen."""
    last = started = count = squares = splat(0.0)
    for t in range(len(y)):
        step = load(seen, t) * (load(y, t) - last)
        store(scratch, t, started * step * step)
        squares, count = squares + started * step * step, count + started * load(seen, t)
        last, started = last + step, max(started, load(seen, t))
    variance = total(squares) / total(count)
    for _ in range(8):
        squares = splat(0.0)
        for t in range(len(y)):
            squares = squares + min(load(scratch, t), _CLIP**2 * variance)
        variance = total(squares) / (_CLIPPED_VARIANCE * total(count))
    return math.sqrt(variance / 2)


class Guesser:
    """Guesses the response and the drift of traces of one length and frame rate."""

    def __init__(self, n_frames: int, frame_rate: float) -> None:
        self.memory = int(max(min(max(2 * frame_rate, 30), n_frames / 8), 3))
        """The longest lag looked at, in frames."""
        self._lags = np.unique(np.rint(self.memory ** np.linspace(0, 1, 14)).astype(np.int64))
        decay_frames = np.repeat((2 * self.memory) ** np.linspace(0, 1, 24), 7)
        rise_frames = decay_frames * np.tile([0, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3], 24)
        d, r = pole(decay_frames[:, None], 1), pole(rise_frames[:, None], 1)
        near, far = (
            (d ** (k + 1) * (1 - r * r) - r ** (k + 1) * (1 - d * d)) / ((d - r) * (1 + d * r))
            for k in (self._lags, 2 * self._lags)
        )
        self._shapes = 3 - 4 * near + far
        # Bursts distort the apparent decay, and a quiet trace says little about it.
        typical = min(max(TYPICAL_DECAY_TIME_S * frame_rate, 4), 2 * self.memory)
        decay_frames = decay_frames**0.7 * typical**0.3
        # A frame of apparent rise may be no more than the scatter of spikes in time.
        rise_frames = np.maximum(rise_frames - 1, rise_frames / 2)
        self._grid = Response.from_times(1, decay_frames, np.minimum(rise_frames, decay_frames / 3))

    def response(self, y: np.ndarray, seen: np.ndarray) -> Response:
        """Fit noise plus an AR(2) process to the autocovariance, over a grid of poles.

        The autocovariance is seen through second differences at several lags. They ignore the
        baseline's level and slope, and the noise adds the same to each.
        """
        power = np.empty(len(self._lags))
        _second_difference_power(y, seen, self._lags, power)
        weights = (power > 0) / (np.maximum(power, 1e-12) ** 2 * self._lags)
        shapes = self._shapes - (self._shapes @ weights)[:, None] / (weights.sum() + 1e-300)
        best = np.argmax(shapes @ (weights * power) / np.sqrt(shapes**2 @ weights + 1e-300))
        return Response(float(self._grid.decay[best]), float(self._grid.rise[best]))

    def drift(self, trace: np.ndarray) -> float:
        """Return a variance for the baseline's steps that lets it follow the trace's minima.

        Only lasting movement counts: a burst raises one minimum, and the next falls back.
        """
        block = 3 * self.memory
        minima = np.fmin.reduceat(trace, np.arange(0, len(trace), block))
        steps = minima[1:] - minima[:-1]
        products = np.sort(steps[1:] * steps[:-1])
        products = products[~np.isnan(products)]
        if len(products) == 0:
            return 0.0
        product = max(float(products[(len(products) - 1) // 2]), 0.0)
        slope_squared = product / block**2
        # Following a slope s to within the noise takes no more than s^(4/3).
        return min(slope_squared * block, slope_squared ** (2 / 3))


@kernel
def _second_difference_power(
    y: np.ndarray, seen: np.ndarray, lags: np.ndarray, power: np.ndarray
) -> None:
    for i in range(len(lags)):
        squares = count = splat(0.0)
        lag = lags[i]
        for t in range(lag, len(y) - lag):
            all_seen = load(seen, t - lag) * load(seen, t) * load(seen, t + lag)
            difference = load(y, t - lag) - 2 * load(y, t) + load(y, t + lag)
            squares, count = squares + all_seen * difference * difference, count + all_seen
        power[i] = total(squares) / max(total(count), 1.0)

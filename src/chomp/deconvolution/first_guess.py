"""Rough estimates of a folded trace's parameters, from which the fit starts."""

import math
import statistics
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chomp.compiled import kernel
from chomp.deconvolution.lanes import load, splat, store, total
from chomp.deconvolution.planes import SCORE, SEEN, TRACE
from chomp.deconvolution.response import Response, pole

TYPICAL_DECAY_TIME_S = 0.8
_CLIP = 2.5  # standard deviations; larger steps are mostly spikes
_CLIPPED_VARIANCE = 0.9776  # of a standard normal variable


class Survey(NamedTuple):
    """A trace's finite values in brief."""

    n_seen: int
    mean: float
    range: float
    minima: list[float]
    """Of consecutive blocks of frames."""


@kernel
def noise_level(planes: np.ndarray) -> float:
    """Return the noise's standard deviation, from the clipped steps between the frames seen."""
    last = started = count = squares = splat(0.0)
    for t in range(planes.shape[1]):
        step = load(planes, (SEEN, t)) * (load(planes, (TRACE, t)) - last)
        store(planes, (SCORE, t), started * step * step)
        squares, count = squares + started * step * step, count + started * load(planes, (SEEN, t))
        last, started = last + step, max(started, load(planes, (SEEN, t)))
    variance = total(squares) / total(count)
    for _ in range(8):
        squares = splat(0.0)
        for t in range(planes.shape[1]):
            squares = squares + min(load(planes, (SCORE, t)), _CLIP**2 * variance)
        variance = total(squares) / (_CLIPPED_VARIANCE * total(count))
    return math.sqrt(variance / 2)


class Guesser:
    """Guesses the response and the drift of traces of one length and frame rate."""

    def __init__(self, n_frames: int, frame_rate: float) -> None:
        self.memory = int(max(min(max(2 * frame_rate, 30), n_frames / 8), 3))
        """The longest lag looked at, in frames."""
        self._block = 3 * self.memory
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

    def response(self, planes: np.ndarray) -> Response:
        """Fit noise plus an AR(2) process to the autocovariance, over a grid of poles.

        The autocovariance is seen through second differences at several lags. They ignore the
        baseline's level and slope, and the noise adds the same to each.
        """
        power = np.empty(len(self._lags))
        _second_difference_power(planes, self._lags, power)
        weights = (power > 0) / (np.maximum(power, 1e-12) ** 2 * self._lags)
        shapes = self._shapes - (self._shapes @ weights)[:, None] / (weights.sum() + 1e-300)
        best = np.argmax(shapes @ (weights * power) / np.sqrt(shapes**2 @ weights + 1e-300))
        return Response(float(self._grid.decay[best]), float(self._grid.rise[best]))

    def survey(self, trace: np.ndarray) -> Survey:
        """Summarise the finite values of a trace."""
        minima = np.empty(math.ceil(len(trace) / self._block))
        return Survey(*_survey(trace, self._block, minima), minima.tolist())

    def drift(self, survey: Survey, unit: float) -> float:
        """Return a variance for the baseline's steps that lets it follow the trace's minima.

        Only lasting movement counts: a burst raises one minimum, and the next falls back.
        """
        steps = [(b - a) / unit for a, b in pairwise(survey.minima)]
        products = [a * b for a, b in pairwise(steps) if math.isfinite(a * b)]
        slope_squared = max(statistics.median_low(products or [0.0]), 0.0) / self._block**2
        # Following a slope s to within the noise takes no more than s^(4/3).
        return min(slope_squared * self._block, slope_squared ** (2 / 3))


@kernel
def _survey(trace: np.ndarray, block: int, minima: np.ndarray) -> tuple[int, float, float]:
    count, summed, lowest, highest = 0, 0.0, np.inf, -np.inf
    for i in range(len(minima)):
        low = np.inf
        for t in range(i * block, min((i + 1) * block, len(trace))):
            if abs(trace[t]) < np.inf:
                count, summed = count + 1, summed + trace[t]
                low, highest = min(low, trace[t]), max(highest, trace[t])
        minima[i], lowest = low, min(lowest, low)
    return count, min(max(summed / count, lowest), highest), highest - lowest


@kernel
def _second_difference_power(planes: np.ndarray, lags: np.ndarray, power: np.ndarray) -> None:
    for i in range(len(lags)):
        squares = count = splat(0.0)
        lag = lags[i]
        for t in range(lag, planes.shape[1] - lag):
            all_seen = load(planes, (SEEN, t - lag)) * load(planes, (SEEN, t + lag))
            all_seen = all_seen * load(planes, (SEEN, t))
            ends = load(planes, (TRACE, t - lag)) + load(planes, (TRACE, t + lag))
            difference = ends - 2 * load(planes, (TRACE, t))
            squares, count = squares + all_seen * difference * difference, count + all_seen
        power[i] = total(squares) / max(total(count), 1.0)

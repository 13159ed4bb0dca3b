"""Rough estimates of a folded trace's parameters, from which the fit starts."""

import functools
import math
import statistics
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel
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


@lean_kernel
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


@functools.lru_cache(maxsize=16)
def guesser_for(n_frames: int, frame_rate: float) -> "Guesser":
    """Return a shared guesser: making one takes as long as deconvolving a short trace."""
    return Guesser(n_frames, frame_rate)


class Guesser:
    """Guesses the response and the drift of traces of one length and frame rate."""

    def __init__(self, n_frames: int, frame_rate: float) -> None:
        self.memory = int(max(min(max(2 * frame_rate, 30), n_frames / 8), 3))
        """The longest lag looked at, in frames."""
        self._block = 3 * self.memory
        self._block_starts = np.arange(0, n_frames, self._block)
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

    def response(self, planes: np.ndarray) -> tuple[Response, float]:
        """Fit noise plus an AR(2) process to the autocovariance, over a grid of poles.

        The autocovariance is seen through second differences at several lags. They ignore the
        baseline's level and slope, and the noise adds the same to each. Return the response and the
        variance of the process.
        """
        power = np.empty(len(self._lags))
        _second_difference_power(planes, self._lags, power)
        best, variance = _best_shape(self._shapes, self._lags, power)
        return Response(float(self._grid.decay[best]), float(self._grid.rise[best])), variance

    def survey(self, trace: np.ndarray) -> Survey:
        """Summarise the finite values of a trace."""
        finite = np.isfinite(trace)
        seen = trace
        if not finite.all():
            seen, trace = trace[finite], np.where(finite, trace, np.inf)
        if not len(seen):
            return Survey(0, math.nan, math.nan, [])
        minima = np.minimum.reduceat(trace, self._block_starts).tolist()
        lowest, highest = min(minima), float(seen.max())
        mean = min(max(float(seen.sum()) / len(seen), lowest), highest)
        return Survey(len(seen), mean, highest - lowest, minima)

    def drift(self, survey: Survey, unit: float) -> float:
        """Return a variance for the baseline's steps that lets it follow the trace's minima.

        Only lasting movement counts: a burst raises one minimum, and the next falls back.
        """
        steps = [(b - a) / unit for a, b in pairwise(survey.minima)]
        products = [a * b for a, b in pairwise(steps) if math.isfinite(a * b)]
        slope_squared = max(statistics.median_low(products or [0.0]), 0.0) / self._block**2
        # Following a slope s to within the noise takes no more than s^(4/3).
        return min(slope_squared * self._block, slope_squared ** (2 / 3))


@lean_kernel
def _best_shape(shapes: np.ndarray, lags: np.ndarray, power: np.ndarray) -> tuple[int, float]:
    """Regress the power on each shape; return the one that fits best, and half its slope."""
    best, best_score, slope = 0, 0.0, 0.0
    for i in range(len(shapes)):
        n = x = y = xx = xy = 1e-300
        for j in range(len(lags)):
            weight = 1 / (power[j] * power[j] * lags[j]) if power[j] > 1e-12 else 0.0
            n, x, y = n + weight, x + weight * shapes[i, j], y + weight * power[j]
            xx, xy = (
                xx + weight * shapes[i, j] * shapes[i, j],
                xy + weight * shapes[i, j] * power[j],
            )
        xx, xy = xx - x * x / n, xy - x * y / n
        if xx > 0 and (i == 0 or xy / math.sqrt(xx) > best_score):
            best, best_score, slope = i, xy / math.sqrt(xx), xy / xx
    return best, max(slope / 2, 0.0)


@lean_kernel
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

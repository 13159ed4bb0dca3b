"""Rough estimates of a trace's kernel and drift, from which the fit of events starts."""

import functools
import math
from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution import tuning
from chomp.deconvolution.response import Response, pole
from chomp.deconvolution.traces.observations import Observations

_LONGEST_LAG_S, _LONGEST_LAG_FRAMES = 2.0, 30  # whichever is longer
_N_LAGS, _N_DECAYS = 14, 24
_RISE_SHARES = np.array([0, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3])  # of the decay time
_RISE_LOG_PRIOR = -10 * _RISE_SHARES - (_RISE_SHARES > 0)  # the events can add a rise later
_FEWEST_TYPICAL_FRAMES = 4
_LAGS_IN_A_BLOCK = 3
_LASTING_RANK = 0.35  # of the products of steps; their median is often positive by chance
_TINY = 1e-100


class Guess(NamedTuple):
    """The AR(2) process whose autocovariance is most like the trace's."""

    response: Response
    variance: float


@functools.lru_cache(maxsize=16)
def guesser_for(n_frames: int, frame_rate: float) -> "Guesser":
    """Return a shared guesser: making one takes as long as deconvolving a short trace."""
    return Guesser(n_frames, frame_rate)


class Guesser:
    """Guesses the parameters of traces of one length and frame rate."""

    def __init__(self, n_frames: int, frame_rate: float) -> None:
        wanted = max(_LONGEST_LAG_S * frame_rate, _LONGEST_LAG_FRAMES)
        self.longest_lag = int(max(min(wanted, n_frames / 8), 3))
        self._lags = np.unique(np.rint(np.geomspace(1, self.longest_lag, _N_LAGS)).astype(np.int64))

        # A grid of kernels, with their times in frames.
        longest = 2 * self.longest_lag
        shortest = max(min(tuning.FASTEST_DECAY_S * frame_rate, longest / 2), 1)
        self._decays = np.geomspace(shortest, longest, _N_DECAYS).repeat(len(_RISE_SHARES))
        self._rises = self._decays * np.tile(_RISE_SHARES, _N_DECAYS)
        d, r = pole(self._decays[:, None], 1), pole(self._rises[:, None], 1)
        near, far = (
            (d ** (k + 1) * (1 - r * r) - r ** (k + 1) * (1 - d * d)) / ((d - r) * (1 + d * r))
            for k in (self._lags, 2 * self._lags)
        )
        self._shapes = 6 - 8 * near + 2 * far  # the second differences' power at a variance of 1

        typical = max(tuning.TYPICAL_DECAY_TIME_S * frame_rate, _FEWEST_TYPICAL_FRAMES)
        self._log_decays = np.log(self._decays)
        self._log_prior = -(((self._log_decays - math.log(typical)) / tuning.DECAY_SPREAD) ** 2) / 2
        self._rise_log_prior = np.tile(_RISE_LOG_PRIOR, _N_DECAYS)

    def guess(self, trace: Observations, noise_width: int) -> Guess:
        """Fit noise, a random walk and an AR(2) process to the autocovariance.

        The autocovariance is seen through second differences at several lags. They ignore the
        baseline's level and slope, and white noise adds the same to each. The walk takes up drift
        and slow changes in the firing rate, which would otherwise lengthen the decay.
        """
        power = np.empty(len(self._lags))
        _second_difference_power(trace, self._lags, power)
        # At lags over which the noise is correlated, it would pass for a rise.
        least_lag = min(float(noise_width), self.longest_lag / 4)
        explained, variances = np.empty((2, len(self._shapes)))
        _regress(power, self._lags, least_lag, self._shapes, explained, variances)

        log_belief = tuning.AUTOCOVARIANCE_WEIGHT * len(trace.values) * explained + self._log_prior
        belief = np.exp(log_belief - log_belief.max())
        belief /= belief.sum()
        decay = math.exp(belief @ self._log_decays)
        rise = float(self._rises[(log_belief + self._rise_log_prior).argmax()])
        # A frame of apparent rise may be no more than the scatter of spikes in time.
        rise = min(max(rise - 1, rise / 2), decay / 3)
        return Guess(Response.from_frames(decay, rise), float(belief @ variances))

    def drift_of_lows(self, trace: Observations) -> float:
        """Return a variance for the baseline's steps that lets it follow the trace's lows.

        Only lasting movement counts: a burst raises one block's minimum, and the next falls back.
        """
        block = _LAGS_IN_A_BLOCK * self.longest_lag
        starts = np.arange(0, len(trace.values), block)
        steps = np.diff(np.minimum.reduceat(trace.values, starts))
        ends = np.minimum(starts[2:] + block, len(trace.values)) - 1
        products = np.sort((steps[1:] * steps[:-1])[trace.age[ends] >= ends - starts[:-2]])
        if not len(products):
            return 0.0
        slope_squared = max(float(products[int(_LASTING_RANK * len(products))]), 0.0) / block**2
        # Following a slope s to within the noise takes no more than s^(4/3).
        return min(slope_squared * block, slope_squared ** (2 / 3))


@lean_kernel
def _second_difference_power(trace: Observations, lags: np.ndarray, power: np.ndarray) -> None:
    """Average over the triples of frames that were all seen, and lie in one stretch."""
    for i in range(len(lags)):
        lag, squares, count = np.uintp(lags[i]), 0.0, 0.0  # unsigned indices are vectorised
        for t in range(lag + lag, np.uintp(len(trace.values))):
            counts = trace.weights[t] * trace.weights[t - lag] * trace.weights[t - lag - lag]
            counts *= trace.age[t] >= 2.0 * lags[i]
            difference = trace.values[t] - 2 * trace.values[t - lag] + trace.values[t - lag - lag]
            squares, count = squares + counts * difference * difference, count + counts
        power[i] = squares / max(count, 1.0)


@lean_kernel
def _regress(
    power: np.ndarray,
    lags: np.ndarray,
    least_lag: float,
    shapes: np.ndarray,
    explained: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Regress the power (p) on a constant, the walk (w) and each shape (s), with no negative slope.

    Write the weighted squares that each regression explains, and the slope of its shape.
    """
    for i in range(len(shapes)):
        n = s = w = p = ss = sw = sp = ww = wp = 0.0
        for j in range(len(lags)):
            is_usable = (power[j] > 1e-12) & (lags[j] >= least_lag)
            weight = is_usable / (power[j] * power[j] * lags[j] + _TINY)
            shape, walk = weight * shapes[i, j], weight * lags[j]
            n, s, w, p = n + weight, s + shape, w + walk, p + weight * power[j]
            ss, sw, sp = ss + shape * shapes[i, j], sw + shape * lags[j], sp + shape * power[j]
            ww, wp = ww + walk * lags[j], wp + walk * power[j]
        n += _TINY
        # Centre the sums. A little is left of the squares, or a single lag would divide by zero.
        ss, ww = ss * (1 + 1e-9) - s * s / n + _TINY, ww * (1 + 1e-9) - w * w / n + _TINY
        sw, sp, wp = sw - s * w / n, sp - s * p / n, wp - w * p / n
        drift = max(min((wp * ss - sw * sp) / (ww * ss - sw * sw), wp / ww), 0.0)
        variances[i] = max(sp - drift * sw, 0.0) / ss
        explained[i] = variances[i] * sp + drift * wp

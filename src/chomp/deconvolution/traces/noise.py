"""Measure the noise of a trace, which may be correlated from frame to frame.

The solver assumes white noise. Noise that was smoothed is no stronger, at any frequency, than white
noise of the same power at the lowest ones. So that white noise takes its place, and the tests hold.
"""

import math
from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.deconvolution import tuning
from chomp.deconvolution.traces.observations import Observations, load, splat, store
from chomp.lanes import total

_CLIP = 2.5  # standard deviations; larger steps are mostly spikes
_CLIPPED_VARIANCE = 0.9776  # of a standard normal variable
_CLIPPING_ROUNDS = 8
_LAGS = np.array([1, 2, 4, 8, 16])
_BLOCK_FRAMES, _FEWEST_BLOCKS = 24, 4
_QUIET_SHARE = 0.2
_SKEW_Z = 2.0
_QUIET_QUANTILES = 0.05, 0.26  # of a normal variable, one standard deviation apart
_LOW_SHARE = 0.02  # noise alone puts this share of frames two deviations under the median
_MOST_SQUARE = 16.0  # of a residual, in noise variances: larger ones are not noise


class Noise(NamedTuple):
    """A first estimate."""

    std: float
    """Of white noise with the same power at low frequencies."""
    width: int
    """About how many frames the noise is correlated over: 1 if it is white."""
    blur: float = 0.0
    """The most rise time, in frames, that a filter can have added while it coloured the noise."""


@lean_kernel
def step_noise(values: np.ndarray) -> float:
    """Return the standard deviation of white noise that would take these steps between frames."""
    variance, limit = 0.0, np.inf
    for _ in range(_CLIPPING_ROUNDS):
        squares = 0.0
        for t in range(len(values) - 1):
            square = (values[t + 1] - values[t]) ** 2
            squares += square if square < limit else limit
        variance = squares / (_CLIPPED_VARIANCE * (len(values) - 1))
        limit = _CLIP**2 * variance
    return math.sqrt(variance / 2)


def measure_noise(values: np.ndarray, step_std: float) -> Noise:
    """Measure the noise of the frames seen, given their `step_noise`.

    In the quietest blocks of a trace there is little but noise. Its second differences grow with
    their lag for as long as it is correlated, and then level off.
    """
    n_blocks = (len(values) - 2 * int(_LAGS[-1])) // _BLOCK_FRAMES
    if n_blocks < _FEWEST_BLOCKS:
        return Noise(step_std, 1)
    # A few blocks give a rough figure, which must then be clearer.
    first, second = _quiet_variances(values, _LAGS[:2], n_blocks)
    if second < first * (tuning.COLOURED_GROWTH + tuning.GROWTH_SCATTER / math.sqrt(n_blocks)):
        return Noise(step_std, 1)
    quiet = _quiet_variances(values, _LAGS, n_blocks)
    growth = quiet[1:] / quiet[:-1]
    is_level = growth[1:] < tuning.LEVEL_GROWTH
    level = 1 + int(is_level.argmax())
    if not is_level.any():
        # The signal hides that place, and adds more at long lags. Too wide is the safer mistake.
        level = 2 + int((growth / np.cbrt(_LAGS[1:]))[2:].argmin())
    width = int(_LAGS[level])
    std = math.sqrt(tuning.QUIET_BIAS * width * quiet[level])
    blur = tuning.FILTER_RISE * width if growth[0] > tuning.FILTERED_GROWTH else 0.0
    # Less than the steps show is no noise, but the curvature of the decays in a trace without any.
    return Noise(std, width, blur) if std > step_std else Noise(step_std, 1)


def is_never_quiet(values: np.ndarray, noise: Noise) -> bool:
    """Tell whether even the quietest blocks hold spikes, which would pass for correlated noise.

    Spikes leave a floor under the trace, which noise of that size would break. They also make the
    steps between frames skewed, which shows even where the trace seldom returns to its floor.
    """
    low, middle = np.quantile(values, [_LOW_SHARE, 0.5])
    frame_std = noise.std / math.sqrt(tuning.QUIET_BIAS * noise.width)
    if middle - low < tuning.FLOOR_DEPTH * frame_std:
        return True
    n_blocks = (len(values) - 1) // _BLOCK_FRAMES
    steps = np.diff(values[: n_blocks * _BLOCK_FRAMES + 1]).reshape(n_blocks, _BLOCK_FRAMES)
    steps -= steps.mean(axis=1, keepdims=True)
    cubes = steps * steps * steps
    if abs(cubes.sum()) < _SKEW_Z * np.linalg.norm(cubes):  # there are no spikes anywhere
        return False
    quiet = steps[(steps**2).sum(axis=1).argsort()[: n_blocks // 3 + 1]]
    skewness = np.mean(quiet**2 * quiet) / (np.mean(quiet**2) ** 1.5 + 1e-300)
    chance = tuning.SKEW_SCATTER * math.sqrt(noise.width / quiet.size)
    return bool(abs(skewness) > tuning.QUIET_SKEW + chance)


def noise_between_spikes(values: np.ndarray) -> float:
    """Return the white noise of a busy trace, whose steps are mostly spikes and their decays.

    Once the decay is taken out, spikes only add to a step, so the lowest steps show the noise.
    """
    centred = values - values.mean()
    lag_1, lag_2 = (centred[lag:] @ centred[:-lag] for lag in (1, 2))
    decay = min(max(lag_2 / (lag_1 or 1.0), 0.0), 1.0)
    low, high = np.quantile(centred[1:] - decay * centred[:-1], _QUIET_QUANTILES)
    return float(high - low) / math.hypot(1, decay)


def _quiet_variances(values: np.ndarray, lags: np.ndarray, n_blocks: int) -> np.ndarray:
    variances, rank = np.empty((len(lags), n_blocks)), int(_QUIET_SHARE * n_blocks)
    _block_variances(values, lags, variances)
    variances.partition(rank)
    return variances[:, rank] + 1e-300


@lean_kernel
def _block_variances(values: np.ndarray, lags: np.ndarray, variances: np.ndarray) -> None:
    """Write the variance of white noise with each block's second differences, at each lag."""
    for i in range(len(lags)):
        before, middle, after = values, values[lags[i] :], values[2 * lags[i] :]
        for block in range(variances.shape[1]):
            squares = 0.0
            for frame in range(_BLOCK_FRAMES):
                t = np.uintp(block * _BLOCK_FRAMES + frame)  # unsigned indices are vectorised
                squares += (before[t] - 2 * middle[t] + after[t]) ** 2
            variances[i, block] = squares / (6 * _BLOCK_FRAMES)


@subroutine
def weigh_frames(
    observed: Observations, calcium: np.ndarray, baseline: np.ndarray, noise_variance: float
) -> None:
    """Lower the weights where calcium is high, as far as the residuals show that noise grows there.

    Shot noise makes the variance (v) a line in the calcium (c). It is read from the residuals'
    steps between frames, which a slow misfit hardly moves. The mean variance stays as it was.
    """
    count = sum_c = sum_cc = sum_v = sum_cv = last = was_seen = splat(0.0)
    for t in range(len(calcium)):
        seen, residual = load(observed.weights, t), load(observed.values, t) - load(baseline, t)
        residual = residual - load(calcium, t)
        both = seen * was_seen
        v = both * min((residual - last) * (residual - last) / 2, _MOST_SQUARE * noise_variance)
        c = both * max(load(calcium, t), 0)
        count, sum_c, sum_cc = count + both, sum_c + c, sum_cc + c * c
        sum_v, sum_cv, last, was_seen = sum_v + v, sum_cv + c * v, residual, seen
    n = total(count) + 1e-9
    mean_c, mean_v = total(sum_c) / n + 1e-9, total(sum_v) / n + 1e-9
    spread = total(sum_cc) / n - mean_c * mean_c + 1  # the 1 damps a flat trace
    slope = (total(sum_cv) / n - mean_c * mean_v) / (spread * mean_v)
    slope = min(max(slope, 0.0), (1 - tuning.LEAST_RESTING_NOISE) / mean_c)
    for t in range(len(calcium)):
        variance = 1 + slope * (max(load(calcium, t), 0) - mean_c)
        store(observed.weights, t, load(observed.weights, t) / variance)

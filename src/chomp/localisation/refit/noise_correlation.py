"""Estimate how the noise of nearby pixels is correlated, taking it to be alike over the field."""

import math
from functools import lru_cache

import numpy as np

from chomp.localisation.covariance import LocalMoments, lag_shape, window_shape
from chomp.localisation.levels import QUIET_SHARE, densest_value
from chomp.localisation.patches import PatchOperator, box_offsets

INDEPENDENT = np.zeros((0, 0))
_FEWEST_FRAMES = 8
_FEWEST_PAIRS = 16
_MOST_PAIRS = 1021  # a prime, so that the pairs do not fall in step with the rows
_SIGNIFICANT_Z = 5.0
_USUAL_Z = 5.0
_PLAIN_CORRELATION = 0.15  # on average over calm pixels, which faint sources cannot reach
_LEAST_VARIANCE = 0.4
_NEGLIGIBLE = 0.5  # in standard errors of one pair's correlation


def noise_correlation(
    moments: LocalMoments, operator: PatchOperator, quiet: np.ndarray | None = None
) -> np.ndarray:
    """Return the correlations between a window's pixels, or `INDEPENDENT` if there is no sign.

    ``quiet`` marks the pixels known to be free of sources. Without it, the correlation that
    most pairs of pixels agree on is taken for the noise's.

    Smooth noise all but vanishes in some directions, where the fringe of a strong source would
    outscore the source itself. So the diagonal may exceed 1, by white noise that the scores
    take as added to the frames.
    """
    if moments.n_samples < _FEWEST_FRAMES or not moments.variance.any():
        return INDEPENDENT
    spread = (moments.n_samples - 3) ** -0.5
    box, live = lag_shape(operator.patch_shape), moments.variance > 0
    # Pixels that vary no more than most hold no strong source, whatever was chosen.
    lower_quartile = np.sort(moments.variance[live])[int(QUIET_SHARE * live.sum())]
    calm = live & (moments.variance <= lower_quartile * (1 + _USUAL_Z * spread))
    quiet = live if quiet is None else live & quiet

    def sample(lag: int, usable: np.ndarray) -> np.ndarray:
        first, second = _pairs(operator.field_shape, box, lag)
        kept = usable[first] & usable[second]
        first, second = first[kept], second[kept]
        scale = np.sqrt(moments.variance[first]) * np.sqrt(moments.variance[second])
        # Fisher's transform gives every correlation the same standard error.
        return np.arctanh(np.clip(moments.covariance[first, lag] / scale, -0.999999, 0.999999))

    def commonest(lag: int) -> float:
        values = sample(lag, quiet)
        values = values if len(values) >= _FEWEST_PAIRS else sample(lag, live)
        return math.tanh(densest_value(values, spread)) if len(values) else 0.0

    def average(lag: int) -> float:
        values = sample(lag, calm)
        return float(np.tanh(values).mean()) if len(values) >= _FEWEST_PAIRS else 0.0

    # Pairs need not agree: in an enlarged image, some are copies and the others independent.
    next_pixels = [math.prod(box[axis + 1 :]) for axis, side in enumerate(box) if side > 1]
    least = max(_PLAIN_CORRELATION, _SIGNIFICANT_Z * spread / math.sqrt(calm.sum()))
    averages = {lag: value for lag in next_pixels if (value := average(lag)) > least}
    agreed = (_agree_on_a_correlation(sample(lag, quiet), spread) for lag in next_pixels)
    if not averages and not any(agreed):
        return INDEPENDENT
    disagree = any(abs(value - commonest(lag)) > least / 3 for lag, value in averages.items())
    estimate = average if disagree else commonest
    lag_of = box_offsets(window_shape(operator.patch_shape), box)
    by_lag = np.array([1.0, *map(estimate, range(1, lag_of[-1] + 1))])
    matrix = by_lag[np.abs(lag_of[:, None] - lag_of)]
    white = max(_LEAST_VARIANCE - np.linalg.eigvalsh(matrix)[0], 0.0)
    return matrix + white * np.eye(len(matrix))


def _agree_on_a_correlation(values: np.ndarray, spread: float) -> bool:
    if len(values) < _FEWEST_PAIRS:
        return False
    centre = densest_value(values, spread) / spread
    n_near, n_null = (int(np.sum(np.abs(values / spread - at) < 2)) for at in (centre, 0))
    is_cluster = n_near > max(QUIET_SHARE * len(values), n_null)
    return is_cluster and abs(centre) > max(_NEGLIGIBLE, _SIGNIFICANT_Z / math.sqrt(n_near))


@lru_cache(maxsize=512)
def _pairs(
    field_shape: tuple[int, ...], box: tuple[int, ...], lag: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of flat pixels, spread over the field, that lie this lag apart."""
    step = np.array(np.unravel_index(math.prod(box) // 2 + lag, box)) - np.array(box) // 2
    room = np.maximum(np.array(field_shape) - np.abs(step), 0)
    n_pairs = int(room.prod())
    if not n_pairs:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    chosen = np.linspace(0, n_pairs - 1, min(n_pairs, _MOST_PAIRS)).astype(np.int64)
    first = np.array(np.unravel_index(chosen, room)) + np.maximum(-step, 0)[:, None]
    return tuple(np.ravel_multi_index(at, field_shape) for at in (first, first + step[:, None]))

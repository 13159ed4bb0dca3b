"""Estimate the background and the noise from the pixels that no source touches."""

import numpy as np

from chomp.compiled import lean_kernel

QUIET_SHARE = 0.25  # the least share of pixels assumed free of sources
MAD_TO_STD = 1.4826


def densest_value(values: np.ndarray, spread: float) -> float:
    """Return the centre of the densest cluster of values, given its standard deviation.

    Sources can cover most of a field and push all one way, which would move a median.
    """
    return _densest(np.sort(values), float(spread))


@lean_kernel
def _densest(ordered: np.ndarray, spread: float) -> float:
    n, first = int(len(ordered) * QUIET_SHARE), 0
    for i in range(len(ordered) - n):
        if ordered[i + n] - ordered[i] < ordered[first + n] - ordered[first]:
            first = i
    centre = ordered[first + n // 2]
    for _ in range(3):
        total, count = 0.0, 0
        for i in range(len(ordered)):
            if abs(ordered[i] - centre) <= 2 * spread:
                total, count = total + (ordered[i] - centre), count + 1
        centre += total / max(count, 1)
    return centre


def noise_level(mean: np.ndarray, variance: np.ndarray, n_frames: int) -> float:
    """Estimate one noise standard deviation from the pixels' means and variances."""
    live = variance[variance > 0]
    if not live.size:  # a single image has only its own roughness to go by
        deviations = np.abs(mean - np.median(mean))
        return float(MAD_TO_STD * np.median(deviations) or deviations.mean() or 1.0)
    # The cube root of a sample variance is close to Gaussian (Wilson & Hilferty 1931).
    relative_variance = 2 / (9 * (n_frames - 1))
    roots = np.cbrt(live)
    spread = densest_value(roots, 0.0) * np.sqrt(relative_variance)
    return float((densest_value(roots, spread) / (1 - relative_variance)) ** 1.5)

"""Estimate the background and the noise from the pixels that no source touches."""

import numpy as np

_QUIET_SHARE = 0.25  # the least share of pixels assumed free of sources
_MAD_TO_STD = 1.4826


def densest_value(values: np.ndarray, spread: float) -> float:
    """Return the centre of the densest cluster of values, given its standard deviation.

    Sources can cover most of a field and push all one way, which would move a median.
    """
    ordered = np.sort(values)
    n = int(len(ordered) * _QUIET_SHARE)
    first = (ordered[n:] - ordered[: len(ordered) - n]).argmin()
    centre = ordered[first + n // 2]
    for _ in range(3):
        low = ordered.searchsorted(centre - 2 * spread, "left")
        high = ordered.searchsorted(centre + 2 * spread, "right")
        centre += (ordered[low:high] - centre).sum() / max(high - low, 1)
    return float(centre)


def noise_level(mean: np.ndarray, variance: np.ndarray, n_frames: int) -> float:
    """Estimate one noise standard deviation from the pixels' means and variances."""
    live = variance[variance > 0]
    if not live.size:  # a single image has only its own roughness to go by
        deviations = np.abs(mean - np.median(mean))
        return float(_MAD_TO_STD * np.median(deviations) or deviations.mean() or 1.0)
    # The cube root of a sample variance is close to Gaussian (Wilson & Hilferty 1931).
    relative_variance = 2 / (9 * (n_frames - 1))
    roots = np.cbrt(live)
    spread = densest_value(roots, 0.0) * np.sqrt(relative_variance)
    return float((densest_value(roots, spread) / (1 - relative_variance)) ** 1.5)


def background_level(mean: np.ndarray, variance: np.ndarray, n_frames: int) -> float:
    """Estimate the constant that every pixel of every frame sits on."""
    return densest_value(mean.ravel(), noise_level(mean, variance, n_frames) / np.sqrt(n_frames))

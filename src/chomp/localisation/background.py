"""Tell what in the pixels' means and variances is the field's own, and no source's."""

import math
from typing import NamedTuple

import numpy as np

from chomp.localisation import _sum_kernels as kernels
from chomp.localisation import tuning
from chomp.localisation.levels import MAD_TO_STD, densest_value, noise_level
from chomp.localisation.patches import PatchOperator, centred_offsets
from chomp.localisation.sums import Scan


class Background(NamedTuple):
    """What the sources sit on, by flattened pixel.

    Attributes
    ----------
    level
        The same everywhere, unless ``is_uneven``.
    trust
        From 0 to 1: the factor that brings the level's own errors down to the noise.
    texture_trust
        A further such factor, if hardly any pixel is at the level. Refit judges that for itself.
    noise_std
        The noise of most pixels.
    """

    level: np.ndarray
    is_uneven: bool
    trust: float
    texture_trust: float
    noise_std: float

    def flatten(self, mean: np.ndarray) -> np.ndarray:
        """Return as much of the pixels' means as is evidence of sources."""
        return self.trust * (mean - self.level)


def constant_background(seen: Scan) -> Background:
    """Take the densest cluster of the pixels' means for the level."""
    noise_std = noise_level(seen.mean, seen.variance, seen.n_frames)
    level = densest_value(seen.mean, noise_std / math.sqrt(seen.n_frames))
    return Background(np.full(len(seen.mean), level), False, 1.0, 1.0, noise_std)


def estimate_background(seen: Scan, operator: PatchOperator) -> Background:
    """Take the `constant_background`, or a running median if broad parts lie off it."""
    level, _, _, _, noise_std = constant_background(seen)
    error = noise_std / math.sqrt(seen.n_frames)
    z = (seen.mean - level) / error
    stretch = tuning.BLOCK_PATCHES ** (1 / len(operator.patch_shape))
    block = [round(stretch * side) for side in operator.patch_shape]
    if _has_a_one_sided_block(z.reshape(operator.field_shape), block):
        level, doubt = _running_level(seen.mean.reshape(operator.field_shape), block)
        trust = min(error / (doubt * math.sqrt(len(operator.taps)) or error), 1.0)
        return Background(level, True, trust, 1.0, noise_std)
    is_textured = np.count_nonzero(np.abs(z) < 2) < tuning.FEWEST_FLAT_PIXELS * len(z)
    texture_trust = (np.mean(z**2) * len(operator.taps)) ** -0.5 if is_textured else 1.0
    return Background(level, False, 1.0, float(texture_trust), noise_std)


def _has_a_one_sided_block(z: np.ndarray, block: list[int]) -> bool:
    sums = np.trunc(z).clip(-1, 1)
    for side in block:  # each turn sums along the first axis, and moves it to the end
        running = sums.cumsum(axis=0)
        sums = running[side - 1 :].copy() if side <= len(running) else running[-1:]
        sums[1:] -= running[:-side]
        sums = sums.transpose(*range(1, z.ndim), 0)
    n_pixels = math.prod(map(min, block, z.shape))
    is_broad = 2 * n_pixels > math.prod(block)
    return is_broad and bool(np.abs(sums).max() > tuning.ONE_SIDED_SHARE * n_pixels)


def _running_level(mean: np.ndarray, block: list[int]) -> tuple[np.ndarray, float]:
    """Return a median along each axis in turn, and how far it may be from the background."""
    from scipy.ndimage import median_filter  # slow to import, and a flat field does not need it

    level = mean
    for axis, side in enumerate(block):
        level = median_filter(level, 2 * side + 1, mode="nearest", axes=(axis,))
    # A source on a slope moves the median by the rise across it.
    rise = max(
        np.abs(np.diff(level, axis=axis)).max(initial=0) * side / 4
        for axis, side in enumerate(block)
    )
    return level.ravel(), math.hypot(rise, MAD_TO_STD * np.median(np.abs(mean - level)))


def outlying_pixels(seen: Scan, background: Background, operator: PatchOperator) -> np.ndarray:
    """Return the pixels that are stuck, or that stand out alone as no source could."""
    leverage = np.sum(operator.atoms**2, axis=0).max()
    margin = tuning.HOT_MARGINS[0 if operator.is_smooth else 1]
    ratio = max(margin * leverage / max(1 - leverage, 1e-12), tuning.LEAST_HOT_RATIO)
    # A rough source's highest pixel can be anywhere in its patch.
    box = operator.patch_shape if operator.is_smooth else operator.overlap_shape
    steps = centred_offsets(box, operator.field_shape)

    noise_variance = background.noise_std**2
    squares = (seen.mean - background.level) ** 2
    typical = MAD_TO_STD**2 * np.partition(squares, len(squares) // 2)[len(squares) // 2]
    squares /= max(noise_variance / seen.n_frames, typical)
    stuck = seen.variance == 0
    marked = stuck if 2 * np.count_nonzero(stuck) < len(stuck) else np.zeros_like(stuck)
    # A pixel counts as alone only if the rest of a source that bright would show above the noise.
    kernels.mark_lone_peaks(squares, steps, max(tuning.HOT_MEAN_Z**2, ratio), ratio, marked)
    least = tuning.HOT_VARIANCE + tuning.HOT_MEAN_Z**2 / seen.n_frames
    least = max(least, ratio * math.sqrt(2 * len(steps) / seen.n_frames))
    kernels.mark_lone_peaks(seen.variance / noise_variance - 1, steps, least, ratio, marked)
    return np.flatnonzero(marked)

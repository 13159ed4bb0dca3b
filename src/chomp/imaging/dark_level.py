"""Estimate what a pixel reads with no light.

Shot noise makes a pixel's variance grow in proportion to its light, so the line through variance
and mean reaches zero at the detector's offset. Adding a constant to a movie moves it by as much.
"""

import warnings

import numpy as np
from scipy import ndimage

from chomp.imaging.frames import MendedMovie, shrink
from chomp.imaging.motion import Registration

_BLOCK = 4  # pixels along each side of the patches whose means and variances are compared
_MAX_SIDE = 256  # of a larger field, evenly spaced strips of this many rows in all are enough
_N_LEVELS, _BRIGHTEST = 16, 0.9  # brighter patches may be saturated, or in mid-transient
_MAX_REACH = 20.0  # how far the line is followed, in multiples of the range that it was fitted on
_MIN_SLOPE = 5.0  # in standard errors
_DARKEST_PERCENTILE = 0.1


def estimate_dark_level(mended: MendedMovie, motion: Registration) -> float:
    """Return the dark level. If the noise does not tell it, warn and take the darkest pixels'."""
    # A step in gain changes the line's slope, so only one side of it is used.
    usable = np.zeros(len(motion.shifts), bool)
    usable[max(motion.stretches(), key=len)] = True
    n_rows = len(mended.dead)
    rows = np.arange(n_rows) // _BLOCK % -(-n_rows // _MAX_SIDE) == 0
    runs = [run[usable[span]][:, rows] for span, run in mended.sample() if usable[span].sum() > 1]
    runs = runs or [run[:, rows] for _, run in mended.sample()]
    darkest = float(np.nanpercentile([run[0] for run in runs], _DARKEST_PERCENTILE))

    blank = ndimage.minimum_filter(mended.dead, 3)[rows]
    means, variances = np.concatenate([_patches(run - darkest, blank) for run in runs], axis=1)
    if (zero := _where_noise_vanishes(means, variances)) is not None:
        return darkest + zero
    warnings.warn(
        "The noise does not grow with the light, so the dark level was taken from the darkest "
        f"pixels, as {darkest:.4g}. The scale of ΔF/F rests on it: give `dark_level` if you "
        "know it.",
        stacklevel=4,
    )
    return darkest


def _patches(run: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """Return the mean and the noise's variance of each patch of a run of frames."""
    n_frames, n_rows, n_columns = np.array(run.shape) // (2, _BLOCK, _BLOCK) * (2, _BLOCK, _BLOCK)
    run = run[:n_frames, :n_rows, :n_columns]
    if not run.size:
        return np.empty((2, 0))
    # Differences between frames, rows and columns cancel the scene, and nearly all its changes.
    changes = run[1::2] - run[0::2]
    changes = changes[:, 1::2] - changes[:, 0::2]
    squares = np.mean((changes[:, :, 1::2] - changes[:, :, 0::2]) ** 2, axis=0)
    patches = np.stack([shrink(run.mean(axis=0), _BLOCK), shrink(squares, _BLOCK // 2)])
    live = shrink(blank[:n_rows, :n_columns].astype(np.float32), _BLOCK) == 0
    return patches[:, live & np.isfinite(patches).all(axis=0)]


def _where_noise_vanishes(means: np.ndarray, variances: np.ndarray) -> float | None:
    """Fit a line to groups of patches of like brightness. Return its zero, if it has a slope."""
    order = np.argsort(means)[: int(_BRIGHTEST * len(means))]
    if len(order) < _N_LEVELS:
        return None
    groups = np.array_split(order, _N_LEVELS)
    levels, noise = (
        np.array([each[g].mean(dtype=float) for g in groups]) for each in (means, variances)
    )
    if not np.ptp(levels) or not noise.any():
        return None
    weights = 1 / np.maximum(noise, noise.mean() / _N_LEVELS)  # a variance's error grows with it
    (slope, intercept), covariance = np.polyfit(levels, noise, 1, w=weights, cov=True)
    if not slope > _MIN_SLOPE * np.sqrt(covariance[0, 0]):
        return None
    zero = min(-intercept / slope, levels[0])
    return float(zero) if levels[0] - zero < _MAX_REACH * np.ptp(levels) else None

"""Turn a fit of events into bounds on the noise-free trace."""

import math

import numpy as np

from chomp.compiled import subroutine
from chomp.deconvolution.lanes import LANES, load, splat, store
from chomp.deconvolution.planes import (
    FIT,
    FIT_VARIANCE,
    INFORMATION,
    LOWER,
    MEAN,
    SEEN,
    UPPER,
    VARIANCE,
)


@subroutine
def gaussian_bounds(
    planes: np.ndarray, width: float, power: float, decay: float, most: float
) -> None:
    """Write LOWER and UPPER at ``width`` standard deviations, given the events' times.

    While frames are missing, unseen events bring the variance towards the calcium's ``power``. A
    lane that has seen nothing knows no baseline, so the fit's own variance is held to ``most``.
    """
    unseen = splat(0.0)
    for t in range(planes.shape[1]):
        unseen = (power + decay**2 * (unseen - power)) * (1 - load(planes, (SEEN, t)))
        margin = width * math.sqrt(min(load(planes, (FIT_VARIANCE, t)), most) + unseen)
        store(planes, (LOWER, t), load(planes, (FIT, t)) - margin)
        store(planes, (UPPER, t), load(planes, (FIT, t)) + margin)


@subroutine
def unfold(planes: np.ndarray, shares: np.ndarray, bounds: np.ndarray, events: np.ndarray) -> int:
    """Join the lanes' bounds, list their events as frame, amplitude and information, and count."""
    count = 0
    for lane in range(LANES):
        for frame in range(shares[0, lane], shares[1, lane]):
            t = frame + shares[2, lane]
            bounds[0, frame], bounds[1, frame] = planes[LOWER, t, lane], planes[UPPER, t, lane]
            if planes[VARIANCE, t, lane] > 1:
                events[count, 0], events[count, 1] = frame, planes[MEAN, t, lane]
                events[count, 2] = planes[INFORMATION, t, lane]
                count += 1
    return count

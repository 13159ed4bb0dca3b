"""Images that sum up where a binned movie changes."""

import numpy as np
from scipy import ndimage

from chomp.imaging.background import Background

_BROADEST_CELL = 16  # in pixels: `peak_image` takes anything much broader for background
_SMOOTHING = 0.7  # in pixels
_MAX_SAMPLES = 2**24  # of a longer movie, `peak_image` skips bins


def correlation_image(bins: np.ndarray) -> np.ndarray:
    """Return each pixel's mean correlation with the four beside it. The bins' mean is zero."""
    norms = np.sqrt(np.einsum("trc,trc->rc", bins, bins))
    norms[norms == 0] = np.inf
    total, count = np.zeros((2, *norms.shape), np.float32)
    for one, other in (np.s_[1:, :], np.s_[:-1, :]), (np.s_[:, 1:], np.s_[:, :-1]):
        products = np.einsum("trc,trc->rc", bins[:, *one], bins[:, *other])
        for side in one, other:
            total[side] += products / norms[one] / norms[other]
            count[side] += 1
    return total / np.maximum(count, 1)


def peak_image(bins: np.ndarray) -> np.ndarray:
    """Return an image in which the cells that fire are bright, made without knowing their size."""
    background = Background(bins.shape[1:], _BROADEST_CELL)
    peaks = np.zeros(bins.shape[1:], np.float32)
    for image in bins[:: -(-bins.size // _MAX_SAMPLES)]:
        change = ndimage.gaussian_filter(image - background.fit(image), _SMOOTHING, radius=1)
        np.maximum(peaks, change, out=peaks)
    return peaks

"""Keep of a measured movement only what is more than the noise of measuring it."""

import numpy as np
from scipy import fft, ndimage

_MIN_POWER = 2.0  # a frequency is kept in part once it holds this many times the noise's power
_FREQUENCY_BANDS, _MIN_BAND = 16, 24  # powers are averaged over a share of the frequencies
_JOLT = 4.5  # in standard deviations: noise seldom gets so far


def steadied(course: np.ndarray, noise: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """Wiener-filter a movement about 0, but keep its jolts. Noise alone gives zeros.

    ``noise`` is a course of the same length, drawn like the errors of ``course``. A jolt must
    stand out from that, and from its own frame's ``doubts``, which are in the same units.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = _power(course) / _power(noise)
    kept = np.where(ratio > _MIN_POWER, 1 - 1 / np.fmax(ratio, 1), 0)
    smooth = fft.idct(kept * fft.dct(course, norm="ortho"), norm="ortho")
    least_jolt = _JOLT * np.maximum(noise.std(), np.abs(doubts))
    return np.where(np.abs(course - smooth) > least_jolt, course, smooth)


def _power(course: np.ndarray) -> np.ndarray:
    """Return the smoothed power at each frequency. That of white noise is its variance."""
    width = max(_MIN_BAND, len(course) // _FREQUENCY_BANDS)
    return ndimage.uniform_filter1d(fft.dct(course, norm="ortho") ** 2, width)

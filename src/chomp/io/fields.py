"""Tell whether the parts of a recording show the same field of view."""

import numpy as np

from chomp.chunks import Frames

MIN_FRAMES = 8

_RUN_FRAMES = 8
_FINE_PIXELS, _BROAD_PIXELS = 1.0, 5.0
_MAX_SHIFT_SHARE = 0.15
_MIN_LIKENESS = 0.3


def fingerprint(frames: Frames, start: int, stop: int) -> np.ndarray:
    """Return the spectra of the detail in the first and second half of a stretch of frames."""
    length = min(_RUN_FRAMES, (stop - start) // 4)
    firsts = np.linspace(start, stop - length, 4).astype(int)
    runs = [frames[first : first + length].mean(axis=0, dtype=np.float32) for first in firsts]
    halves = np.nan_to_num([runs[0] + runs[1], runs[2] + runs[3]], posinf=0, neginf=0)
    return np.array([_detail_spectrum(half) for half in halves])


def show_different_fields(one: np.ndarray, other: np.ndarray) -> bool:
    """Say whether two fingerprints are far less like each other than each is like itself.

    Stretches too noisy to resemble even themselves are given the benefit of the doubt.
    """
    within = min(_likeness(*one), _likeness(*other))
    if within < _MIN_LIKENESS:
        return False
    return max(_likeness(one[1], other[0]), _likeness(one[0], other[1])) < within / 2


def _detail_spectrum(image: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    # Uneven lighting, blank borders and hot pixels belong to the microscope, not the field.
    rows, columns = (slice(size // 10, size - size // 10) for size in image.shape)
    image = image[rows, columns]
    detail = ndimage.gaussian_filter(image, _FINE_PIXELS)
    detail -= ndimage.gaussian_filter(image, _BROAD_PIXELS)
    limit = np.percentile(np.abs(detail), 90)
    detail = np.clip(detail, -limit, limit)
    detail -= detail.mean()
    return np.fft.fft2(detail / (np.linalg.norm(detail) or 1))


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    """Return the highest correlation of two images over the shifts that motion explains."""
    correlation = np.fft.ifft2(one * other.conj()).real
    near = [np.abs(np.fft.fftfreq(size)) <= _MAX_SHIFT_SHARE for size in correlation.shape]
    return float(correlation[np.ix_(*near)].max())

"""Tell whether the parts of a recording show the same field of view."""

from collections.abc import Sequence

import numpy as np

from chomp.chunks import Frames
from chomp.io.stack import Run

MIN_FRAMES = 8
MOST_PLANES = 100  # more images than this, where nothing says what they are, are frames

_RUN_FRAMES = 8
_FINE_PIXELS, _BROAD_PIXELS = 1.0, 5.0
_MAX_SHIFT_SHARE = 0.15
_MIN_LIKENESS = 0.3


def fingerprint(frames: Frames, start: int, stop: int) -> np.ndarray:
    """Return the spectra of the detail in the first and second half of a stretch of frames."""
    length = min(_RUN_FRAMES, (stop - start) // 4)
    firsts = np.linspace(start, stop - length, 4).astype(int)
    runs = [frames[first : first + length].mean(axis=0, dtype=np.float32) for first in firsts]
    return np.array([_detail_spectrum(runs[0] + runs[1]), _detail_spectrum(runs[2] + runs[3])])


def show_different_fields(one: np.ndarray, other: np.ndarray) -> bool:
    """Say whether two fingerprints are far less like each other than each is like itself.

    Stretches too noisy to resemble even themselves are given the benefit of the doubt.
    """
    within = min(_likeness(*one), _likeness(*other))
    if within < _MIN_LIKENESS:
        return False
    return max(_likeness(one[1], other[0]), _likeness(one[0], other[1])) < within / 2


def show_different_planes(top: Sequence[Run], bottom: Sequence[Run]) -> bool:
    """Say whether the first and last images of what may be volumes are different pictures."""

    def spectra(images: Sequence[Run]) -> np.ndarray:
        sample = np.concatenate([image.read(0, 1) for image in images[: 4 * _RUN_FRAMES]])
        halves = np.array_split(sample.astype(np.float32), 2)
        return np.array([_detail_spectrum(half.mean(axis=0)) for half in halves])

    return len(top) > 1 and show_different_fields(spectra(top), spectra(bottom))


def _detail_spectrum(image: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    # Uneven lighting, blank borders and hot pixels belong to the microscope, not the field.
    rows, columns = (slice(size // 10, size - size // 10) for size in image.shape)
    image = np.nan_to_num(image[rows, columns], posinf=0, neginf=0)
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

"""Measure the offset between the odd and even rows of a bidirectional scan."""

from collections.abc import Iterable

import numpy as np
from scipy import fft

_MAX_OFFSET = 16  # pixels, and at most an eighth of a row
_BAND = 0.8, 6.0  # the detail along a row that is matched, as Gaussian widths in pixels
_N_STRIPS = 8
_MIN_EVIDENCE = 5.0  # in standard errors, over the strips of all the pictures


def find_scan_offset(pictures: Iterable[np.ndarray]) -> int:
    """Return how many pixels the odd rows lie to the right, or 0 if no offset clearly beats that.

    Each odd row is matched with both its neighbours, so that slanting structures cancel.
    """
    strips = [strip for picture in pictures for strip in _matches(picture)]
    if len(strips) < 2:
        return 0
    matches, reach = np.array(strips), len(strips[0]) // 2
    matches /= np.abs(matches).max(axis=1, keepdims=True) + np.finfo(np.float32).tiny
    best = int(matches.sum(axis=0).argmax())
    gains = matches[:, best] - matches[:, reach]
    return best - reach if gains.mean() > _MIN_EVIDENCE * gains.std() / len(gains) ** 0.5 else 0


def _matches(picture: np.ndarray) -> list[np.ndarray]:
    """Return, for each strip of rows, the match at each offset from the least to the greatest."""
    n_columns = picture.shape[1]
    reach = min(_MAX_OFFSET, n_columns // 8)
    # Slopes are matched, since the two ends of a row then make no edge that matches at 0.
    length = fft.next_fast_len(n_columns + reach, real=True)
    spectra = fft.rfft(np.nan_to_num(np.diff(picture, axis=1)), length)
    products = spectra[1:-1:2] * (spectra[:-2:2] + spectra[2::2]).conj()
    angles = 2 * np.pi * fft.rfftfreq(length)[1:]
    fine, broad = (np.exp(-((angles * width) ** 2) / 2) for width in _BAND)
    weights = np.append(0, ((fine - broad) / angles) ** 2)
    strips = [strip.sum(axis=0) for strip in np.array_split(products, _N_STRIPS) if len(strip)]
    lags = np.arange(-reach, reach + 1)
    return [fft.irfft(strip * weights, length)[lags] for strip in strips]

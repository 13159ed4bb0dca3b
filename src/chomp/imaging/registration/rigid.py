"""Measure rigid shifts by matched filtering.

The left and right halves of the field are also matched each by itself. Motion moves both alike,
while noise and the cells' activity do not, so their difference says how far a shift can be trusted.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from chomp.compiled import map_threads
from chomp.imaging.alignment import align, mean_of
from chomp.imaging.frames import shrink
from chomp.imaging.missing import filled
from chomp.imaging.registration.steadying import steadied

# Lengths are in the pixels of the working frames. The thresholds were chosen on simulated movies,
# dim, sparse and dark at rest, and on the four real ones of docs/data.md.
_FINE, _BROAD = 0.7, 4.0  # the band that is matched, as Gaussian widths
_REFERENCE_ROUNDS, _BATCH_FRAMES = 3, 16
_MIN_PEAK = 5.0  # in standard deviations of the match to noise
_MARGIN = 4  # either side of the line between the halves, so that no cell lies in both
_MAX_GAP = 3.0  # between the shifts of the halves
_MIN_CLEAR = 0.5  # the share of frames that must match for any to be moved
_MIN_CONFIRMED = 0.7  # the share whose halves must agree for the other frames to be trusted too
_SURE_SHARE, _USUAL_FRAMES = 0.5, 301  # of the median peak over so many frames
_MIN_LASTING = 0.25  # the share of a frame's detail that lasts, in a movie with a steady picture
_MIN_SHIFT_WITHOUT_PICTURE = 5.0  # the typical shift, as a multiple of the typical error
_N_PAIRS = 16  # of consecutive frames, from which the lasting share is judged
_TINY = np.finfo(np.float32).tiny


class Matches(NamedTuple):
    """How frames match a reference. Each array has a row for each frame."""

    shifts: np.ndarray
    gaps: np.ndarray
    """The difference between the shifts of the two halves."""
    balance: np.ndarray
    """The factor, at most 1/2, that turns a gap into a sample of the shift's error."""
    peaks: np.ndarray
    """In standard deviations of the match to noise."""
    correlations: np.ndarray

    @property
    def confirmed(self) -> np.ndarray:
        """False where the peak could be chance, be it noise or one lit cell that fits another."""
        return (self.peaks > _MIN_PEAK) & (np.hypot(*self.gaps.T) < _MAX_GAP)


@dataclass(frozen=True)
class Matcher:
    """Cross-correlates frames with a band-passed reference."""

    spectra: np.ndarray
    """Of the template's left and right halves."""
    padded_shape: tuple[int, ...]
    reach: int
    noise_std: float
    is_steady: bool = True
    """False if the frames show mostly passing activity, as when cells are dark at rest."""

    @classmethod
    def of_sample(cls, sample: np.ndarray, reach: int) -> "Matcher":
        """Start from the frames that are most alike, then align the whole sample to their mean."""
        noise_std, reference = _noise_std(sample), _most_alike(sample).mean(axis=0)
        for _ in range(_REFERENCE_ROUNDS):
            batches = np.array_split(sample, -(-len(sample) // _BATCH_FRAMES))
            matched = map_threads(cls.of(reference, noise_std, reach).match, batches)
            matches = Matches(*map(np.concatenate, zip(*matched, strict=True)))
            clear, shifts = matches.confirmed, np.zeros_like(matches.shifts)
            if clear.any():
                shifts[clear] = matches.shifts[clear] - np.median(matches.shifts[clear], axis=0)
            aligned = align(sample, shifts)
            reference = mean_of(aligned, reference)
        is_steady = has_steady_picture(filled(aligned, reference))
        return replace(cls.of(reference, noise_std, reach), is_steady=is_steady)

    @classmethod
    def of(cls, reference: np.ndarray, noise_std: float, reach: int) -> "Matcher":
        """Look for shifts of up to ``reach`` from a reference."""
        detail = _band_pass(reference - reference.mean())
        # Even out the contrast, so that no bright cell or fixed edge decides alone.
        energy = ndimage.gaussian_filter(detail**2, 2 * _BROAD)
        evened = energy + np.median(energy) + _TINY
        taper = np.outer(*(_taper(size, reach) for size in reference.shape))
        detail *= taper / np.sqrt(evened)
        # The halves hold equal shares of the tissue. The high power discounts an empty area.
        shares = np.cumsum((taper * (energy / evened) ** 4).sum(axis=0))
        beyond = np.arange(len(shares)) - np.searchsorted(shares, shares[-1] / 2)
        sides = np.clip(np.outer([-1, 1], beyond) / _MARGIN - 1 / 2, 0, 1).astype(np.float32)
        halves = _band_pass(detail * sides[:, None])
        halves -= halves.mean(axis=(1, 2), keepdims=True)
        halves /= np.linalg.norm(halves.sum(axis=0)) or 1
        padded_shape = tuple(fft.next_fast_len(size, real=True) for size in reference.shape)
        return cls(fft.rfft2(halves, padded_shape).conj(), padded_shape, reach, noise_std)

    def match(self, frames: np.ndarray) -> Matches:
        """Find each frame's best shift, to a fraction of a pixel."""
        frames = frames - frames.mean(axis=(1, 2), keepdims=True)
        spectra = fft.rfft2(frames, self.padded_shape)
        lags = np.arange(-self.reach - 1, self.reach + 2)

        def surfaces(half: np.ndarray) -> np.ndarray:
            rows = fft.ifft(spectra * half, axis=1, overwrite_x=True).take(lags, 1, mode="wrap")
            return fft.irfft(rows, self.padded_shape[1]).take(lags, 2, mode="wrap")

        left, right = map(surfaces, self.spectra)
        places, peaks = _peaks(left + right)
        (left_places, left_peaks), (right_places, right_peaks) = _peaks(left), _peaks(right)
        # The half that matches better decides more, and the other's error then matters less.
        balance = np.sqrt(np.abs(left_peaks * right_peaks)) / (
            abs(left_peaks + right_peaks) + _TINY
        )
        norms = np.sqrt(np.einsum("tij,tij->t", frames, frames)) + _TINY
        gaps = left_places - right_places
        return Matches(places + lags[0], gaps, balance, peaks / self.noise_std, peaks / norms)


def trusted_shifts(matches: Matches, usable: np.ndarray, *, is_steady: bool) -> np.ndarray | None:
    """Return steadied shifts about the median position, or None if they cannot be trusted.

    A frame that does not match, or is not ``usable``, takes its shift from its neighbours.
    """
    confirmed = matches.confirmed
    is_steady = is_steady and confirmed[usable].mean() > _MIN_CONFIRMED
    usual = ndimage.median_filter(matches.peaks, min(_USUAL_FRAMES, len(usable)))
    sure = matches.shifts[confirmed & (matches.peaks > _SURE_SHARE * usual)]
    # Weaker matches count too, unless they stray beyond all the sure ones.
    lowest, highest = sure.min(axis=0, initial=np.inf), sure.max(axis=0, initial=-np.inf)
    within = ((matches.shifts >= lowest) & (matches.shifts <= highest)).all(axis=1)
    matched = matches.peaks > _MIN_PEAK if is_steady else confirmed
    clear = np.flatnonzero(usable & within & matched)
    if len(clear) <= _MIN_CLEAR * usable.sum():
        return None
    courses = matches.shifts[clear] - np.median(matches.shifts[clear], axis=0)
    doubts = (matches.gaps * matches.balance[:, None])[clear]
    errors = doubts * confirmed[clear, None]  # a half that failed altogether did not count
    typical_shift, typical_error = (np.median(np.hypot(*each.T)) for each in (courses, errors))
    if not is_steady and typical_shift < _MIN_SHIFT_WITHOUT_PICTURE * typical_error:
        return None
    kept = map(steadied, courses.T, errors.T, doubts.T)
    return np.column_stack([np.interp(np.arange(len(usable)), clear, each) for each in kept])


def has_steady_picture(sample: np.ndarray) -> bool:
    """Say whether distant frames share a fair part of the detail that consecutive ones do."""
    firsts = np.arange(0, len(sample) - 1, max(2, len(sample) // _N_PAIRS))
    one, following = (_band_pass(sample[at] - sample[0].mean()) for at in (firsts, firsts + 1))
    distant = np.roll(following, len(firsts) // 2, axis=0)
    return bool(np.vdot(one, distant) > _MIN_LASTING * abs(np.vdot(one, following)))


def _band_pass(images: np.ndarray) -> np.ndarray:
    fine = ndimage.gaussian_filter(images, _FINE, axes=(-2, -1))
    return fine - ndimage.gaussian_filter(fine, _BROAD, axes=(-2, -1))


def _taper(size: int, reach: int) -> np.ndarray:
    """Fade out towards the edges, where a moved frame wraps round."""
    from_edge = np.minimum(np.arange(size), np.arange(size)[::-1])
    return np.clip((from_edge - reach / 3) / (reach + _BROAD), 0, 1)


def _peaks(surfaces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find each surface's inner maximum, refined by a parabola along each axis."""
    inner = surfaces[:, 1:-1, 1:-1]
    best = inner.reshape(len(inner), -1).argmax(axis=1)
    row, column = np.add(np.unravel_index(best, inner.shape[1:]), 1)
    frame = np.arange(len(surfaces))
    peaks = surfaces[frame, row, column]
    before = np.stack([surfaces[frame, row - 1, column], surfaces[frame, row, column - 1]])
    after = np.stack([surfaces[frame, row + 1, column], surfaces[frame, row, column + 1]])
    curvatures = 2 * peaks - before - after
    offsets = (after - before) / np.where(curvatures > 0, 2 * curvatures, np.inf)
    return (np.stack([row, column]) + offsets.clip(-0.5, 0.5)).T, peaks


def _noise_std(sample: np.ndarray) -> float:
    """Estimate the pixels' noise from differences in time and space, which cancel the scene."""
    differences = np.diff(np.diff(np.diff(sample[::4], axis=0), axis=1), axis=2)
    variance = np.mean(differences**2) / 8 if differences.size else 0
    return float(np.sqrt(variance)) or np.inf


def _most_alike(sample: np.ndarray) -> np.ndarray:
    """Return the eighth of the frames that are closest to one of them."""
    details = np.diff(np.diff(shrink(sample, 2), axis=1), axis=2).reshape(len(sample), -1)
    likeness = details @ details.T
    norms = np.sqrt(likeness.diagonal()) + _TINY
    likeness = likeness / norms / norms[:, None]
    closest = np.argsort(-likeness, axis=1)[:, : len(sample) // 8 + 1]
    typical = np.take_along_axis(likeness, closest, axis=1).sum(axis=1).argmax()
    return sample[closest[typical]]

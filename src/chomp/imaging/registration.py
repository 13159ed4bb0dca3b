"""Rigid motion correction by matched filtering."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from chomp.chunks import Frames, as_frames
from chomp.imaging.alignment import align, mean_of
from chomp.imaging.flaws import block_brightness, find_flaws
from chomp.imaging.frames import MendedMovie, one_blas_thread, sample_spans, shrink
from chomp.imaging.motion import Registration

_WORKING_SIDE = 256  # larger fields are matched in blocks of pixels
_FINE, _BROAD = 0.7, 4.0  # the band that is matched, as Gaussian widths in blocks
_REFERENCE_ROUNDS = 4
_MIN_PEAK = 5.0  # in standard deviations of the match to noise


@one_blas_thread()
def register(
    movie: Frames,
    *,
    max_shift: float | None = None,
    nonrigid: bool = True,
    drop_outlying: bool = True,
) -> Registration:
    """Estimate each frame's rigid shift, to a fraction of a pixel.

    Frames are matched with a reference built from a sample of them. One that is too dim to
    be matched takes its shift from its neighbours in time, so noise is never aligned.

    Parameters
    ----------
    movie : (n_frames, n_rows, n_columns)
        An array, or anything that gives frames when sliced. It is read once, in chunks.
    max_shift
        The largest shift looked for, in pixels. By default a tenth of the shorter side, and
        at least 8.

    Returns
    -------
    Registration
        Shifts from the median position, and each frame's match with the reference.
    """
    mended = MendedMovie.of(as_frames(movie))
    side = min(mended.dead.shape)
    if max_shift is None:
        max_shift = max(side / 10, 8)
    if not max_shift > 0:
        raise ValueError(f"max_shift must be a positive number of pixels, not {max_shift}")
    factor = 1 if side < 0.75 * _WORKING_SIDE else max(2, round(side / _WORKING_SIDE))
    reach = int(np.ceil(min(max_shift, side / 4) / factor))

    sample = np.concatenate(
        [shrink(mended.read(span), factor) for span in sample_spans(mended.movie.shape[0])]
    )
    matcher = _Matcher.of(_reference(sample, reach), _noise_std(sample), reach)
    batches = mended.map(lambda _, frames: matcher.match(shrink(frames, factor)))
    shifts, peaks, correlations = (np.concatenate(part) for part in zip(*batches, strict=True))
    motion = replace(
        Registration.rigid(factor * _trusted(shifts, peaks)), correlations=correlations
    )
    return with_flaws(mended.movie, motion, drop_outlying=drop_outlying)


def with_flaws(
    movie: Frames, motion: Registration | None, *, drop_outlying: bool = True
) -> Registration:
    """Give a known motion, or none, this movie's outlying frames and steps in gain."""
    motion = motion or Registration.rigid(np.zeros((movie.shape[0], 2)))
    batches = MendedMovie.of(movie).map(lambda _, frames: block_brightness(np.nan_to_num(frames)))
    outlying, gain_steps = find_flaws(np.concatenate(list(batches)), np.zeros(movie.shape[0], bool))
    return replace(motion, outlying=outlying & drop_outlying, gain_steps=gain_steps)


def motion_of(
    movie: Frames, motion: Registration | None = None, shifts: ArrayLike | None = None
) -> Registration:
    """Return the motion that a caller gave, whole or as rigid shifts, or else estimate it."""
    if motion is not None and shifts is not None:
        raise ValueError("give `motion` or `shifts`, not both")
    if motion is None and shifts is None:
        return register(movie)
    array = np.array(shifts if motion is None else motion.shifts, float)
    if array.shape != (movie.shape[0], 2) or not np.isfinite(array).all():
        raise ValueError(
            f"`shifts` must be finite and shaped ({movie.shape[0]}, 2), not {array.shape}"
        )
    return Registration.rigid(array) if motion is None else motion


@dataclass(frozen=True)
class _Matcher:
    """Cross-correlates frames with a band-passed reference."""

    spectrum: np.ndarray
    padded_shape: tuple[int, ...]
    reach: int
    noise_std: float

    @classmethod
    def of(cls, reference: np.ndarray, noise_std: float, reach: int) -> "_Matcher":
        detail = _band_pass(reference)
        # Even out the contrast, so that no bright cell or fixed edge decides alone.
        energy = ndimage.gaussian_filter(detail**2, 2 * _BROAD)
        detail /= np.sqrt(energy + np.median(energy)) + np.finfo(np.float32).tiny
        detail *= np.outer(*(_taper(size, reach) for size in reference.shape))
        template = _band_pass(detail)
        template -= template.mean()
        template /= np.linalg.norm(template) or 1
        padded_shape = tuple(fft.next_fast_len(size, real=True) for size in reference.shape)
        return cls(fft.rfft2(template, padded_shape).conj(), padded_shape, reach, noise_std)

    def match(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each frame's shift, and its peak in noise units and as a correlation."""
        frames = frames - frames.mean(axis=(1, 2), keepdims=True)
        product = fft.rfft2(frames, self.padded_shape)
        product *= self.spectrum
        lags = np.arange(-self.reach - 1, self.reach + 2)
        rows = fft.ifft(product, axis=1, overwrite_x=True).take(lags, axis=1, mode="wrap")
        surfaces = fft.irfft(rows, self.padded_shape[1]).take(lags, axis=2, mode="wrap")
        positions, peaks = _peaks(surfaces)
        norms = np.sqrt(np.einsum("tij,tij->t", frames, frames))
        return positions + lags[0], peaks / self.noise_std, peaks / np.where(norms > 0, norms, 1)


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
    curvature = 2 * peaks - before - after
    offsets = (after - before) / np.where(curvature > 0, 2 * curvature, np.inf)
    return (np.stack([row, column]) + offsets.clip(-0.5, 0.5)).T, peaks


def _noise_std(sample: np.ndarray) -> float:
    """Estimate the pixels' noise from differences in time and space, which cancel the scene."""
    differences = np.diff(np.diff(np.diff(sample[::4], axis=0), axis=1), axis=2)
    variance = np.mean(differences**2) / 8 if differences.size else 0
    return float(np.sqrt(variance)) or np.inf


def _reference(sample: np.ndarray, reach: int) -> np.ndarray:
    """Start from the frames that are most alike, then align the whole sample to their mean."""
    details = np.diff(np.diff(shrink(sample, 2), axis=1), axis=2).reshape(len(sample), -1)
    likeness = details @ details.T
    norms = np.sqrt(likeness.diagonal()) + np.finfo(np.float32).tiny
    likeness = likeness / norms / norms[:, None]
    closest = np.argsort(-likeness, axis=1)[:, : len(sample) // 8 + 1]
    typical = np.take_along_axis(likeness, closest, axis=1).sum(axis=1).argmax()
    reference = sample[closest[typical]].mean(axis=0)
    for _ in range(_REFERENCE_ROUNDS):
        shifts, _, _ = _Matcher.of(reference, 1, reach).match(sample)
        shifts -= np.median(shifts, axis=0)
        reference = mean_of(align(sample, shifts), reference)
    return reference


def _trusted(shifts: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Centre the shifts, and interpolate over the frames whose peak could be noise."""
    clear = np.flatnonzero(peaks > _MIN_PEAK)
    if len(clear) < len(peaks) / 2:
        return np.zeros_like(shifts, order="C")
    filled = np.stack([np.interp(np.arange(len(peaks)), clear, s[clear]) for s in shifts.T], axis=1)
    return filled - np.median(filled, axis=0)

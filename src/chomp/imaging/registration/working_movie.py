"""The small, complete frames in which motion is measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from chomp.imaging.alignment import mean_of
from chomp.imaging.frames import MendedMovie, shrink
from chomp.imaging.missing import filled, from_nearest
from chomp.imaging.registration.flaws import block_brightness, typical_frames

_FULL_SIZE_BELOW, _WORKING_SIDE = 192, 256  # larger fields are matched in blocks of pixels
_MAX_MISSING = 0.5  # the share of the usual picture; a frame that lacks more is blank
# The light of a surround, from 0 at the darkest of the picture to 1 at its upper quartile: the most
# anywhere in it, the most as a rule, and the least along most of the rim outside it.
_SURROUND_LEVEL, _SURROUND_FLAT, _SURROUND_EDGE = 0.2, 0.1, 0.3
_SURROUND_MARGIN, _SURROUND_BLUR = 3, 8.0  # working pixels
_LEAST_AREA, _MAX_SURROUND = 0.01, 0.75  # shares of the field

Arrays = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class WorkingMovie:
    """A movie in blocks of ``factor`` pixels with no NaN, and a sample of its typical frames."""

    mended: MendedMovie
    factor: int
    level: np.ndarray
    """The sample's mean, which stands in for missing pixels."""
    surround: np.ndarray
    """A dark border or aperture. Its edge does not move, so it counts as missing."""
    sample: np.ndarray
    sample_frames: np.ndarray

    @classmethod
    def of(cls, mended: MendedMovie) -> "WorkingMovie":
        """Read the sample."""
        side = min(mended.dead.shape)
        factor = 1 if side < _FULL_SIZE_BELOW else max(2, round(side / _WORKING_SIDE))
        runs = [(np.r_[span], shrink(run, factor)) for span, run in mended.sample()]
        numbers, sample = map(np.concatenate, zip(*runs, strict=True))
        typical = ~_blank(sample)
        typical |= not typical.any()
        level = mean_of(sample[typical], np.zeros_like(sample[0]))
        typical[typical] = typical_frames(block_brightness(filled(sample[typical], level)))
        sample = sample[typical]
        level = mean_of(sample, np.full_like(level, np.median(level)))
        if (surround := _surround(level)).any():
            continued = from_nearest(np.where(surround, np.nan, level))
            level = np.where(surround, ndimage.gaussian_filter(continued, _SURROUND_BLUR), level)
        working = cls(mended, factor, level, surround, sample, numbers[typical])
        return replace(working, sample=working._completed(sample))

    def read(self, span: slice) -> np.ndarray:
        """Return consecutive frames."""
        return self._completed(shrink(self.mended.read(span), self.factor))

    def collect(self, measure: Callable[[slice, np.ndarray], Arrays]) -> Arrays:
        """Read the movie once, and join what ``measure(span, frames)`` returns for each batch."""
        return self._joined(lambda span, small: measure(span, self._completed(small)))

    def survey(self, measure: Callable[[np.ndarray], Arrays] = lambda _: ()) -> Arrays:
        """Like `collect`, but the results begin with the two arrays that `find_flaws` takes."""

        def both(_: slice, small: np.ndarray) -> Arrays:
            frames = self._completed(small)
            return block_brightness(frames), _blank(small), *measure(frames)

        return self._joined(both)

    def _completed(self, small: np.ndarray) -> np.ndarray:
        if self.surround.any():
            small = np.where(self.surround, np.float32(np.nan), small)
        return filled(small, self.level)

    def _joined(self, measure: Callable[[slice, np.ndarray], Arrays]) -> Arrays:
        batches = self.mended.map(lambda span, frames: measure(span, shrink(frames, self.factor)))
        return tuple(map(np.concatenate, zip(*batches, strict=True)))


def _blank(frames: np.ndarray) -> np.ndarray:
    """Say which frames are constant, or mostly missing."""
    lowest, highest = frames.min(axis=(1, 2)), frames.max(axis=(1, 2))
    blank = lowest == highest
    if (incomplete := np.isnan(lowest)).any():
        blank[incomplete] = np.isnan(frames[incomplete]).mean(axis=(1, 2)) > _MAX_MISSING
    return blank


def _surround(level: np.ndarray) -> np.ndarray:
    """Find the dark areas that reach the edge of the field and end sharply."""
    smooth = ndimage.uniform_filter(level, 3)
    darkest, bright = np.percentile(smooth, [1, 75])
    light = (smooth - darkest) / (bright - darkest or np.inf)
    areas = ndimage.label(ndimage.minimum_filter(light < _SURROUND_LEVEL, 3))[0]
    surround = np.zeros(level.shape, bool)
    for label in np.setdiff1d(np.concatenate([*areas[[0, -1]], *areas.T[[0, -1]]]), 0):
        if np.mean(areas == label) < _LEAST_AREA:
            continue
        area = ndimage.maximum_filter(areas == label, 2 * _SURROUND_MARGIN + 1)
        rim = ndimage.maximum_filter(area, 3) & ~area
        is_flat = np.percentile(light[areas == label], 90) < _SURROUND_FLAT
        if is_flat and rim.any() and np.percentile(light[rim], 25) > _SURROUND_EDGE:
            surround |= area
    return surround & (surround.mean() < _MAX_SURROUND)

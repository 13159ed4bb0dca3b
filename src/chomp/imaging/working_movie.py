"""The small, complete frames in which motion is measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chomp.imaging.alignment import filled, mean_of
from chomp.imaging.flaws import block_brightness, typical_frames
from chomp.imaging.frames import MendedMovie, shrink

_FULL_SIZE_BELOW, _WORKING_SIDE = 192, 256  # larger fields are matched in blocks of pixels
_MAX_MISSING = 0.5  # the share of the usual picture; a frame that lacks more is blank

Arrays = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class WorkingMovie:
    """A movie in blocks of ``factor`` pixels with no NaN, and a sample of its typical frames."""

    mended: MendedMovie
    factor: int
    level: np.ndarray
    """The sample's mean, which stands in for missing pixels."""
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
        return cls(mended, factor, level, filled(sample, level), numbers[typical])

    def read(self, span: slice) -> np.ndarray:
        """Return consecutive frames."""
        return filled(shrink(self.mended.read(span), self.factor), self.level)

    def collect(self, measure: Callable[[slice, np.ndarray], Arrays]) -> Arrays:
        """Read the movie once, and join what ``measure(span, frames)`` returns for each batch."""
        return self._joined(lambda span, small: measure(span, filled(small, self.level)))

    def survey(self, measure: Callable[[np.ndarray], Arrays] = lambda _: ()) -> Arrays:
        """Like `collect`, but the results begin with the two arrays that `find_flaws` takes."""

        def both(_: slice, small: np.ndarray) -> Arrays:
            frames = filled(small, self.level)
            return block_brightness(frames), _blank(small), *measure(frames)

        return self._joined(both)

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

"""A movie with its motion undone."""

from functools import cached_property

import numpy as np

from chomp.chunks import Frames, as_frames
from chomp.imaging.alignment import add_changes, align
from chomp.imaging.frames import MendedMovie
from chomp.imaging.missing import filled
from chomp.imaging.motion import Registration


class AlignedMovie:
    """Frames that are aligned when they are sliced, and keep the movie's data type.

    A pixel that has left the field is NaN. Whole numbers cannot be, so it then takes its usual
    level, plus the change that the pixels around it show.
    """

    def __init__(self, movie: Frames, motion: Registration) -> None:
        movie = as_frames(movie)
        self.shape, self.dtype = tuple(movie.shape), np.dtype(movie.dtype)
        self.mended = MendedMovie.of(movie, motion.scan_offset)
        self.motion = motion.of_movie(self.shape[0])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, frames: int | slice) -> np.ndarray:
        if not isinstance(frames, slice):
            return self[frames : frames + 1 or None][0]
        aligned = self.align(frames, self.mended.read(frames))
        if self.dtype.kind == "f" or not aligned.size:
            return aligned.astype(self.dtype, copy=False)
        limits = np.iinfo(self.dtype)
        return np.rint(filled(aligned, self.level)).clip(limits.min, limits.max).astype(self.dtype)

    def align(self, numbers: slice | np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Align mended frames, which have these ``numbers``. What is out of view becomes NaN."""
        return align(frames, self.motion.shifts[numbers], self.motion.local_shifts[numbers])

    @cached_property
    def level(self) -> np.ndarray:
        """The mean of a sample of the aligned frames, with nothing missing."""
        zero = np.zeros(self.shape[1:], np.float32)
        total, seen = zero.copy(), zero.copy()
        for span, frames in self.mended.sample():
            add_changes(self.align(span, frames)[~self.motion.outlying[span]], zero, total, seen)
        overall = total.sum() / max(seen.sum(), 1)
        return np.where(seen > 0, total / np.maximum(seen, 1), overall).astype(np.float32)

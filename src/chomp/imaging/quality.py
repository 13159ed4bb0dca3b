"""Measure the motion that is left after correction, and cut a clip that shows it."""

import numpy as np

from chomp.chunks import Frames
from chomp.imaging.alignment import align
from chomp.imaging.frames import MendedMovie, sample_spans, shrink
from chomp.imaging.motion import AlignmentQuality, Registration


def check_alignment(movie: Frames, motion: Registration, numbers: np.ndarray) -> AlignmentQuality:
    """Sample the movie, whose frames have these ``numbers`` in the recording."""
    spans = sample_spans(len(numbers))
    moved = np.array([np.sqrt(np.mean(motion.shifts[span] ** 2) * 2) for span in spans])
    span = slice(0, 40)
    before = MendedMovie.of(movie).read(span)
    after = align(before, motion.shifts[span], motion.local_shifts[span])
    frames = numbers[[span.start for span in spans]]
    return AlignmentQuality(
        frames, moved, moved * np.nan, numbers[span], shrink(before, 2), shrink(after, 2)
    )

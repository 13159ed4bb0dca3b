"""Estimate what a pixel reads with no light."""

import numpy as np

from chomp.imaging.frames import MendedMovie, sample_spans
from chomp.imaging.motion import Registration


def estimate_dark_level(mended: MendedMovie, motion: Registration) -> float:
    """Return the level at which the shot noise would vanish."""
    frames = np.concatenate([mended.read(span) for span in sample_spans(len(motion.shifts))])
    return min(0.0, float(np.nanpercentile(frames.mean(axis=0), 1)))

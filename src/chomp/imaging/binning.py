"""Condense a movie of any length into a stack of bounded size."""

from dataclasses import dataclass

import numpy as np

from chomp.imaging.frames import MendedMovie, add_aligned, coverage, shrink

_BIN_SECONDS = 0.4  # about the decay time of the faster indicators
_MAX_SAMPLES = 2**27
_MIN_BINS = 64


@dataclass(frozen=True)
class BinnedMovie:
    """Aligned frames, averaged over bins of time and blocks of pixels."""

    mean_image: np.ndarray
    """The mean at full resolution."""
    changes: np.ndarray
    """``(n_bins, n_rows, n_columns)``: each bin less the mean."""
    bin_seconds: float


def bin_movie(
    movie: MendedMovie, shifts: np.ndarray, *, frame_rate: float, block: int
) -> BinnedMovie:
    """Read the movie once. Bins grow longer as it does, so that memory does not."""
    n_frames, field_shape = len(shifts), movie.dead.shape
    shape = tuple(size // block for size in field_shape)
    max_bins = max(_MIN_BINS, _MAX_SAMPLES // (shape[0] * shape[1]))
    length = min(round(_BIN_SECONDS * frame_rate), n_frames // _MIN_BINS)
    length = max(1, length, -(-n_frames // max_bins))
    sums = np.zeros((-(-n_frames // length), *shape), np.float32)
    zero = np.zeros(field_shape, np.float32)

    def align(start: int, frames: np.ndarray) -> tuple[int, np.ndarray]:
        total = zero.copy()
        add_aligned(frames, shifts[start : start + len(frames)], zero, total)
        return start // length, total

    mean_image = np.zeros(field_shape)
    for index, total in movie.map(align, cut_every=length):
        sums[index] += shrink(total, block)
        mean_image += total
    counts = [shifts[start : start + length] for start in range(0, n_frames, length)]
    mean_image /= np.maximum(sum(coverage(part, field_shape) for part in counts), 1)

    mean = mean_image.astype(np.float32)
    for total, part in zip(sums, counts, strict=True):
        # Where the field's edge hid some frames, the scale keeps the noise as it is elsewhere.
        seen = coverage(part, field_shape)
        total -= shrink(seen * mean, block)
        total /= np.sqrt(length * np.maximum(shrink(seen, block), 1))
    return BinnedMovie(mean, sums, length / frame_rate)

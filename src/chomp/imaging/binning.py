"""Condense a movie of any length into a stack of bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import itemgetter

import numpy as np
from scipy import ndimage

from chomp.chunks import Frames
from chomp.imaging.aligned_movie import AlignedMovie
from chomp.imaging.alignment import add_changes
from chomp.imaging.frames import shrink
from chomp.imaging.missing import from_nearest
from chomp.imaging.motion import Registration

_BIN_SECONDS = 0.4  # about the decay time of the faster indicators
_MAX_SAMPLES = 2**27
_MIN_BINS = 64
_MIN_SEEN = 0.1  # a pixel that is missing from more of the frames is not trusted


@dataclass(frozen=True)
class BinnedMovie:
    """Aligned frames, averaged over bins of time and blocks of pixels. It holds no NaN."""

    mean_image: np.ndarray
    """The mean at full resolution."""
    max_image: np.ndarray
    """Each pixel's brightest bin, at full resolution."""
    live: np.ndarray
    """At full resolution, False where the picture is blank or seldom in view."""
    changes: np.ndarray
    """``(n_bins, n_rows, n_columns)``: each bin less the mean since the last step in gain."""
    bin_seconds: float


def bin_movie(movie: Frames, motion: Registration, *, frame_rate: float, block: int) -> BinnedMovie:
    """Read the movie once. Bins grow longer as it does, so that memory does not."""
    aligned = AlignedMovie(movie, motion)
    mended = aligned.mended
    n_frames, field_shape = len(motion.shifts), mended.dead.shape
    shape = tuple(size // block for size in field_shape)
    max_bins = max(_MIN_BINS, _MAX_SAMPLES // (shape[0] * shape[1]))
    length = min(round(_BIN_SECONDS * frame_rate), n_frames // _MIN_BINS)
    length = max(1, length, -(-n_frames // max_bins))
    bin_of, stretches = _assign_bins(motion, length)

    # Sums are taken about a typical value, so that a large offset costs them no precision.
    first = int(np.argmax(bin_of >= 0))
    origin = np.median(np.nan_to_num(mended.read(slice(first, first + 1))))
    sums = _sums(aligned, bin_of, np.full(field_shape, origin))
    changes = np.empty((bin_of.max() + 1, *shape), np.float32)
    overall = np.zeros((2, *field_shape), np.float32)
    brightest = np.full(field_shape, -np.inf, np.float32)
    for stretch in stretches:
        within, partly_seen = np.zeros_like(overall), []
        for image, both in zip(changes[stretch], sums, strict=False):
            within += both
            mean = _mean(both)
            np.fmax(brightest, mean, out=brightest)
            image[:] = shrink(mean, block)
            seen = shrink(both[1], block).ravel()
            partly_seen.append((places := np.flatnonzero(seen < length), seen[places] / length))
        level = shrink(_mean(within), block)
        for image, (places, share) in zip(changes[stretch], partly_seen, strict=True):
            image -= level
            # Where some frames were not seen, the scale keeps the noise as it is elsewhere.
            pixels = image.ravel()
            pixels[places] = np.nan_to_num(pixels[places], copy=False) * np.sqrt(share)
        overall += within

    mean_image = origin + from_nearest(_mean(overall))
    live = _live_pixels(mended.dead, motion) & (overall[1] >= _MIN_SEEN * (bin_of >= 0).sum())
    max_image = np.maximum(origin + brightest, mean_image)
    return BinnedMovie(mean_image, max_image, live, changes, length / frame_rate)


def _assign_bins(motion: Registration, length: int) -> tuple[np.ndarray, list[slice]]:
    """Return each frame's bin, -1 if it is outlying, and the bins between steps in gain."""
    bin_of = np.full(len(motion.shifts), -1)
    stretches: list[slice] = []
    for kept in motion.stretches():
        first = stretches[-1].stop if stretches else 0
        bin_of[kept] = first + np.arange(len(kept)) // length
        stretches.append(slice(first, bin_of[kept[-1]] + 1))
    return bin_of, stretches


def _sums(aligned: AlignedMovie, bin_of: np.ndarray, origin: np.ndarray) -> Iterator[np.ndarray]:
    """Yield for each bin two images: the sum of its aligned frames, and how many showed a pixel."""

    def add_up(span: slice, frames: np.ndarray) -> tuple[int, np.ndarray]:
        both = np.zeros((2, *origin.shape), np.float32)
        add_changes(aligned.align(span, frames), origin, *both)
        return bin_of[span.start], both

    batches = aligned.mended.map(add_up, cuts=np.diff(bin_of, prepend=-1) != 0)
    for _, parts in groupby((batch for batch in batches if batch[0] >= 0), itemgetter(0)):
        yield reduce(np.add, map(itemgetter(1), parts))


def _mean(both: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return both[0] / both[1]


def _live_pixels(dead: np.ndarray, motion: Registration) -> np.ndarray:
    """Leave out constant areas, as far as motion carries them; lone dead pixels are mended."""
    areas = ndimage.minimum_filter(dead, 3)
    moved = np.abs(motion.shifts) + motion.local_motion[:, None]
    reach = np.rint(np.percentile(moved, 95, axis=0)).astype(int)
    return ~ndimage.maximum_filter(areas, 2 * reach + 3)

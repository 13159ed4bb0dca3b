"""Find what happens to a whole frame at once: flashes, dropped frames, bleaching and flicker."""

import math
from typing import NamedTuple

import numpy as np

from chomp.chunks import Frames, as_array, iter_chunks
from chomp.localisation import tuning
from chomp.localisation.sums import Scan

_SAMPLE_FRAMES = (32, 96)  # the fewest and the most, from which each pixel's habits are learnt
_SAMPLE_VALUES = 2**24
_WITNESS_PIXELS = 1024  # that vote on whether a frame is outlying
_FEWEST_FRAMES = 12
_FEWEST_INDEPENDENT_FRAMES = 4


class SharedLight(NamedTuple):
    """The frames that are kept, and the light ``courses @ patterns`` that their pixels share.

    ``courses`` is ``(n_kept, rank)``, and ``patterns`` ``(rank, n_pixels)``. The rank may be 0.
    """

    kept: np.ndarray
    courses: np.ndarray
    patterns: np.ndarray

    @classmethod
    def none(cls, kept: np.ndarray) -> "SharedLight":
        return cls(kept, np.empty((len(kept), 0)), np.empty((0, 0)))


def is_suspect(seen: Scan, noise_std: float, patch_pixels: int) -> bool:
    """Say whether the frames' totals give any cause for `find_shared_light`."""
    n_pixels = len(seen.mean)
    if seen.n_frames < _FEWEST_FRAMES or n_pixels < tuning.FEWEST_PATCHES * patch_pixels:
        return False
    sums, spreads = seen.frame_totals
    independent = n_pixels * (noise_std / seen.unit) ** 2
    return bool(
        sums.var() > tuning.SUSPECT_SUM_VARIANCE * independent
        or spreads.max() > tuning.SUSPECT_FRAME_SPREAD * spreads.mean()
    )


def find_shared_light(frames: Frames, mean: np.ndarray) -> SharedLight:
    """Read the frames once, setting the outlying ones aside and regressing the rest.

    The light's time course is the average of the quiet pixels, and a second course is the
    contrast between the brighter and the darker of them, which tells a gain from an offset.
    Each counts if quarters of the field that lie apart agree on it. Every pixel is regressed on
    those, so the light may have any pattern, and a source keeps its shape.
    """
    n_frames, n_pixels = frames.shape[0], math.prod(frames.shape[1:])
    witnesses = _spread_over(n_pixels, _WITNESS_PIXELS)
    sample = _ordinary_sample(frames, witnesses)
    centre = sample.mean(axis=0)
    sample -= centre
    limits = tuning.OUTLYING_Z * sample[:, witnesses].std(axis=0)
    weights = _course_weights(sample, mean)

    is_kept, quarters = np.empty(n_frames, bool), np.empty((n_frames, 2, 4))
    products = np.zeros((3, n_pixels))
    for first, chunk in iter_chunks(frames):
        rows = chunk.reshape(len(chunk), -1) - centre
        here = slice(first, first + len(rows))
        is_kept[here] = np.mean(np.abs(rows[:, witnesses]) > limits, axis=1) < tuning.OUTLYING_SHARE
        quarters[here] = (rows @ weights.T).reshape(-1, 2, 4)
        products += (_regressors(quarters[here]).T * is_kept[here]).astype(rows.dtype) @ rows
    if 2 * is_kept.sum() <= n_frames:  # then no kind of frame is the ordinary one
        return SharedLight.none(np.arange(n_frames))

    quarters = quarters[is_kept]
    means = quarters.mean(axis=0)
    quarters -= means
    shared = [0] if _is_shared(quarters[:, 0]) else []
    contrasts = _less(quarters[:, 1], quarters[:, 0].sum(axis=1)) if shared else quarters[:, 1]
    shared += [1] if _is_shared(contrasts) else []
    courses = quarters[:, shared].sum(axis=2)
    centred_products = products[shared] - np.outer(means[shared].sum(axis=1), products[2])
    patterns = np.linalg.pinv(courses.T @ courses) @ centred_products
    return SharedLight(np.flatnonzero(is_kept), courses, patterns)


def _spread_over(length: int, count: int) -> np.ndarray:
    """Choose indices at random, since even steps could fall in with a rhythm or a column."""
    return np.sort(np.random.default_rng(0).choice(length, min(count, length), replace=False))


def _ordinary_sample(frames: Frames, witnesses: np.ndarray) -> np.ndarray:
    """Return some flattened frames from all through the series, less any that are far out."""
    count = int(np.clip(_SAMPLE_VALUES // math.prod(frames.shape[1:]), *_SAMPLE_FRAMES))
    times = _spread_over(frames.shape[0], count).tolist()
    rows = [as_array(frames[t : t + 1]).ravel() for t in times]
    sample = np.array(rows, np.result_type(frames.dtype, np.float32))
    votes = np.sort(sample[:, witnesses], axis=0)
    distances = np.abs(sample[:, witnesses] - votes[len(votes) // 2]).mean(axis=1)
    return sample[distances <= (tuning.OUTLYING_Z - 1) * np.median(distances)]


def _course_weights(sample: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the weights of the average and the contrast, in each quarter of the field."""
    quiet = np.arange(sample.shape[1])
    for _ in range(2):
        variance = _less(sample, sample[:, quiet].mean(axis=1)).var(axis=0)
        live = variance[variance > 0]
        quiet = (
            np.flatnonzero((variance > 0) & (variance <= np.median(live))) if live.size else quiet
        )
    weights = np.zeros((2, 4, sample.shape[1]), sample.dtype)
    for quarter, pixels in enumerate(np.array_split(quiet, 4)):
        by_brightness = pixels[np.argsort(mean[pixels], kind="stable")]
        weights[0, quarter, pixels] = 1 / len(quiet)
        weights[1, quarter, by_brightness] = np.linspace(-1, 1, len(pixels)) / len(quiet)
    return weights.reshape(8, -1)


def _regressors(quarters: np.ndarray) -> np.ndarray:
    """Return the average, the contrast, and a constant."""
    return np.column_stack([quarters.sum(axis=2), np.ones(len(quarters))])


def _is_shared(quarters: np.ndarray) -> bool:
    return _agree(quarters[:, 0], quarters[:, 2]) and _agree(quarters[:, 1], quarters[:, 3])


def _less(series: np.ndarray, course: np.ndarray) -> np.ndarray:
    """Return what is left of each column once a centred course is regressed out."""
    return series - np.outer(course, course @ series / (course @ course or 1))


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    """Test two series' correlation, allowing for their slowness (Bartlett 1935)."""
    if not (one.std() and other.std()):
        return False
    one, other = ((each - each.mean()) / each.std() / math.sqrt(len(each)) for each in (one, other))
    slowness = max((one[1:] @ one[:-1]) * (other[1:] @ other[:-1]), 0)
    count = max((len(one) - 3) * (1 - slowness) / (1 + slowness), _FEWEST_INDEPENDENT_FRAMES)
    return bool(
        one @ other
        > max(math.tanh(tuning.SHARED_LIGHT_Z / math.sqrt(count)), tuning.LEAST_AGREEMENT)
    )

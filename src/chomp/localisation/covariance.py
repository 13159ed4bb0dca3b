"""The covariance of each pixel with those near it: all that refit needs of the frames."""

import math
from dataclasses import dataclass

import numpy as np

from chomp.localisation import _sum_kernels as kernels
from chomp.localisation.limits import check_memory, check_work
from chomp.localisation.patches import PatchOperator, centred_offsets
from chomp.localisation.sums import Scan, over_lanes, round_up
from chomp.localisation.time_correlation import slowness

_WINDOW_PIXELS = 128  # a wider window costs its square, and adds almost no evidence
_PROBE_SHAPE = 1024, 64  # the frames and pixels that show how slow the noise is
_BLOCK_FRAMES = (16, 128)  # long blocks spare trips through the table of sums …
_BLOCK_VALUES = 2**24  # … as far as this allows
LAG_STEP = 16  # rows are padded to whole vector operations


@dataclass(frozen=True, eq=False)
class LocalMoments:
    """The flattened pixels' means, and their covariances within a window.

    ``covariance[i, j]`` pairs pixel i with the pixel j steps on in a box of `lag_shape`.
    ``mean`` is without the background, and ``slowness`` is as `slowness` returns it.
    """

    n_frames: int
    mean: np.ndarray
    covariance: np.ndarray
    slowness: tuple[float, float]

    @property
    def n_samples(self) -> int:
        """The independent frames that the covariances are worth."""
        return round(1 + (self.n_frames - 1) / self.slowness[0])

    @property
    def n_mean_samples(self) -> float:
        """The independent frames that the means are worth."""
        return self.n_frames / self.slowness[1]

    @property
    def variance(self) -> np.ndarray:
        return self.covariance[:, 0]


def window_shape(patch_shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the window in which a source is tested: its patch, and its neighbours' if cheap."""
    windows = [
        tuple(side + 2 * min(margin, side - 1) for side in patch_shape)
        for margin in range(1, max(patch_shape))
    ]
    return max((w for w in windows if math.prod(w) <= _WINDOW_PIXELS), default=patch_shape)


def lag_shape(patch_shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the box of all steps between two pixels of a window."""
    return tuple(2 * side - 1 for side in window_shape(patch_shape))


class LaggedProducts:
    """Accumulates `LocalMoments`."""

    def __init__(self, operator: PatchOperator, n_frames: int) -> None:
        steps = centred_offsets(lag_shape(operator.patch_shape), operator.field_shape)
        n_pixels = math.prod(operator.field_shape)
        forward = steps[len(steps) // 2 :]
        # A step that leaves the field is never read, so any lag will do in its place.
        self._lags = np.resize(forward.clip(0, n_pixels), round_up(len(forward), 4))
        shape = n_pixels, round_up(len(forward), LAG_STEP)
        check_memory(8 * math.prod(shape), "the covariance of nearby pixels")
        check_work(n_frames * math.prod(shape), "the covariance of nearby pixels")
        self._totals = np.zeros(shape)
        self.fewest_frames = int(np.clip(_BLOCK_VALUES // n_pixels, *_BLOCK_FRAMES))
        # An odd step keeps the probes from lining up in one column.
        self._probes = slice(0, n_pixels, n_pixels // _PROBE_SHAPE[1] | 1)
        self._series: list[np.ndarray] = []

    def add(self, block: np.ndarray) -> None:
        if sum(map(len, self._series)) < _PROBE_SHAPE[0]:
            self._series.append(block[:, self._probes].copy())
        over_lanes(
            block,
            len(self._totals),
            len(self._lags),
            lambda starts: kernels.add_lagged_products(block, self._lags, starts, self._totals),
        )

    def moments(self, seen: Scan, mean: np.ndarray) -> LocalMoments:
        """Turn the sums into covariances, in place, and put them with the flattened ``mean``."""
        kernels.centre_products(self._totals, self._lags, seen.centred_mean, seen.n_frames)
        self._totals *= seen.unit**2 / max(seen.n_frames - 1, 1)
        frames_per_sample = slowness(np.concatenate(self._series))
        return LocalMoments(seen.n_frames, mean, self._totals, frames_per_sample)

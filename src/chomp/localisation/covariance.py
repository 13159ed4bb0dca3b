"""The covariance of each pixel with those near it: all that refit needs of the frames."""

import math
from dataclasses import dataclass

import numpy as np

from chomp.chunks import Frames
from chomp.localisation import _sum_kernels as kernels
from chomp.localisation.memory import check_memory
from chomp.localisation.patches import PatchOperator, centred_offsets
from chomp.localisation.sums import Scan, over_lanes, round_up, scan

_WINDOW_PIXELS = 128  # a wider window costs its square, and adds almost no evidence
LAG_STEP = 16  # rows are padded to whole vector operations


@dataclass(frozen=True, eq=False)
class LocalMoments:
    """The flattened pixels' means, and their covariances within a window.

    ``covariance[i, j]`` pairs pixel i with the pixel j steps on in a box of `lag_shape`.
    """

    n_frames: int
    mean: np.ndarray
    covariance: np.ndarray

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

    def __init__(self, operator: PatchOperator) -> None:
        steps = centred_offsets(lag_shape(operator.patch_shape), operator.field_shape)
        n_pixels = math.prod(operator.field_shape)
        forward = steps[len(steps) // 2 :]
        # A step that leaves the field is never read, so any lag will do in its place.
        self._lags = np.resize(forward.clip(0, n_pixels), round_up(len(forward), 2))
        shape = n_pixels, round_up(len(forward), LAG_STEP)
        check_memory(8 * math.prod(shape), "the covariance of nearby pixels")
        self._totals = np.zeros(shape)

    def add(self, block: np.ndarray) -> None:
        over_lanes(
            block,
            len(self._totals),
            len(self._lags),
            lambda starts: kernels.add_lagged_products(block, self._lags, starts, self._totals),
        )

    def moments(self, seen: Scan) -> LocalMoments:
        """Turn the sums into covariances, in place."""
        kernels.centre_products(self._totals, self._lags, seen.centred_mean, seen.n_frames)
        self._totals *= seen.unit**2 / max(seen.n_frames - 1, 1)
        return LocalMoments(seen.n_frames, seen.mean, self._totals)


def local_moments(frames: Frames, operator: PatchOperator) -> LocalMoments:
    """Read the frames once, in chunks."""
    products = LaggedProducts(operator)
    return products.moments(scan(frames, [products]))

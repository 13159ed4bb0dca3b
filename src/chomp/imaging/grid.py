"""The square pixels in which cells are searched for, which may be coarser than the movie's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse

from chomp.imaging.footprints import Footprint, as_matrix

_LEAST_WEIGHT = 0.01  # keeps a dark nucleus in its cell's region


@dataclass(frozen=True)
class Grid:
    """A grid that starts at the field's first corner, and may stop short of its far edges.

    Attributes
    ----------
    field_shape
        The movie's rows and columns.
    scale : (2,)
        The height and width of one of the grid's pixels, in the movie's. Each is at least 1.
    diameter
        The typical cell's width on the grid, where it is round.
    """

    field_shape: tuple[int, ...]
    scale: np.ndarray
    diameter: float

    @classmethod
    def for_cells(cls, field_shape: tuple[int, ...], size: np.ndarray, block: int) -> "Grid":
        """Pool blocks of pixels, and then more along the axis on which cells are longer."""
        return cls(field_shape, block * (size / size.min()), float(size.min() / block))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The grid's rows and columns."""
        # The margin keeps rounding from losing a pixel that fits exactly.
        return tuple(int(count + 1e-9) for count in self.field_shape / self.scale)

    def shrink(self, image: np.ndarray) -> np.ndarray:
        """Average an image of the field over the grid."""
        rows, columns = self._pixel_averages
        return np.ascontiguousarray((columns @ (rows @ image).T).T, np.float32)

    def shrink_bins(self, bins: np.ndarray, block: int) -> np.ndarray:
        """Shrink a stack of images within its own memory, which is overwritten."""
        if np.all(self.scale == block):
            return bins
        rows, columns = self._averages(block)
        shape = len(bins), rows.shape[0], columns.shape[0]
        shrunk = bins.reshape(-1)[: np.prod(shape)].reshape(shape)
        for target, image in zip(shrunk, bins, strict=True):
            target[:] = rows @ image @ columns.T
        return shrunk

    def shrink_masks(self, masks: sparse.csr_array) -> sparse.csr_array:
        """Shrink ``(n_masks, n_pixels)`` weights."""
        return masks @ sparse.kron(*self._pixel_averages, "csr").T

    def enlarge(self, image: np.ndarray, pool: int = 1) -> np.ndarray:
        """Interpolate an image of the grid, or of blocks of its pixels, over the field."""
        return _interpolate(image, self.scale * pool, np.zeros(2), self.field_shape)

    def enlarge_masks(self, footprints: list[Footprint]) -> sparse.csr_array:
        """Return the footprints' cores as ``(n_footprints, n_pixels)`` weights in the field."""
        return as_matrix([self._enlarge_core(each) for each in footprints], self.field_shape)

    def from_field(self, points: np.ndarray) -> np.ndarray:
        """Convert rows and columns of the field to those of the grid."""
        return (points + 0.5) / self.scale - 0.5

    def _enlarge_core(self, footprint: Footprint) -> Footprint:
        corner = footprint.corner * self.scale
        first = np.floor(corner).astype(int)
        end = np.ceil(corner + footprint.core.shape * self.scale).astype(int)
        end = np.minimum(end, self.field_shape)
        core, weights = (
            _interpolate(image, self.scale, first - corner, tuple(end - first))
            for image in (footprint.core, footprint.weights)
        )
        core = core >= core.max() / 2
        weights = np.maximum(weights, _LEAST_WEIGHT) * core
        rows, columns = map(slice, first, end)
        return Footprint((rows, columns), weights / weights.max(), core)

    @cached_property
    def _pixel_averages(self) -> list[sparse.csr_array]:
        return self._averages(1)

    def _averages(self, block: int) -> list[sparse.csr_array]:
        """Return, for rows and for columns, the share of each old pixel in each new one."""
        matrices = []
        for size, count, scale in zip(
            self.field_shape, self.shape, self.scale / block, strict=True
        ):
            edges = np.arange(count + 1) * scale
            covered = np.clip(edges[:, None] - np.arange(size // block), 0, 1)
            matrices.append(sparse.csr_array(np.diff(covered, axis=0) / scale, dtype=np.float32))
        return matrices


def _interpolate(
    image: np.ndarray, scale: np.ndarray, start: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Sample an image on finer pixels, which begin ``start`` of them from its corner."""
    offset = (start + 0.5) / scale - 0.5
    return ndimage.affine_transform(
        image.astype(np.float32), 1 / scale, offset, shape, order=1, mode="nearest"
    )

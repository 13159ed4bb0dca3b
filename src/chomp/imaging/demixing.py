"""Fit images with all the cells' masks and a smooth neuropil at once."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from chomp.imaging.background import Background
from chomp.imaging.results import Cells
from chomp.imaging.surrounds import as_filters, block_grid

_RIDGE = 1e-8  # keeps the fit defined when two masks coincide


class Demixer:
    """The sparse normal equations of the masks and the neuropil's splines, factorised once.

    Unreported sources are fitted like cells, and their light counts as neuropil. So does the
    leak that ``filters``, from `surrounds.as_filters`, predict from what the fit leaves.

    Attributes
    ----------
    images : sparse (n_images, n_pixels)
        The masks, the unreported sources and the splines.
    mean_weights : (n_cells,)
        Each mask's weighted mean of itself, which turns its amplitude into light per pixel.
    """

    def __init__(
        self,
        masks: sparse.csr_array,
        field_shape: tuple[int, ...],
        diameter: float | np.ndarray,
        unreported: sparse.csr_array | None = None,
        filters: sparse.csr_array | None = None,
    ) -> None:
        sources = [masks] if unreported is None else [masks, unreported]
        self._masks = sparse.vstack(sources, "csr", np.float32)
        self._background = Background(field_shape, diameter)
        self.images = sparse.vstack([self._masks, self._background.images()], "csr", float)
        gram = self.images @ self.images.T
        diagonal = gram.diagonal()
        ridge = np.where(diagonal > 0, _RIDGE * diagonal, 1)  # a mask may lie beyond a grid
        self._factors = splu((gram + sparse.diags_array(ridge)).tocsc())
        n_cells = masks.shape[0]
        totals = np.maximum(self.images[:n_cells].sum(axis=1), np.finfo(float).tiny)
        self.mean_weights = diagonal[:n_cells] / totals
        self._neuropil_means = gram[:n_cells, n_cells:].multiply(1 / totals[:, None]).tocsr()
        self._blocks = block_grid(field_shape, diameter)
        self._filters = filters if filters is not None and filters.nnz else None
        if self._filters is not None:
            self._filtered_images = self._filters @ self._blocks.shrink_masks(self.images).T

    @classmethod
    def of(cls, cells: Cells) -> "Demixer":
        """Return the demixer of a movie's cells."""
        blocks = block_grid(cells.field_shape, cells.cell_size)
        filters = as_filters(cells.surrounds, cells.locations, blocks)
        return cls(cells.masks, cells.field_shape, cells.cell_size, cells.unreported, filters)

    def project(self, image: np.ndarray) -> np.ndarray:
        """Return all that `fit` and `solve` need of an image."""
        parts = [self._masks @ image.ravel(), self._background.project(image)]
        if self._filters is not None:
            parts.append(self._filters @ self._blocks.shrink(image).ravel())
        return np.concatenate(parts)

    def fit(self, projections: np.ndarray) -> np.ndarray:
        """Return the least-squares amplitude of each of `images`, for each row of projections."""
        return self._factors.solve(projections[:, : self.images.shape[0]].T).T

    def solve(self, projections: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each mask's amplitude and the neuropil under it, both ``(n_frames, n_cells)``."""
        amplitudes = self.fit(projections)
        own, others = np.split(amplitudes, [len(self.mean_weights)], axis=1)
        neuropil = others @ self._neuropil_means.T
        if self._filters is None:
            return own, neuropil
        leak = projections[:, amplitudes.shape[1] :] - amplitudes @ self._filtered_images.T
        return own - leak, neuropil + leak * self.mean_weights

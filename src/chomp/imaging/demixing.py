"""Fit images with all the cells' masks and a smooth neuropil at once."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from chomp.imaging.background import Background
from chomp.imaging.results import Cells

_RIDGE = 1e-8  # keeps the fit defined when two masks coincide


class Demixer:
    """The sparse normal equations of the masks and the neuropil's splines, factorised once.

    Unreported sources are fitted like cells, and their light counts as neuropil.

    Attributes
    ----------
    mean_weights : (n_cells,)
        Each mask's weighted mean of itself, which turns its amplitude into light per pixel.
    """

    def __init__(
        self,
        masks: sparse.csr_array,
        field_shape: tuple[int, ...],
        diameter: float | np.ndarray,
        unreported: sparse.csr_array | None = None,
    ) -> None:
        sources = [masks] if unreported is None else [masks, unreported]
        self._masks = sparse.vstack(sources, "csr", np.float32)
        self._background = Background(field_shape, diameter)
        images = sparse.vstack([self._masks, self._background.images()], "csr", float)
        gram = images @ images.T
        self._factors = splu((gram + sparse.diags_array(_RIDGE * gram.diagonal())).tocsc())
        n_cells = masks.shape[0]
        totals = images[:n_cells].sum(axis=1)
        self.mean_weights = gram.diagonal()[:n_cells] / totals
        self._neuropil_means = gram[:n_cells, n_cells:].multiply(1 / totals[:, None]).tocsr()

    @classmethod
    def of(cls, cells: Cells) -> "Demixer":
        """Return the demixer of a movie's cells."""
        return cls(cells.masks, cells.field_shape, cells.cell_size, cells.unreported)

    def project(self, image: np.ndarray) -> np.ndarray:
        """Return all that `solve` needs of an image."""
        return np.concatenate([self._masks @ image.ravel(), self._background.project(image)])

    def solve(self, projections: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each mask's amplitude and the neuropil under it, both ``(n_images, n_cells)``."""
        own, smooth = np.split(self._factors.solve(projections.T), [len(self.mean_weights)])
        return own.T, (self._neuropil_means @ smooth).T

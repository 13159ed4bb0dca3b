"""The neuropil: light that is smooth over the width of a few cells."""

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

_DEGREE = 2
_KNOT_SPACING = 2.0  # in diameters


class Background:
    """The images too broad to be a cell: splines along rows times splines along columns."""

    def __init__(self, field_shape: tuple[int, ...], diameter: float | np.ndarray) -> None:
        spacings = _KNOT_SPACING * np.broadcast_to(diameter, 2)
        self.rows, self.columns = map(splines, field_shape, spacings)
        self._row_fit, self._column_fit = np.linalg.pinv(self.rows), np.linalg.pinv(self.columns)

    def images(self) -> sparse.csr_array:
        """Return the splines as ``(n_splines, n_pixels)``."""
        return sparse.kron(sparse.csr_array(self.rows.T), sparse.csr_array(self.columns.T), "csr")

    def project(self, image: np.ndarray) -> np.ndarray:
        """Return ``images() @ image.ravel()``, quickly."""
        return (self.rows.T @ image @ self.columns).ravel()

    def fit(self, image: np.ndarray) -> np.ndarray:
        """Return the smooth part of an image, by least squares."""
        return self.rows @ (self._row_fit @ image @ self._column_fit.T @ self.columns.T)


def splines(size: int, spacing: float) -> np.ndarray:
    """Return ``(size, n)`` B-splines whose knots are at least ``spacing`` apart."""
    n_spans = int(size / spacing)
    degree = min(_DEGREE, n_spans)
    knots = np.pad(np.linspace(0, size, max(1, n_spans) + 1), degree, mode="edge")
    design = BSpline.design_matrix(np.arange(size) + 0.5, knots, degree)
    return design.toarray().astype(np.float32)

"""What the stages from a movie to traces hand to one another."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True)
class Registration:
    """The rigid motion of a movie.

    Attributes
    ----------
    shifts : (n_frames, 2)
        How far each frame's content has moved down and to the right, in pixels.
    correlations : (n_frames,)
        How well each aligned frame matches the reference, from -1 to 1.
    """

    shifts: np.ndarray
    correlations: np.ndarray


@dataclass(frozen=True)
class Cells:
    """The cells of a movie, best first, in the coordinates of the aligned frames.

    Attributes
    ----------
    locations : (n_cells, 2)
        Centres as row, column.
    masks : sparse (n_cells, n_rows * n_columns)
        Positive weights with a peak of 1, over pixels in row-major order.
    scores : (n_cells,)
        The evidence for each cell, as a multiple of the least that is accepted.
    active : (n_cells,) of bool
        False for a silent cell, which shows only in the mean.
    shifts : (n_frames, 2)
        The motion that was undone, as in `Registration`.
    frame_rate, diameter : float
        In Hz and in pixels, as given.
    mean_image : (n_rows, n_columns)
        The mean of the aligned frames.
    score_images : (n_orders, n_rows, n_columns)
        What the cumulants of order 1, 2, ... say for a cell at each pixel, before any pick.
    basis : (n_atoms, side, side)
        The atoms that were searched for, in the movie's pixels.
    """

    locations: np.ndarray
    masks: csr_array
    scores: np.ndarray
    active: np.ndarray
    shifts: np.ndarray
    frame_rate: float
    diameter: float
    mean_image: np.ndarray
    score_images: np.ndarray
    basis: np.ndarray

    @property
    def field_shape(self) -> tuple[int, ...]:
        """The movie's rows and columns."""
        return self.mean_image.shape


@dataclass(frozen=True)
class Traces:
    """The cells' time courses, each ``(n_frames, n_cells)`` of float32.

    Attributes
    ----------
    fluorescence
        Each cell's own light, free of its neighbours and the neuropil, as a weighted mean
        over its mask in the movie's units.
    neuropil
        The background under the mask, which has been removed from ``fluorescence``.
    dff
        The change of ``fluorescence`` from its running baseline, as a fraction of the
        resting light under the mask.
    """

    fluorescence: np.ndarray
    neuropil: np.ndarray
    dff: np.ndarray

"""What the stages from a movie to traces hand to one another."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from chomp.imaging.motion import Registration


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
    motion : Registration
        The motion that was undone, and the frames that were left out.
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
    motion: Registration
    frame_rate: float
    diameter: float
    mean_image: np.ndarray
    score_images: np.ndarray
    basis: np.ndarray

    @property
    def field_shape(self) -> tuple[int, ...]:
        """The movie's rows and columns."""
        return self.mean_image.shape

    @property
    def shifts(self) -> np.ndarray:
        """``(n_frames, 2)``: the rigid part of the motion."""
        return self.motion.shifts

"""Outlines that the user gives in place of detection."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Roi:
    """One cell's outline, a region of interest, in the coordinates of the aligned frames.

    A cell from an earlier run brings its weights, location and score, so that it stays as it
    was. Whatever is None is worked out from the movie.

    Attributes
    ----------
    name
        What the cell is called in every output.
    pixels : (n_pixels, 2) of int
        The row and column of each pixel, once each.
    weights : (n_pixels,), optional
        Positive, with a peak of 1.
    location : (2,), optional
        The centre as row, column.
    score : optional
        The evidence for the cell.
    """

    name: str
    pixels: np.ndarray
    weights: np.ndarray | None = None
    location: np.ndarray | None = None
    score: float | None = None

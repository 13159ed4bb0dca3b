"""Outlines that the user gives in place of detection."""

from collections import Counter
from collections.abc import Sequence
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
        The row and column of each pixel, once each. With none, the cell at ``location`` is
        outlined from the movie, as when it is added with a click.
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


def checked_rois(rois: Sequence[Roi], field_shape: tuple[int, ...]) -> list[Roi]:
    """Return the outlines with arrays for fields, or raise a ``ValueError`` that names one."""
    outlines = list(rois)
    if not all(isinstance(roi, Roi) for roi in outlines):
        raise ValueError("`rois` must be a list of chomp.Roi, or the cells of an earlier run")
    for name, count in Counter(str(roi.name) for roi in outlines).items():
        if count > 1:
            raise ValueError(f"{count} outlines are named {name!r}")
    return [_checked(roi, field_shape) for roi in outlines]


def _checked(roi: Roi, field_shape: tuple[int, ...]) -> Roi:
    def require(condition: bool | np.bool_, complaint: str) -> None:
        if not condition:
            raise ValueError(f"the outline {roi.name!r} {complaint}")

    pixels = np.asarray(roi.pixels, float) if np.size(roi.pixels) else np.empty((0, 2))
    require(
        pixels.shape[1:] == (2,) and np.all(pixels == np.rint(pixels)),
        "needs whole (row, column) pairs",
    )
    require(len(np.unique(pixels, axis=0)) == len(pixels), "lists a pixel twice")
    location = None if roi.location is None else np.asarray(roi.location, float)
    require(location is not None or len(pixels) > 0, "has neither pixels nor a location")
    require(location is None or location.shape == (2,), "needs a location of (row, column)")
    points = pixels if location is None else np.vstack([pixels, location])
    inside = np.all((points >= -0.5) & (points + 0.5 <= field_shape))
    require(inside, "reaches outside the field of {} × {} pixels".format(*field_shape))
    weights = None if roi.weights is None else np.asarray(roi.weights, np.float32)
    if weights is not None:
        usable = weights.shape == (len(pixels),) and np.all((weights > 0) & (weights < np.inf))
        require(usable, "needs a positive weight for each pixel")
    return Roi(str(roi.name), pixels.astype(np.intp), weights, location, roi.score)

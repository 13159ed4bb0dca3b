"""Score found cells against labelled ones, as the Neurofinder challenge does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class CellScores:
    """How two lists of cells agree. ``matches`` is ``(n, 2)``: true index, found index."""

    f1: float
    precision: float
    recall: float
    matches: np.ndarray


def score_cells(
    true_locations: ArrayLike, found_locations: ArrayLike, *, max_distance: float = 5.0
) -> CellScores:
    """Match centres one to one, and return the F1 score with its parts.

    Each true cell in turn takes the nearest found cell that is still free.

    Parameters
    ----------
    true_locations, found_locations : (n, 2)
        Centres as row, column.
    max_distance
        Centres match when they are closer than this, in pixels.
    """
    true = np.asarray(true_locations, float).reshape(-1, 2)
    found = np.asarray(found_locations, float).reshape(-1, 2)
    free = np.ones(len(found), bool)
    matches = []
    for index, location in enumerate(true):
        distances = np.where(free, np.hypot(*(found - location).T), np.inf)
        if distances.min(initial=np.inf) < max_distance:
            matches.append((index, distances.argmin()))
            free[distances.argmin()] = False
    return CellScores(
        f1=2 * len(matches) / max(len(true) + len(found), 1),
        precision=len(matches) / max(len(found), 1),
        recall=len(matches) / max(len(true), 1),
        matches=np.array(matches, int).reshape(-1, 2),
    )

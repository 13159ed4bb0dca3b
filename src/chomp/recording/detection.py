"""From a movie to its motion and cells."""

from pathlib import Path
from typing import Any

import numpy as np

from chomp.chunks import Frames
from chomp.imaging.motion import Registration
from chomp.imaging.registration import register
from chomp.io.arrays import open_array
from chomp.io.regions import read_centres


def find_motion(movie: Frames, *, correct_motion: bool, max_shift: float | None) -> Registration:
    """Register the movie, or else declare it still, with unknown correlations."""
    if correct_motion:
        return register(movie, max_shift=max_shift)
    return Registration.rigid(np.zeros((movie.shape[0], 2)))


def read_shapes(
    field_shape: tuple[int, ...], *, basis: str | Path | None, examples: str | Path | None
) -> dict[str, Any]:
    """Return what the user's files say about the cells' shape, as arguments of `find_cells`.

    ``basis`` is a ``.npy`` file or an earlier ``cells.h5``, and ``examples`` holds regions.
    """
    if basis and examples:
        raise ValueError("give either a basis or example cells to learn one from, not both")
    if examples:
        return {"examples": read_centres(examples, field_shape)}
    if basis:
        with open_array(basis, dataset="basis" if Path(basis).suffix == ".h5" else None) as atoms:
            return {"basis": atoms[:]}
    return {}

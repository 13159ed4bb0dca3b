"""Recover the sources' coefficients in every frame."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import splu

from chomp.chunks import Frames, as_frames, iter_chunks
from chomp.localisation.patches import PatchOperator
from chomp.localisation.screening import screen

_SMALLEST_PIVOT = 1e-10


def time_courses(frames: Frames | ArrayLike, basis: ArrayLike, locations: ArrayLike) -> np.ndarray:
    """Fit all sources together to each frame, by least squares.

    The field's background is left out, so a camera offset changes nothing. So are outlying
    pixels and light that the whole field shares.

    Parameters
    ----------
    frames : (n_frames, *field_shape)
        An array, a memory map or an HDF5 dataset, read in chunks.
    basis : (n_atoms, *patch_shape)
    locations : (n_sources, n_dims)

    Returns
    -------
    (n_frames, n_sources, n_atoms)
        The coefficients of the atoms as given; NaN in frames that were set aside.
    """
    frames = as_frames(frames)
    operator = PatchOperator(basis, frames.shape[1:])
    positions = operator.positions(locations)
    courses = np.full((frames.shape[0], len(positions), operator.n_atoms), np.nan)
    if not courses.size:
        return courses
    read = screen(frames, operator, lambda: ())
    is_used = np.ones(operator.field_shape)
    is_used[*read.allowances.pixels_set_aside.T] = 0
    design = (operator.design(positions) * is_used.ravel()).tocsr()
    try:
        gram = splu((design @ design.T).tocsc())
    except RuntimeError:
        gram = None
    if gram is None or np.abs(gram.U.diagonal()).min() < _SMALLEST_PIVOT:
        raise ValueError("the sources cannot be told apart: locations repeat or are too crowded")

    level = read.background.level
    fits = np.empty((read.seen.n_frames, design.shape[0]))
    for start, chunk in iter_chunks(read.frames):
        pixels = np.subtract(chunk.reshape(len(chunk), -1).T, level[:, None], order="C")
        fits[start : start + len(chunk)] = gram.solve(design @ pixels).T

    # The level's error shows in what the sources leave unexplained; a median ignores those missed.
    flat_fit = gram.solve(design.sum(axis=1))
    flat_residual = 1 - flat_fit @ design
    mean_residual = read.seen.mean - level - fits.mean(axis=0) @ design
    telling = np.abs(flat_residual) > np.abs(flat_residual).max() / 2 + _SMALLEST_PIVOT
    if telling.any():
        fits -= np.median(mean_residual[telling] / flat_residual[telling]) * flat_fit
    kept = np.delete(np.arange(len(courses)), read.allowances.frames_set_aside)
    courses[kept] = fits.reshape(len(kept), len(positions), -1) @ np.linalg.inv(operator.mixing)
    return courses

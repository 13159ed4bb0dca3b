"""Recover the sources' coefficients in every frame."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import splu

from chomp.chunks import Frames, as_frames, iter_chunks
from chomp.localisation.patches import PatchOperator
from chomp.localisation.sums import check_finite

_SMALLEST_PIVOT = 1e-10


def time_courses(frames: Frames | ArrayLike, basis: ArrayLike, locations: ArrayLike) -> np.ndarray:
    """Fit all sources together to each frame, by least squares.

    The field's constant background is left out, so a camera offset changes nothing.

    Parameters
    ----------
    frames : (n_frames, *field_shape)
        An array, a memory map or an HDF5 dataset, read in chunks.
    basis : (n_atoms, *patch_shape)
    locations : (n_sources, n_dims)

    Returns
    -------
    (n_frames, n_sources, n_atoms)
        The coefficients of the atoms as given.
    """
    frames = as_frames(frames)
    operator = PatchOperator(basis, frames.shape[1:])
    positions = operator.positions(locations)
    n_frames = frames.shape[0]
    if not len(positions) or not n_frames:
        return np.empty((n_frames, len(positions), operator.n_atoms))
    design = operator.design(positions)
    try:
        gram = splu((design @ design.T).tocsc())
    except RuntimeError:
        gram = None
    if gram is None or np.abs(gram.U.diagonal()).min() < _SMALLEST_PIVOT:
        raise ValueError("the sources cannot be told apart: locations repeat or are too crowded")

    fits = np.empty((n_frames, design.shape[0]))
    mean = np.zeros(design.shape[1])
    for start, chunk in iter_chunks(frames):
        pixels = np.ascontiguousarray(chunk.reshape(len(chunk), -1).T, float)
        mean += pixels.sum(axis=1) / n_frames
        if not np.isfinite(mean).all():
            check_finite(chunk, start)
        fits[start : start + len(chunk)] = gram.solve(design @ pixels).T

    # The background shows in what the sources leave unexplained; a median ignores those missed.
    flat_fit = gram.solve(design.sum(axis=1))
    flat_residual, mean_residual = 1 - flat_fit @ design, mean - fits.mean(axis=0) @ design
    telling = np.abs(flat_residual) > np.abs(flat_residual).max() / 2 + _SMALLEST_PIVOT
    if telling.any():
        fits -= np.median(mean_residual[telling] / flat_residual[telling]) * flat_fit
    unmixed = fits.reshape(-1, operator.n_atoms) @ np.linalg.inv(operator.mixing)
    return unmixed.reshape(n_frames, len(positions), operator.n_atoms)

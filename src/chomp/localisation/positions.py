"""Place sources between pixels, at the peak of the energy that the atoms explain."""

from functools import cache

import numpy as np

from chomp.localisation.patches import PatchOperator

_FARTHEST = 0.75  # pixels; a peak beyond that belongs to another position


def stencils(operator: PatchOperator, positions: np.ndarray) -> np.ndarray:
    """Return each position's block of 3 a side, ``(n, 3 ** n_dims)``; −1 is off the field."""
    shape = operator.position_shape
    around = np.stack(np.unravel_index(positions, shape), axis=1)[:, None] + _steps(len(shape))
    inside = ((around >= 0) & (around < shape)).all(axis=2)
    return np.where(inside, np.ravel_multi_index(tuple(around.T), shape, mode="clip").T, -1)


def peaks(operator: PatchOperator, positions: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Return the centres, ``(n, n_dims)``, from each source's energy on its `stencils`.

    The energy's logarithm is fitted by a quadratic, which is exact for a Gaussian. The atoms
    themselves give its curvature where the stencil leaves the field.
    """
    n_dims = len(operator.field_shape)
    centres = operator.locations(positions).astype(float)
    steps = _steps(n_dims)
    rows, columns = np.triu_indices(n_dims)
    design = np.column_stack([np.ones(len(steps)), steps, steps[:, rows] * steps[:, columns]])
    usable = (stencils(operator, positions) >= 0) & (energies > 0)
    relative = np.where(usable, energies, 0)
    relative /= np.maximum(relative.max(axis=1, keepdims=True), np.finfo(float).tiny)

    # A logarithm is as precise as its value is large. A weak prior holds what is not measured.
    expected = np.zeros(design.shape[1])
    expected[1 + n_dims + np.flatnonzero(rows == columns)] = np.log(
        np.clip(operator.step_overlaps, 0.01, 0.999)
    )
    prior = np.diag(np.where(np.arange(len(expected)) > n_dims, 1e-4, 1e-9))
    weighted = design.T * relative[:, None] ** 2
    logs = np.log(np.where(usable, relative, 1))[..., None]
    fits = np.linalg.solve(weighted @ design + prior, weighted @ logs + (prior @ expected)[:, None])

    curvature = np.zeros((len(positions), n_dims, n_dims))
    curvature[:, rows, columns] = fits[:, 1 + n_dims :, 0]
    curvature += curvature.mT
    is_peak = np.linalg.eigvalsh(curvature)[:, -1] < 0
    shifts = -np.linalg.solve(curvature[is_peak], fits[is_peak, 1 : 1 + n_dims])[..., 0]
    centres[is_peak] += shifts.clip(-_FARTHEST, _FARTHEST)
    return centres


def centres_from_map(
    operator: PatchOperator, positions: np.ndarray, energy: np.ndarray
) -> np.ndarray:
    """Return the `peaks` of every position's energy, less the noise's and the other sources'.

    Rough atoms mean nothing between pixels, so their sources stay on whole ones.
    """
    if not operator.is_smooth or not len(positions):
        return operator.locations(positions).astype(float)
    from scipy.ndimage import convolve  # slow to import, and rough atoms do not need it

    excess = energy - np.quantile(energy, 0.25)
    shares = np.sum(operator.overlaps**2, axis=(0, 1)).reshape(operator.overlap_shape)
    shares /= operator.n_atoms
    strengths = np.zeros(operator.n_positions)
    strengths[positions] = excess[positions]
    explained = convolve(strengths.reshape(operator.position_shape), shares, mode="constant")
    padded = np.pad(shares, 1)
    own = padded[*(_steps(shares.ndim) + np.array(padded.shape) // 2).T]
    left = (excess - explained.ravel())[stencils(operator, positions)]
    return peaks(operator, positions, left + np.outer(excess[positions], own))


@cache
def _steps(n_dims: int) -> np.ndarray:
    return np.indices((3,) * n_dims).reshape(n_dims, -1).T - 1

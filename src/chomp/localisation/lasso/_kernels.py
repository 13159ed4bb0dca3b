"""The ADMM iteration for a working set of groups, vectorised over frames."""

import math

import numpy as np

from chomp.compiled import kernel, subroutine

_RELAXATION = 1.6  # Boyd et al. 2011, section 3.4.3


@subroutine
def _solve(factor: np.ndarray, first: int, n_rows: int, x: np.ndarray) -> None:
    """Solve ``L Lᵀ x = x`` for each column, for a block of L in LAPACK's lower banded form."""
    n_bands = len(factor)
    for row in range(n_rows):
        for band in range(1, min(n_bands, row + 1)):
            entry = factor[band, first + row - band]
            if entry != 0:
                for t in range(x.shape[1]):
                    x[row, t] -= entry * x[row - band, t]
        for t in range(x.shape[1]):
            x[row, t] /= factor[0, first + row]
    for row in range(n_rows - 1, -1, -1):
        for band in range(1, min(n_bands, n_rows - row)):
            entry = factor[band, first + row]
            if entry != 0:
                for t in range(x.shape[1]):
                    x[row, t] -= entry * x[row + band, t]
        for t in range(x.shape[1]):
            x[row, t] /= factor[0, first + row]


@kernel
def iterate(
    factor: np.ndarray,
    projections: np.ndarray,
    working: np.ndarray,
    rho: np.ndarray,
    penalty: float,
    n_iterations: int,
    z: np.ndarray,
    u: np.ndarray,
    norms: np.ndarray,
) -> None:
    """Take steps of scaled ADMM with a step size ``rho`` for each group, and note their ``norms``.

    ``factor`` is the Cholesky factor of ``AᵀA + diag(rho)``. The coefficients ``z`` and their
    dual ``u`` are ``(n_groups, n_atoms, n_columns)``, for the ``working`` rows of ``projections``.
    Groups that overlap none before them start a new problem, which is solved while in cache.
    """
    n_groups, n_atoms, n_columns = z.shape
    size = n_atoms * n_columns
    x = np.empty((n_groups * n_atoms, n_columns))
    first = reach = 0
    for last in range(n_groups):
        for row in range(last * n_atoms, (last + 1) * n_atoms):
            for band in range(len(factor)):
                if factor[band, row] != 0:
                    reach = max(reach, row + band)
        if reach >= (last + 1) * n_atoms:
            continue
        for _ in range(n_iterations):
            for g in range(first, last + 1):
                for k in range(n_atoms):
                    row, target = (g - first) * n_atoms + k, projections[working[g], k]
                    for t in range(n_columns):
                        x[row, t] = target[t] + rho[g] * (z[g, k, t] - u[g, k, t])
            _solve(factor, first * n_atoms, (last + 1 - first) * n_atoms, x)
            for g in range(first, last + 1):
                solved = x[(g - first) * n_atoms : (g - first + 1) * n_atoms].reshape(size)
                length = _shrink(solved, z[g].reshape(size), u[g].reshape(size), penalty / rho[g])
                norms[working[g]] = length
        first = last + 1


@subroutine
def _shrink(x: np.ndarray, z: np.ndarray, u: np.ndarray, threshold: float) -> float:
    """Update one group's coefficients and dual, and return the coefficients' norm."""
    energy = 0.0
    for i in range(len(x)):
        u[i] += _RELAXATION * x[i] + (1 - _RELAXATION) * z[i]
        energy += u[i] * u[i]
    length = max(math.sqrt(energy) - threshold, 0.0)
    kept = length / math.sqrt(energy) if length else 0.0
    for i in range(len(x)):
        z[i] = kept * u[i]
        u[i] -= z[i]
    return length


@kernel
def correlate(
    projections: np.ndarray,
    overlaps: np.ndarray,
    slots: np.ndarray,
    steps: np.ndarray,
    position_at: np.ndarray,
    row_of: np.ndarray,
    norms: np.ndarray,
    z: np.ndarray,
    correlations: np.ndarray,
) -> tuple[float, float]:
    """Set each position's ``‖A_lᵀ(Y − AX)‖``, and return ``⟨Y, AX⟩`` and ``‖AX‖²``."""
    n_positions, n_atoms, n_columns = projections.shape
    fit = np.empty(n_columns)
    explained = fitted = 0.0
    for position in range(n_positions):
        energy = 0.0
        for j in range(n_atoms):
            for t in range(n_columns):
                fit[t] = 0
            for d in range(len(steps)):
                other = position_at[slots[position] - steps[d]]
                if other >= 0 and norms[other] > 0:
                    for k in range(n_atoms):
                        overlap, course = overlaps[j, k, d], z[row_of[other], k]
                        for t in range(n_columns):
                            fit[t] += overlap * course[t]
            target = projections[position, j]
            for t in range(n_columns):
                energy += (target[t] - fit[t]) ** 2
            if norms[position] > 0:
                course = z[row_of[position], j]
                for t in range(n_columns):
                    explained += target[t] * course[t]
                    fitted += fit[t] * course[t]
        correlations[position] = math.sqrt(energy)
    return explained, fitted

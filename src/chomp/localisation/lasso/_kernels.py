"""The ADMM iteration for a working set of groups, vectorised over frames."""

import math

import numpy as np

from chomp.compiled import kernel, subroutine

_RELAXATION = 1.6  # Boyd et al. 2011, section 3.4.3


@subroutine
def _solve(factor: np.ndarray, x: np.ndarray) -> None:
    """Solve ``L Lᵀ x = x`` for each column, given L in LAPACK's lower banded form."""
    n_bands, n_rows = factor.shape
    for row in range(n_rows):
        for band in range(1, min(n_bands, row + 1)):
            entry = factor[band, row - band]
            if entry != 0:
                for t in range(x.shape[1]):
                    x[row, t] -= entry * x[row - band, t]
        for t in range(x.shape[1]):
            x[row, t] /= factor[0, row]
    for row in range(n_rows - 1, -1, -1):
        for band in range(1, min(n_bands, n_rows - row)):
            entry = factor[band, row]
            if entry != 0:
                for t in range(x.shape[1]):
                    x[row, t] -= entry * x[row + band, t]
        for t in range(x.shape[1]):
            x[row, t] /= factor[0, row]


@kernel
def iterate(
    factor: np.ndarray,
    target: np.ndarray,
    rho: np.ndarray,
    penalty: float,
    n_iterations: int,
    z: np.ndarray,
    u: np.ndarray,
) -> None:
    """Take steps of scaled ADMM with a step size ``rho`` for each group.

    ``factor`` is the Cholesky factor of ``AᵀA + diag(rho)`` and ``target`` is ``AᵀY``.
    ``target``, the coefficients ``z`` and their dual ``u`` have a row for each group.
    """
    n_groups, size = z.shape
    x = np.empty_like(z)
    for _ in range(n_iterations):
        for g in range(n_groups):
            for i in range(size):
                x[g, i] = target[g, i] + rho[g] * (z[g, i] - u[g, i])
        _solve(factor, x.reshape(factor.shape[1], -1))
        for g in range(n_groups):
            energy = 0.0
            for i in range(size):
                u[g, i] += _RELAXATION * x[g, i] + (1 - _RELAXATION) * z[g, i]
                energy += u[g, i] * u[g, i]
            kept = max(1 - penalty / (rho[g] * math.sqrt(energy)), 0.0)
            for i in range(size):
                z[g, i] = kept * u[g, i]
                u[g, i] -= z[g, i]

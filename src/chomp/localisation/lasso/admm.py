"""The group lasso ``min ½‖Y − AX‖² + λ Σ_l ‖X_l‖``, by ADMM on a growing working set."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky_banded
from scipy.ndimage import maximum_filter
from scipy.sparse import coo_array

from chomp.localisation.lasso import _kernels as kernels
from chomp.localisation.patches import PatchOperator
from chomp.localisation.sums import projection_energy

_STEPS_PER_CHECK = 8
_RHO_RANGE = (0.01, 3.0)


class Solution(NamedTuple):
    """By position, ``‖X_l‖`` and ``‖A_lᵀ(Y − AX)‖``; and how good the solution is."""

    norms: np.ndarray
    correlations: np.ndarray
    objective: float
    duality_gap: float
    n_iterations: int


def solve(
    data: np.ndarray, operator: PatchOperator, penalty: float, tolerance: float, max_iterations: int
) -> Solution:
    """Solve for ``data``, ``(n_pixels, n_columns)``, until the relative duality gap is met."""
    n_atoms, n_columns = operator.n_atoms, data.shape[1]
    energy = float(np.vdot(data, data))
    norms = np.zeros(operator.n_positions)
    working, z = np.empty(0, np.int64), np.empty((0, n_atoms * n_columns))
    residual, n_iterations = data, 0
    while True:
        correlations = np.sqrt(projection_energy(residual.T, operator))
        left, explained = float(np.vdot(residual, residual)), float(np.vdot(residual, data))
        objective = left / 2 + penalty * norms.sum()
        gap = _relative_gap(objective, left, explained, penalty, correlations.max())
        if gap <= tolerance or n_iterations >= max_iterations or not energy:
            return Solution(norms, correlations, objective, gap, n_iterations)

        kept = z[norms[working] > 0]
        working = np.flatnonzero(
            (norms > 0) | _worth_trying(correlations, norms, penalty, operator)
        )
        z = np.zeros((len(working), n_atoms * n_columns))
        z[norms[working] > 0] = kept
        design = operator.design(working)
        u = (design @ residual).reshape(z.shape)
        target = (design @ data).reshape(z.shape)
        gram = (design @ design.T).tocoo()
        norms[working] = np.linalg.norm(z, axis=1)

        # A group's step size is the penalty's curvature at its expected norm.
        expected = np.maximum(norms[working], correlations[working] - penalty)
        rho = np.clip(penalty / np.maximum(expected, 1e-12 * penalty), *_RHO_RANGE)
        u /= rho[:, None]
        factor = _factorise(gram, np.repeat(rho, n_atoms))
        kernels.iterate(factor, target, rho, penalty, _STEPS_PER_CHECK, z, u)
        n_iterations += _STEPS_PER_CHECK
        norms[working] = np.linalg.norm(z, axis=1)
        residual = data - design.T @ z.reshape(-1, n_columns)


def _relative_gap(
    objective: float, left: float, explained: float, penalty: float, largest: float
) -> float:
    """Compare with the dual value of the residual, shrunk until no correlation exceeds λ."""
    shrink = penalty / max(largest, penalty)
    dual = shrink * explained - shrink**2 * left / 2
    return (objective - dual) / objective if objective else 0.0


def _worth_trying(
    correlations: np.ndarray, norms: np.ndarray, penalty: float, operator: PatchOperator
) -> np.ndarray:
    """Mark the zero groups that break the optimality condition most in their neighbourhood."""
    excess = np.where(norms > 0, 0, correlations - penalty).reshape(operator.position_shape)
    return ((excess > 0) & (excess >= 0.5 * maximum_filter(excess, operator.patch_shape))).ravel()


def _factorise(gram: coo_array, rho: np.ndarray) -> np.ndarray:
    lower = gram.row >= gram.col
    bands = (gram.row - gram.col)[lower]
    banded = np.zeros((bands.max() + 1, len(rho)))
    banded[bands, gram.col[lower]] = gram.data[lower]
    banded[0] += rho
    return np.ascontiguousarray(cholesky_banded(banded, lower=True, check_finite=False))

"""The group lasso ``min ½‖Y − AX‖² + λ Σ_l ‖X_l‖``, by ADMM on a growing working set."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky_banded
from scipy.ndimage import maximum_filter
from scipy.sparse import coo_array

from chomp.chunks import progress_listener
from chomp.localisation.lasso import _kernels as kernels
from chomp.localisation.patches import PatchOperator, neighbour_tables

# Tuned on the paper's fields, with noise from 0.001 to 4, and on Gaussian spots.
_STEPS_PER_CHECK = 8
_RHO_RANGE = (1e-6, 3.0)
_RHO_STEP = 4.0  # the most by which a step size changes between checks …
_RHO_PATIENCE = 40  # … which fades after this many checks, as ADMM needs to converge
_DESIGN_VALUES = 2**22


class Solution(NamedTuple):
    """By position, ``‖X_l‖`` and ``‖A_lᵀ(Y − AX)‖``; and how good the solution is."""

    norms: np.ndarray
    correlations: np.ndarray
    objective: float
    duality_gap: float
    n_iterations: int


def project(data: np.ndarray, operator: PatchOperator) -> np.ndarray:
    """Return ``AᵀY``, ``(n_positions, n_atoms, n_columns)``, for Y with a row for each pixel."""
    n_parts = 1 + operator.n_positions * operator.atoms.size // _DESIGN_VALUES
    parts = np.array_split(np.arange(operator.n_positions), n_parts)
    products = [operator.design(positions) @ data for positions in parts]
    whole = products[0] if n_parts == 1 else np.concatenate(products)
    return whole.reshape(operator.n_positions, operator.n_atoms, -1)


def solve(
    projections: np.ndarray,
    energy: float,
    operator: PatchOperator,
    penalty: float,
    tolerance: float,
    max_iterations: int,
) -> Solution:
    """Solve from ``AᵀY`` and ``‖Y‖²``, until the relative duality gap is met."""
    tables = neighbour_tables(operator.position_shape, operator.overlap_shape)
    norms, correlations = np.zeros((2, operator.n_positions))
    steps, row_of = np.zeros(operator.n_positions), np.full(operator.n_positions, -1)
    working = np.empty(0, np.int64)
    z, u = np.empty((2, 0, *projections.shape[1:]))
    n_checks = 0
    while True:
        explained, fitted = kernels.correlate(
            projections, operator.overlaps, *tables, row_of, norms, z, correlations
        )
        left = energy - 2 * explained + fitted
        objective = left / 2 + penalty * norms.sum()
        gap = _relative_gap(objective, left, energy - explained, penalty, correlations.max())
        if gap <= tolerance or n_checks * _STEPS_PER_CHECK >= max_iterations or not energy:
            return Solution(norms, correlations, objective, gap, n_checks * _STEPS_PER_CHECK)
        if listener := progress_listener.get():
            listener(int(-np.log2(min(gap, 1))), int(-np.log2(tolerance)))

        # A group that has just fallen to zero keeps its place while it still breaks the condition.
        stays = (norms > 0) | ((row_of >= 0) & (correlations > penalty))
        working = np.flatnonzero(stays | _worth_trying(correlations, norms, penalty, operator))
        # A group's step size is the penalty's curvature at its expected norm.
        expected = np.maximum(norms[working], correlations[working] - penalty)
        rho = np.clip(penalty / np.maximum(expected, 1e-12 * penalty), *_RHO_RANGE)
        before, is_old = steps[working], row_of[working] >= 0
        most = _RHO_STEP ** min(1, (_RHO_PATIENCE / (n_checks + 1)) ** 2)
        rho[is_old] = rho.clip(before / most, before * most)[is_old]
        z, u = _carry_over(z, u, row_of[working], before / rho)
        row_of[:], steps[working] = -1, rho
        row_of[working] = np.arange(len(working))

        design = operator.design(working)
        factor = _factorise((design @ design.T).tocoo(), np.repeat(rho, operator.n_atoms))
        norms[:] = 0
        kernels.iterate(factor, projections, working, rho, penalty, _STEPS_PER_CHECK, z, u, norms)
        n_checks += 1


def _carry_over(
    z: np.ndarray, u: np.ndarray, rows: np.ndarray, rescale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and the scaled dual of a new working set; new groups start at 0."""
    if not len(z):
        return tuple(np.zeros((2, len(rows), *z.shape[1:])))
    z, u = z[rows], u[rows]
    z[rows < 0] = 0
    u *= np.where(rows < 0, 0, rescale)[:, None, None]
    return z, u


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

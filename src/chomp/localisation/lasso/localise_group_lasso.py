"""The paper's baseline: the group lasso, with one group for each position's time courses."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpstrf
from scipy.special import chdtri

from chomp.chunks import Frames, as_frames, iter_chunks
from chomp.localisation.covariance import LaggedProducts
from chomp.localisation.lasso.admm import solve
from chomp.localisation.levels import background_level, noise_level
from chomp.localisation.memory import check_memory
from chomp.localisation.patches import PatchOperator
from chomp.localisation.refit.localise_refit import confirm
from chomp.localisation.sources import Sources, check_positive, check_stop
from chomp.localisation.sums import scan

_NOISE_FIELDS_WITH_A_GROUP = 0.05
_COPIES_OF_FRAMES = 4


@dataclass(frozen=True, eq=False)
class LassoSources(Sources):
    """`Sources`, with the solver's report. ``duality_gap`` is relative to ``objective``."""

    penalty: float
    objective: float
    duality_gap: float
    n_iterations: int
    converged: bool


def localise_group_lasso(
    frames: Frames | ArrayLike,
    basis: ArrayLike,
    *,
    n_sources: int | None = None,
    noise_std: float | None = None,
    penalty: float | None = None,
    tolerance: float = 1e-4,
    max_iterations: int = 5000,
    false_alarm_rate: float = 0.05,
) -> LassoSources:
    """Find sources by solving ``min ½‖Y − AX‖² + λ Σ_l ‖X_l‖`` with ADMM (Boyd et al. 2011).

    A places the orthonormalised atoms at every position, and Y is the frames less their
    constant background. A position's score is ``‖X_l‖`` or, where that is zero, the negative
    amount by which its correlation with the residual falls short of λ.

    Parameters
    ----------
    frames : (n_frames, *field_shape)
        Read in chunks, but held as up to ``2 · n_pixels`` frames of float64.
    basis : (n_atoms, *patch_shape)
    n_sources, false_alarm_rate
        How many to return; by default, those that pass the test of `localise_refit`.
    noise_std
        One level for the field. Estimated by default.
    penalty
        λ, in the frames' units. By default, the least that keeps all groups at zero in 95% of
        fields of pure noise: about ``noise_std · (√(n_atoms · n_frames) + 2.6)``.
    tolerance
        The duality gap to reach, as a share of the objective.
    """
    frames = as_frames(frames)
    operator = PatchOperator(basis, frames.shape[1:])
    check_stop(n_sources, false_alarm_rate, operator.n_positions)
    check_positive(noise_std=noise_std, penalty=penalty, tolerance=tolerance)
    n_pixels = math.prod(operator.field_shape)
    n_held = n_pixels * min(frames.shape[0], 2 * n_pixels)
    check_memory(8 * _COPIES_OF_FRAMES * n_held, "the group lasso")
    products = [LaggedProducts(operator)] if n_sources is None else []
    seen = scan(frames, products)
    level = noise_std or noise_level(seen.mean, seen.variance, seen.n_frames)
    if penalty is None:
        tail = _NOISE_FIELDS_WITH_A_GROUP / operator.n_positions
        penalty = level * math.sqrt(chdtri(operator.n_atoms * seen.n_frames, tail))
    data = _columns(frames, background_level(seen.mean, seen.variance, seen.n_frames))
    solution = solve(data, operator, float(penalty), tolerance, max_iterations)

    slack = np.minimum(solution.correlations - penalty, 0)
    all_scores = np.where(solution.norms > 0, solution.norms, slack)
    ranking = np.argsort(-all_scores, kind="stable")

    def first_picks(n_picks: int) -> tuple[np.ndarray, np.ndarray]:
        return ranking[:n_picks], all_scores[ranking[:n_picks]]

    if n_sources is None:
        moments = products[0].moments(seen)
        positions, scores = confirm(first_picks, moments, operator, noise_std, false_alarm_rate)
    else:
        positions, scores = first_picks(n_sources)
    return LassoSources(
        operator.locations(positions),
        scores,
        level,
        penalty=penalty,
        objective=solution.objective,
        duality_gap=solution.duality_gap,
        n_iterations=solution.n_iterations,
        converged=solution.duality_gap <= tolerance,
    )


def _columns(frames: Frames, background: float) -> np.ndarray:
    """Return Y as ``(n_pixels, n_frames)``, or a narrower matrix with the same ``YYᵀ``.

    The objective and the groups' norms depend on the frames only through that product.
    """
    n_frames, n_pixels = frames.shape[0], math.prod(frames.shape[1:])
    is_long = n_frames > 2 * n_pixels
    data = np.zeros((n_pixels, n_pixels if is_long else n_frames))
    for start, chunk in iter_chunks(frames):
        rows = np.subtract(chunk.reshape(len(chunk), -1), background, dtype=float)
        if is_long:
            data += rows.T @ rows
        else:
            data[:, start : start + len(rows)] = rows.T
    if not is_long:
        return data
    factor, pivots, rank, _ = dpstrf(data, lower=True)
    return np.ascontiguousarray(np.tril(factor)[np.argsort(pivots), : max(rank, 1)])

"""The paper's baseline: the group lasso, with one group for each position's time courses."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpstrf
from scipy.special import chdtri

from chomp.chunks import Frames, as_frames, iter_chunks
from chomp.localisation.covariance import LaggedProducts, LocalMoments, window_shape
from chomp.localisation.lasso.admm import project, solve
from chomp.localisation.limits import check_memory
from chomp.localisation.patches import PatchOperator
from chomp.localisation.positions import centres_from_map
from chomp.localisation.refit.detection import detect_among
from chomp.localisation.refit.noise_correlation import noise_correlation
from chomp.localisation.screening import screen
from chomp.localisation.sources import LassoSources, check_positive, check_stop

_NOISE_FIELDS_WITH_A_GROUP = 0.05
_COPIES_OF_FRAMES = 3  # beside their projections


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
    background. A position's score is ``‖X_l‖`` or, where that is zero, the negative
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
        fields of pure noise: about ``noise_std · (√(n_atoms · n_frames) + 2.6)``, if the noise
        is white.
    tolerance
        The duality gap to reach, as a share of the objective.
    max_iterations
        Of ADMM, after which the result says that it has not ``converged``.
    """
    frames = as_frames(frames)
    operator = PatchOperator(basis, frames.shape[1:])
    check_stop(n_sources, false_alarm_rate, operator.n_positions)
    check_positive(noise_std=noise_std, penalty=penalty, tolerance=tolerance)
    n_pixels = math.prod(operator.field_shape)
    n_held = n_pixels * min(frames.shape[0], 2 * n_pixels)
    check_memory(8 * (_COPIES_OF_FRAMES + operator.n_atoms) * n_held, "the group lasso")
    read = screen(frames, operator, lambda: (LaggedProducts(operator, frames.shape[0]),))
    seen, background = read.seen, read.background
    mean = background.flatten(seen.mean)
    moments = read.sums[0].moments(seen, mean)
    level = noise_std or background.noise_std
    penalty = penalty or level * _silencing_penalty(moments, operator)
    data = _columns(read.frames, seen.mean - background.texture_trust * mean)
    projections, energy = project(data, operator), float(np.vdot(data, data))
    del data
    solution = solve(projections, energy, operator, float(penalty), tolerance, max_iterations)

    slack = np.minimum(solution.correlations - penalty, 0)
    all_scores = np.where(solution.norms > 0, solution.norms, slack)
    ranking = np.argsort(-all_scores, kind="stable")

    def first_picks(n_picks: int) -> tuple[np.ndarray, np.ndarray]:
        return ranking[:n_picks], all_scores[ranking[:n_picks]]

    if n_sources is None:
        found, positions, scores = detect_among(
            first_picks, moments, operator, noise_std, false_alarm_rate
        )
        centres, allowances = found.centres(positions), found.extend(read.allowances)
    else:
        positions, scores = first_picks(n_sources)
        energies = np.einsum("lkt,lkt->l", projections, projections)
        centres = centres_from_map(operator, positions, energies)
        allowances = read.allowances
    return LassoSources(
        operator.locations(positions),
        scores,
        level,
        centres,
        allowances,
        penalty=penalty,
        objective=solution.objective,
        duality_gap=solution.duality_gap,
        n_iterations=solution.n_iterations,
        converged=solution.duality_gap <= tolerance,
    )


def _silencing_penalty(moments: LocalMoments, operator: PatchOperator) -> float:
    """Return the λ, in units of the noise, that pure noise seldom passes anywhere in the field."""
    gain, correlation = 1.0, noise_correlation(moments, operator)
    if correlation.size:
        shapes = zip(window_shape(operator.patch_shape), operator.patch_shape, strict=True)
        margins = [((outer - inner) // 2,) * 2 for outer, inner in shapes]
        atoms = np.pad(operator.atoms.reshape(operator.basis.shape), [(0, 0), *margins])
        atoms = atoms.reshape(operator.n_atoms, -1)
        added_noise = correlation[0, 0] - 1
        gain = np.trace(atoms @ correlation @ atoms.T) / operator.n_atoms - added_noise
        gain = max(gain, 1 / len(operator.taps))
    tail = _NOISE_FIELDS_WITH_A_GROUP / operator.n_positions
    squares = chdtri(operator.n_atoms * moments.n_samples, tail)
    return math.sqrt(gain * squares * moments.n_frames / moments.n_samples)


def _columns(frames: Frames, background: np.ndarray) -> np.ndarray:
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

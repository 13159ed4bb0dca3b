"""Localisation by likelihood, with the chosen sources projected out exactly."""

import numpy as np
from numpy.typing import ArrayLike

from chomp.chunks import Frames, as_array, as_frames
from chomp.localisation.covariance import LaggedProducts
from chomp.localisation.patches import PatchOperator
from chomp.localisation.pursuit.cumulants import cumulants_for
from chomp.localisation.pursuit.greedy import Pursuit
from chomp.localisation.refit.detection import Detection, detect, detect_among
from chomp.localisation.refit.search import is_costly
from chomp.localisation.screening import screen
from chomp.localisation.sources import Allowances, RefitSources, check_stop


def localise_refit(
    frames: Frames | ArrayLike,
    basis: ArrayLike,
    *,
    n_sources: int | None = None,
    noise_std: ArrayLike | None = None,
    false_alarm_rate: float = 0.05,
) -> RefitSources:
    """Find sources by their log likelihood ratio, each given all the others.

    A candidate's atoms are made orthogonal to its chosen neighbours'. In units of the noise,
    with m the mean of the frames' projections on them and e the eigenvalues of their
    covariance (at least 1), its score is ``T‖m‖²/2 + (T − 1)/2 · Σ(e − 1 − ln e)``.
    Sources are added, moved, merged and dropped by that score until nothing changes.
    The result's ``allowances`` say where the frames departed from the model.

    Parameters
    ----------
    frames : (n_frames, *field_shape)
        An array, a memory map or an HDF5 dataset, read in chunks.
    basis : (n_atoms, *patch_shape)
        With odd sides. Only its span matters.
    n_sources
        How many to return. By default, all that the test finds.
    noise_std : float or field_shape
        In the frames' units. By default it is estimated for each pixel.
    false_alarm_rate
        The share of fields of pure noise in which the test finds a source.

    Raises
    ------
    ValueError
        For values that are not finite, a basis that does not suit the field, or a problem
        that is too large.
    """
    frames = as_frames(frames)
    operator = PatchOperator(basis, frames.shape[1:])
    check_stop(n_sources, false_alarm_rate, operator.n_positions)
    noise_map = check_noise_map(noise_std, operator.field_shape)
    if is_costly(operator):
        found, level, allowances = _among_picks(
            frames, operator, noise_map, false_alarm_rate, n_sources
        )
    else:
        read = screen(frames, operator, lambda: (LaggedProducts(operator, frames.shape[0]),))
        moments = read.sums[0].moments(read.seen, read.background.flatten(read.seen.mean))
        found = detect(moments, operator, noise_map, false_alarm_rate, n_sources)
        level, allowances = read.background.level.mean(), read.allowances
    if n_sources is not None:
        found.resize(n_sources)
    return ranked(found.search.chosen(), found, level, allowances)


def ranked(
    positions: np.ndarray, found: Detection, level: float, allowances: Allowances
) -> RefitSources:
    """Return these positions as sources, best first."""
    scores, operator = found.search.scores()[positions], found.operator
    order = np.argsort(-scores, kind="stable")
    return RefitSources(
        locations=operator.locations(positions[order]),
        scores=scores[order],
        noise_std=np.sqrt(found.calibration.variance).reshape(operator.field_shape),
        positions=found.centres(positions[order]),
        allowances=found.extend(allowances),
        background=float(level + found.calibration.background),
    )


def check_noise_map(noise_std: ArrayLike | None, field_shape: tuple[int, ...]) -> np.ndarray | None:
    if noise_std is None:
        return None
    noise = as_array(noise_std).astype(float)
    if noise.shape not in ((), field_shape):
        raise ValueError(
            f"`noise_std` must be one number or shaped {field_shape}, not {noise.shape}"
        )
    if not (np.isfinite(noise) & (noise > 0)).all():
        raise ValueError("`noise_std` must be positive and finite")
    return noise


def _among_picks(
    frames: Frames,
    operator: PatchOperator,
    noise_map: np.ndarray | None,
    false_alarm_rate: float,
    n_sources: int | None,
) -> tuple[Detection, float, Allowances]:
    """Test only the picks of the pursuit, where a score for every position would take too long."""
    order = min(2, frames.shape[0])
    summary, background = cumulants_for(frames, operator, order, keep_covariance=True)
    weights = background.noise_std ** (-2.0 * np.arange(1, order + 1))

    def first_picks(n_picks: int) -> tuple[np.ndarray, np.ndarray]:
        return Pursuit(summary.statistics, operator, order).take(n_picks, weights, -1.0)

    moments = summary.local_moments()
    found, _, _ = detect_among(
        first_picks, moments, operator, noise_map, false_alarm_rate, n_sources, may_move=True
    )
    return found, background.level.mean(), summary.allowances

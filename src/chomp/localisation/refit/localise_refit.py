"""Localisation by likelihood, with the chosen sources projected out exactly."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chomp.chunks import Frames, as_frames
from chomp.localisation.covariance import LocalMoments, local_moments
from chomp.localisation.patches import PatchOperator
from chomp.localisation.refit.calibration import Calibration
from chomp.localisation.refit.false_alarms import score_threshold
from chomp.localisation.refit.search import Search
from chomp.localisation.sources import Sources, check_stop

_MAX_CALIBRATIONS = 6


@dataclass(frozen=True, eq=False)
class RefitSources(Sources):
    """`Sources`, with the constant that every pixel sits on."""

    background: float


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
    Noise that is correlated between pixels is allowed for, and so is a background that is not
    flat, against which a source's mean counts for less.

    Parameters
    ----------
    frames : (n_frames, *field_shape)
        An array, a memory map or an HDF5 dataset, read once, in chunks.
    basis : (n_atoms, *patch_shape)
        With odd sides. Only its span matters.
    n_sources
        How many to return. By default, all that the test finds.
    noise_std : float or field_shape
        In the frames' units. By default it is estimated for each pixel.
    false_alarm_rate
        The share of fields of pure noise, independent between frames, in which the test
        finds a source.

    Raises
    ------
    ValueError
        For values that are not finite, or a basis that does not suit the field.
    """
    frames = as_frames(frames)
    operator = PatchOperator(basis, frames.shape[1:])
    check_stop(n_sources, false_alarm_rate, operator.n_positions)
    noise_map = check_noise_map(noise_std, operator.field_shape)
    moments = local_moments(frames, operator)
    search, calibration = _detect(moments, operator, noise_map, false_alarm_rate, n_sources)
    if n_sources is not None:
        search.resize(n_sources)
    return ranked(search.chosen(), search, calibration, operator)


def confirm(
    first_picks: Callable[[int], tuple[np.ndarray, np.ndarray]],
    moments: LocalMoments,
    operator: PatchOperator,
    noise_std: float | None,
    false_alarm_rate: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Keep those of another method's picks that pass refit's test, in that method's order.

    ``first_picks(n)`` gives its first n positions and their scores. The list is made longer
    until its last quarter holds next to none of the sources.
    """
    n_picks = 2 * math.ceil(operator.n_positions / len(operator.taps)) + 16
    while True:
        positions, scores = first_picks(min(n_picks, operator.n_positions))
        search, _ = _detect(moments, operator, noise_std, false_alarm_rate, allowed=positions)
        passed = np.isin(positions, search.chosen())
        if len(positions) < n_picks or 100 * passed[n_picks * 3 // 4 :].sum() <= passed.sum():
            return positions[passed], scores[passed]
        n_picks *= 2


def ranked(
    positions: np.ndarray, search: Search, calibration: Calibration, operator: PatchOperator
) -> RefitSources:
    """Return these positions as sources, best first."""
    scores = search.scores()[positions]
    order = np.argsort(-scores, kind="stable")
    noise_map = np.sqrt(calibration.variance).reshape(operator.field_shape)
    locations = operator.locations(positions[order])
    return RefitSources(locations, scores[order], noise_map, calibration.background)


def check_noise_map(noise_std: ArrayLike | None, field_shape: tuple[int, ...]) -> np.ndarray | None:
    if noise_std is None:
        return None
    noise = np.asarray(noise_std, float)
    if noise.shape not in ((), field_shape):
        raise ValueError(f"noise_std must be one number or shaped {field_shape}, not {noise.shape}")
    if not (np.isfinite(noise) & (noise > 0)).all():
        raise ValueError("noise_std must be positive and finite")
    return noise


def _detect(
    moments: LocalMoments,
    operator: PatchOperator,
    noise_std: float | np.ndarray | None,
    false_alarm_rate: float,
    n_expected: int | None = None,
    allowed: np.ndarray | None = None,
) -> tuple[Search, Calibration]:
    """Find the significant sources, in turn with the background and noise that they leave."""
    threshold = score_threshold(operator, moments.n_frames, false_alarm_rate)
    search = Search(moments, operator, allowed)
    calibration = Calibration(moments, operator, noise_std)
    if n_expected and calibration.texture > 1:
        # Sources that cover the field look like texture, and a count makes it cheap to find out.
        search.assume(calibration.background, 1.0, calibration.variance, calibration.correlation)
        search.rescore()
        search.resize(n_expected)
        calibration.refine(search)
    for done in range(_MAX_CALIBRATIONS):
        before = search.chosen()
        if done and not calibration.refine(search):
            break
        calibration.apply(search)
        search.settle(threshold)
        if done != 1 and np.array_equal(before, search.chosen()):
            break
    return search, calibration

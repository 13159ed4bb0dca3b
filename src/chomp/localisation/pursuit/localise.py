"""Convolutional higher-order matching pursuit (Bohner & Sahani 2016)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from chomp.chunks import Frames, as_frames
from chomp.localisation.levels import noise_level
from chomp.localisation.patches import PatchOperator
from chomp.localisation.positions import centres_from_map
from chomp.localisation.pursuit.cumulants import Cumulants, check_order, cumulants_for
from chomp.localisation.pursuit.greedy import Pursuit
from chomp.localisation.sources import Sources, check_positive, check_stop
from chomp.localisation.symmetric import entries

_POSITIONS_PER_PICK = 4096  # adapting scans the field, so larger ones take several picks at a time


def localise(
    frames: Frames | ArrayLike | Cumulants,
    basis: ArrayLike,
    *,
    order: int = 2,
    n_sources: int | None = None,
    noise_std: float | None = None,
    min_gain: float | None = None,
    false_alarm_rate: float = 0.05,
    order_weights: Sequence[float] | Literal["adaptive"] | None = None,
    whiten: bool = False,
) -> Sources:
    """Find sources by greedy pursuit of the cumulants of orders 1 to ``order``.

    Each pick is the position of greatest gain ``Σ_r ‖Z_l^r‖² / σ_r²`` (Eq. 12), and its
    score is that gain. A position that wins again is subtracted again but listed once.

    Parameters
    ----------
    frames : (n_frames, *field_shape)
        An array, a memory map or an HDF5 dataset, read in chunks; or their `cumulants`.
    basis : (n_atoms, *patch_shape)
        With odd sides. Only its span matters.
    n_sources, min_gain
        Stop at this many sources, or when no gain exceeds this (the paper's γ).
    false_alarm_rate
        With neither of those, keep the picks that pass the test of `localise_refit`, which
        finds a source in this share of fields of pure noise.
    noise_std
        One level for the field, in the frames' units. Estimated by default.
    order_weights
        Each order's ``1 / σ_r²``, in units of the noise; the paper's by default.
        ``"adaptive"`` divides each order's gains by their spread, afresh at each pick
        or, in fields of over 4,096 positions, every few.
    whiten
        Divide each pixel by its standard deviation first, which suits uneven noise. The gains
        are then in those units, and ``noise_std`` serves only the automatic stop.

    Raises
    ------
    ValueError
        For values that are not finite, too few frames, or a basis that does not suit the field.
    """
    check_order(order)
    check_positive(noise_std=noise_std)
    if min_gain is not None and not min_gain >= 0:
        raise ValueError(f"`min_gain` must not be negative, but is {min_gain}")
    automatic = n_sources is None and min_gain is None
    if isinstance(frames, Cumulants):
        operator = PatchOperator(basis, frames.mean.shape)
        check_stop(n_sources, false_alarm_rate, operator.n_positions)
        summary = _checked(frames, operator, order, automatic, whiten)
        level = noise_std or noise_level(summary.mean, summary.variance, summary.n_frames)
    else:
        frames = as_frames(frames)
        operator = PatchOperator(basis, frames.shape[1:])
        check_stop(n_sources, false_alarm_rate, operator.n_positions)
        summary, background = cumulants_for(frames, operator, order, automatic, whiten=whiten)
        level = noise_std or background.noise_std
    weights = _weights(order_weights, operator, order, summary.n_frames, 1.0 if whiten else level)

    def first_picks(n_picks: int) -> tuple[np.ndarray, np.ndarray]:
        pursuit = Pursuit(summary.statistics, operator, order)
        if weights is None:
            return _take_adaptively(pursuit, n_picks, min_gain or 0.0)
        return pursuit.take(n_picks, weights, min_gain or 0.0)

    if automatic:
        from chomp.localisation.refit.detection import detect_among  # would slow a counted run

        found, positions, gains = detect_among(
            first_picks, summary.local_moments(), operator, noise_std, false_alarm_rate
        )
        centres, allowances = found.centres(positions), found.extend(summary.allowances)
    else:
        positions, gains = first_picks(operator.n_positions if n_sources is None else n_sources)
        centres = centres_from_map(operator, positions, _energy(summary, operator.n_atoms))
        allowances = summary.allowances
    return Sources(operator.locations(positions), gains, level, centres, allowances)


def _energy(summary: Cumulants, n_atoms: int) -> np.ndarray:
    """Return the mean square of each position's projections, as far as the cumulants hold it."""
    number = entries(n_atoms, summary.order)
    variances = [number[atom, atom] for atom in range(n_atoms) if summary.order > 1]
    return np.sum(summary.statistics[:n_atoms] ** 2, axis=0) + summary.statistics[variances].sum(0)


def paper_weights(operator: PatchOperator, order: int, n_frames: int, level: float) -> np.ndarray:
    """Return ``1 / σ_r²``, with ``σ_r² = (M^r − K^r) σ^{2r} / T`` from the paper's section 4."""
    n_atoms, n_pixels = operator.atoms.shape
    return np.array(
        [
            n_frames / max(n_pixels**r - n_atoms**r, 1) / level ** (2 * r)
            for r in range(1, order + 1)
        ]
    )


def _weights(
    given: Sequence[float] | str | None,
    operator: PatchOperator,
    order: int,
    n_frames: int,
    level: float,
) -> np.ndarray | None:
    """Return the fixed weights of the orders, or None if they adapt."""
    if given is None:
        return paper_weights(operator, order, n_frames, level)
    if isinstance(given, str):
        if given == "adaptive":
            return None
    else:
        weights = np.asarray(given, float)
        if weights.shape == (order,) and weights.min() >= 0 and 0 < weights.max() < np.inf:
            return weights / level ** (2.0 * np.arange(1, order + 1))
    raise ValueError(
        f"`order_weights` must be 'adaptive' or {order} weights, none negative and not all zero, "
        f"not {given!r}"
    )


def _take_adaptively(
    pursuit: Pursuit, n_picks: int, min_gain: float
) -> tuple[np.ndarray, np.ndarray]:
    positions: list[int] = []
    gains: list[float] = []
    while len(positions) < n_picks:
        order_gains = pursuit.order_gains()
        spread = order_gains.std(axis=1)
        step = min(-(-order_gains.shape[1] // _POSITIONS_PER_PICK), n_picks - len(positions))
        pick, gain = pursuit.take(step, 1 / np.where(spread > 0, spread, np.inf), min_gain)
        if not pick.size:
            break
        positions.extend(pick)
        gains.extend(gain)
    return np.array(positions, np.int64), np.array(gains)


def _checked(
    summary: Cumulants, operator: PatchOperator, order: int, automatic: bool, whiten: bool
) -> Cumulants:
    scale = np.abs(operator.basis).max()
    if summary.basis.shape != operator.basis.shape or (
        np.abs(summary.basis - operator.basis).max() > 1e-6 * scale
    ):
        raise ValueError("these cumulants were computed with another basis")
    if order > summary.order:
        raise ValueError(f"these cumulants hold orders 1 to {summary.order}, not {order}")
    if whiten:
        raise ValueError("`whiten` needs the frames, not their cumulants")
    if automatic and not summary.covariance.size:
        raise ValueError("these cumulants kept no covariance: give `n_sources` or `min_gain`")
    return summary

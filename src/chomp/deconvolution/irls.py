"""Iteratively reweighted least squares for ``misfit(w) + penalty * ‖w‖₁``.

Each step replaces the Laplace prior on the innovations ``w`` by a Gaussian one, and a Kalman
smoother solves the model that results. The classical step takes the variance ``|w| / penalty`` and
converges linearly. This one takes ``|w| / slack``, where the slack is the penalty less the
smoother's latest score, and moves the mean to match. That is Newton's method on the same smoothed
problem in primal-dual form, and it needs about ten steps. The smoothing ε shrinks at each one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chomp.compiled import kernel
from chomp.deconvolution.lanes import LANES, load, splat, store

Smooth = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps the prior's mean and variance to the scores and the misfit at the posterior mean."""

_SHRINK = 0.15  # of ε, at each step
_KEEP = 0.25  # the least share of an innovation or a slack that survives a step
_MOST_KEEP = 0.8


class Solution(NamedTuple):
    """The innovations, and for each lane the steps taken and the relative duality gap."""

    innovations: np.ndarray
    n_iterations: np.ndarray
    gap: np.ndarray


def solve(
    smooth: Smooth,
    n_rows: int,
    penalty: np.ndarray,
    *,
    signed: bool,
    tolerance: float,
    max_iterations: int,
    one_problem: bool = False,
) -> Solution:
    """Minimise over ``(n_rows, LANES)`` innovations, scaled so that the misfit's curvature is ~1.

    Each lane is a problem of its own and stops in its own time, unless ``one_problem``.
    """
    # A signed innovation is the difference of two non-negative parts.
    parts, slacks = np.ones((2, 1 + signed, n_rows, LANES))
    mean = np.tile((2 - penalty) * (not signed), (n_rows, 1))
    variance, innovations = np.full_like(mean, 1 + signed), np.empty_like(mean)
    smoothing, keep, sums = np.ones(LANES), np.full(LANES, _KEEP), np.empty((3, LANES))
    products, last_gap = np.ones(LANES), np.full(LANES, np.inf)
    n_iterations, gaps = np.zeros(LANES, int), np.empty(LANES)
    for iteration in range(1, max_iterations + 1):
        scores, misfit = smooth(mean, variance)
        shrink = _SHRINK + (keep - _KEEP)
        next_smoothing = shrink * np.maximum(smoothing, shrink * products)
        settings = np.array([penalty, smoothing, next_smoothing, keep])
        _reweight(scores, settings, parts, slacks, mean, variance, sums)
        if one_problem:
            sums[:] = sums.mean(axis=1, keepdims=True)
            misfit = misfit / LANES
        gap, smoothing, products = sums[0], next_smoothing, sums[2] / n_rows
        # Long steps can cycle on a badly conditioned problem, so a setback shortens them.
        keep = np.where(gap > last_gap, (keep + _MOST_KEEP) / 2, keep)
        last_gap = gap.copy()
        relative_gap = gap / np.maximum(misfit + penalty * sums[1], 1.0)
        stop = (n_iterations == 0) & ((relative_gap <= tolerance) | (iteration == max_iterations))
        if stop.any():
            _collect(parts, slacks, stop, innovations)
            n_iterations[stop], gaps[stop] = iteration, relative_gap[stop]
            if n_iterations.all():
                break
    return Solution(innovations, n_iterations, gaps)


@kernel
def _reweight(
    scores: np.ndarray,
    settings: np.ndarray,
    parts: np.ndarray,
    slacks: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Take the step, write the next prior, and sum the gap, ``‖w‖₁`` and ``part * slack``."""
    penalty, smoothing = load(settings, 0), load(settings, 1)
    next_smoothing, keep = load(settings, 2), load(settings, 3)
    gap = size = products = splat(0.0)
    n = len(scores)
    for side in range(len(parts)):
        sign = 1.0 - 2.0 * side
        for t in range(n):
            part, slack = load(parts, side * n + t), load(slacks, side * n + t)
            new_slack = penalty - sign * load(scores, t)
            new_part = part + (smoothing - part * new_slack) / slack
            product, violation = new_part * new_slack, min(min(new_part, new_slack), 0)
            gap = gap + (max(product, 0 - product) + violation * violation)
            part, slack = max(new_part, keep * part), max(new_slack, keep * slack)
            size, products = size + part, products + part * slack
            store(parts, side * n + t, part)
            store(slacks, side * n + t, slack)
            inverse = 1 / slack
            centre, spread = part + (next_smoothing - penalty * part) * inverse, part * inverse
            if side:
                centre, spread = load(mean, t) - centre, load(variance, t) + spread
            store(mean, t, centre)
            store(variance, t, spread)
    store(sums, 0, gap)
    store(sums, 1, size)
    store(sums, 2, products)


@kernel
def _collect(parts: np.ndarray, slacks: np.ndarray, lanes: np.ndarray, out: np.ndarray) -> None:
    """Write the innovations of these lanes, with zeros where the slack has won."""
    for lane in range(LANES):
        if lanes[lane]:
            for t in range(len(out)):
                w = parts[0, t, lane] * (parts[0, t, lane] > slacks[0, t, lane])
                if len(parts) == 2:
                    w -= parts[1, t, lane] * (parts[1, t, lane] > slacks[1, t, lane])
                out[t, lane] = w

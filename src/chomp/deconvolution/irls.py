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


# The rows of the array that steers the steps.
_PENALTY, _EPSILON, _NEXT_EPSILON, _SHARE_KEPT, _LAST_GAP = range(5)
_GAP, _SIZE, _PRODUCTS, _RELATIVE_GAP = range(5, 9)


class Limits(NamedTuple):
    """Stop at this relative duality gap, or after this many steps."""

    tolerance: float
    max_iterations: int


class Solution(NamedTuple):
    """The innovations, and for each lane the steps taken and the relative duality gap."""

    innovations: np.ndarray
    n_iterations: list[int]
    gap: list[float]


def solve(
    smooth: Smooth,
    n_rows: int,
    penalty: np.ndarray | float,
    limits: Limits,
    *,
    signed: bool,
    one_problem: bool = False,
) -> Solution:
    """Minimise over ``(n_rows, LANES)`` innovations, scaled so that the misfit's curvature is ~1.

    Each lane is a problem of its own and stops in its own time, unless ``one_problem``.
    """
    # A signed innovation is the difference of two non-negative parts.
    parts, slacks = np.ones((2, 1 + signed, n_rows, LANES))
    mean, variance, innovations = np.empty((3, n_rows, LANES))
    mean.T[:], variance[:] = np.reshape((2 - penalty) * (not signed), (-1, 1)), 1 + signed
    control = np.empty((9, LANES))
    control[_PENALTY] = penalty
    control[_EPSILON:_GAP] = [[1], [_SHRINK], [_KEEP], [np.inf]]
    solution = Solution(innovations, [0] * LANES, [0.0] * LANES)
    iteration = 0
    while not all(solution.n_iterations):
        iteration += 1
        scores, misfit = smooth(mean, variance)
        _reweight(scores, parts, slacks, mean, variance, control)
        if one_problem:
            control[_GAP:] = control[_GAP:].sum(axis=1, keepdims=True)
        _steer(control, misfit, n_rows * LANES if one_problem else n_rows)
        for lane, gap in enumerate(control[_RELATIVE_GAP].tolist()):
            finished = gap <= limits.tolerance or iteration == limits.max_iterations
            if finished and not solution.n_iterations[lane]:
                _collect(parts, slacks, lane, innovations)
                solution.n_iterations[lane], solution.gap[lane] = iteration, gap
    return solution


@kernel
def _reweight(
    scores: np.ndarray,
    parts: np.ndarray,
    slacks: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    control: np.ndarray,
) -> None:
    """Take the step, write the next prior, and sum the gap, ``‖w‖₁`` and ``part * slack``."""
    penalty, keep = load(control, _PENALTY), load(control, _SHARE_KEPT)
    epsilon, next_epsilon = load(control, _EPSILON), load(control, _NEXT_EPSILON)
    gap = size = products = splat(0.0)
    n = len(scores)
    for side in range(len(parts)):
        sign = 1.0 - 2.0 * side
        for t in range(n):
            part, slack = load(parts, side * n + t), load(slacks, side * n + t)
            new_slack = penalty - sign * load(scores, t)
            new_part = part + (epsilon - part * new_slack) / slack
            product, violation = new_part * new_slack, min(min(new_part, new_slack), 0)
            gap = gap + (max(product, 0 - product) + violation * violation)
            part, slack = max(new_part, keep * part), max(new_slack, keep * slack)
            size, products = size + part, products + part * slack
            store(parts, side * n + t, part)
            store(slacks, side * n + t, slack)
            inverse = 1 / slack
            centre, spread = part + (next_epsilon - penalty * part) * inverse, part * inverse
            if side:
                centre, spread = load(mean, t) - centre, load(variance, t) + spread
            store(mean, t, centre)
            store(variance, t, spread)
    store(control, _GAP, gap)
    store(control, _SIZE, size)
    store(control, _PRODUCTS, products)


@kernel
def _steer(control: np.ndarray, misfit: np.ndarray, count: int) -> None:
    """Measure each lane's gap, and choose the next ε and the length of the next step."""
    for lane in range(LANES):
        gap, epsilon = control[_GAP, lane], control[_NEXT_EPSILON, lane]
        objective = misfit[lane] + control[_PENALTY, lane] * control[_SIZE, lane]
        control[_RELATIVE_GAP, lane] = gap / objective
        # Long steps can cycle on a badly conditioned problem, so a setback shortens them.
        if gap > control[_LAST_GAP, lane]:
            control[_SHARE_KEPT, lane] = (control[_SHARE_KEPT, lane] + _MOST_KEEP) / 2
        shrink = _SHRINK + (control[_SHARE_KEPT, lane] - _KEEP)
        reached = control[_PRODUCTS, lane] / count
        control[_NEXT_EPSILON, lane] = shrink * max(epsilon, shrink * reached)
        control[_EPSILON, lane], control[_LAST_GAP, lane] = epsilon, gap


@kernel
def _collect(parts: np.ndarray, slacks: np.ndarray, lane: int, out: np.ndarray) -> None:
    """Write the innovations of one lane, with zeros where the slack has won."""
    for t in range(len(out)):
        w = parts[0, t, lane] * (parts[0, t, lane] > slacks[0, t, lane])
        if len(parts) == 2:
            w -= parts[1, t, lane] * (parts[1, t, lane] > slacks[1, t, lane])
        out[t, lane] = w

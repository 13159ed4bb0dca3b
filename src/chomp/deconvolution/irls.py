"""Iteratively reweighted least squares for ``misfit(w) + penalty * ‖w‖₁``.

Each step replaces the Laplace prior on the innovations ``w`` by a Gaussian one, and a Kalman
smoother solves the model that results. The classical step takes the variance ``|w| / penalty`` and
converges linearly. This one takes ``|w| / slack``, where the slack is the penalty less the
smoother's latest score, and moves the mean to match. That is Newton's method on the smoothed
problem in primal-dual form, and it needs about ten steps. The smoothing ε shrinks at each one.

A solver calls `start`, then its smoother and `step` until that says to stop, then `finish`. The
smoother reads MEAN and VARIANCE and writes SCORE, in units in which the misfit's curvature is
about 1. Each lane is a problem of its own and stops in its own time, unless ``one_problem``.
"""

from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution.lanes import LANES, load, splat, store, total
from chomp.deconvolution.planes import MEAN, SCORE, VARIANCE

_SHRINK = 0.15  # of ε, at each step
_KEEP = 0.25  # the least share of an innovation or a slack that survives a step
_MOST_KEEP = 0.8

# The rows of the array that steers the steps.
_PENALTY, _EPSILON, _NEXT_EPSILON, _SHARE_KEPT, _USUAL_KEPT, _GAP = range(6)
_TOLERANCE, _MOST_STEPS, N_STEPS, RELATIVE_GAP = range(6, 10)


class Limits(NamedTuple):
    """Stop at this relative duality gap, or after this many steps."""

    tolerance: float
    max_iterations: int


def prepare(
    planes: np.ndarray, penalty: np.ndarray | float, limits: Limits, *, signed: bool, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``pairs`` and ``control`` for steps that start from innovations of this ``size``.

    At the end, ``control`` holds each lane's N_STEPS and RELATIVE_GAP.
    """
    # A signed innovation is the difference of two non-negative parts, each with its slack.
    pairs = np.empty((2 + 2 * signed, *planes.shape[1:]))
    control = np.zeros((RELATIVE_GAP + 1, LANES))
    control[_PENALTY], control[_EPSILON] = penalty, size
    control[_TOLERANCE], control[_MOST_STEPS] = limits
    return pairs, control


@lean_kernel
def start(planes: np.ndarray, pairs: np.ndarray, control: np.ndarray) -> None:
    """Write the first prior."""
    one, size, n_parts = splat(1.0), load(control, _EPSILON), len(pairs) // 2
    penalty = load(control, _PENALTY)
    slack = max(penalty, 1)
    part = size / slack
    for t in range(planes.shape[1]):
        store(planes, (MEAN, t), part * (2 - penalty / slack) * (2 - n_parts))
        store(planes, (VARIANCE, t), part / slack * n_parts)
        for side in range(0, len(pairs), 2):
            store(pairs, (side, t), part)
            store(pairs, (side + 1, t), slack)
    store(control, _NEXT_EPSILON, size * _SHRINK)
    store(control, _SHARE_KEPT, one * _KEEP)
    store(control, _USUAL_KEPT, one * _KEEP)
    store(control, _GAP, one * 1e300)


@lean_kernel
def step(
    planes: np.ndarray,
    pairs: np.ndarray,
    control: np.ndarray,
    misfit: np.ndarray,
    one_problem: bool,
) -> bool:
    """Take Newton's step where it stays positive, write the next prior, and choose the next ε.

    Tell whether any lane has yet to stop.
    """
    penalty, keep = load(control, _PENALTY), load(control, _SHARE_KEPT)
    epsilon, next_epsilon = load(control, _EPSILON), load(control, _NEXT_EPSILON)
    moving = splat(1.0) > keep
    gap = size = products = splat(0.0)
    for side in range(0, len(pairs), 2):
        for t in range(planes.shape[1]):
            part, slack = load(pairs, (side, t)), load(pairs, (side + 1, t))
            new_slack = penalty - (1 - side) * load(planes, (SCORE, t))
            new_part = part + (epsilon - part * new_slack) / slack
            product, violation = new_part * new_slack, min(min(new_part, new_slack), 0)
            gap = gap + (max(product, 0 - product) + violation * violation)
            part, slack = max(moving * new_part, keep * part), max(moving * new_slack, keep * slack)
            size, products = size + part, products + part * slack
            store(pairs, (side, t), part)
            store(pairs, (side + 1, t), slack)
            inverse = 1 / slack
            mean, variance = part + (next_epsilon - penalty * part) * inverse, part * inverse
            if side:
                mean = load(planes, (MEAN, t)) - mean
                variance = load(planes, (VARIANCE, t)) + variance
            store(planes, (MEAN, t), mean)
            store(planes, (VARIANCE, t), variance)
    if one_problem:
        gap, size = splat(total(gap)), splat(total(size))
        products = splat(total(products) / LANES)
    # Long steps can cycle on a badly conditioned problem, so a setback shortens them: the next
    # few by much, and all later ones by a little.
    setback, usual = gap > load(control, _GAP), load(control, _USUAL_KEPT)
    usual = usual + setback * (_MOST_KEEP - usual) / 8
    keep = keep + moving * (usual + setback * (_MOST_KEEP - usual) - keep) / 2
    shrink = _SHRINK + (min(keep, _MOST_KEEP) - _KEEP)
    store(control, _EPSILON, next_epsilon)
    store(control, _NEXT_EPSILON, shrink * max(next_epsilon, shrink * products / planes.shape[1]))
    store(control, _USUAL_KEPT, usual)
    store(control, _GAP, gap)
    gap, n_steps = gap / (load(misfit, 0) + penalty * size), load(control, N_STEPS) + moving
    store(control, RELATIVE_GAP, moving * gap + (1 - moving) * load(control, RELATIVE_GAP))
    store(control, N_STEPS, n_steps)
    moving = moving * (gap > load(control, _TOLERANCE)) * (load(control, _MOST_STEPS) > n_steps)
    store(control, _SHARE_KEPT, max(keep, 1 - moving))  # keeping all holds a lane still
    return total(moving) > 0


@lean_kernel
def finish(planes: np.ndarray, pairs: np.ndarray) -> None:
    """Leave the minimiser in MEAN, with zeros where the slack has won, and no VARIANCE."""
    for t in range(planes.shape[1]):
        innovation = splat(0.0)
        for side in range(0, len(pairs), 2):
            part = load(pairs, (side, t))
            innovation = innovation + (1 - side) * part * (part > load(pairs, (side + 1, t)))
        store(planes, (MEAN, t), innovation)
        store(planes, (VARIANCE, t), splat(0.0))

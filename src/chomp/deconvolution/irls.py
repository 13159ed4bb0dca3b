"""Iteratively reweighted least squares for ``misfit(w) + penalty * ‖w‖₁``.

Each step replaces the Laplace prior on the innovations ``w`` by a Gaussian one, and a Kalman
smoother solves the model that results. The classical step takes the variance ``|w| / penalty`` and
converges linearly. This one takes ``|w| / slack``, where the slack is the penalty less the
smoother's latest score, and moves the mean to match. That is Newton's method on the smoothed
problem in primal-dual form, and it needs about ten steps. The smoothing ε shrinks at each one.
"""

from typing import NamedTuple, Protocol

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution.lanes import LANES, load, splat, store, total
from chomp.deconvolution.planes import MEAN, SCORE, VARIANCE

_SHRINK = 0.15  # of ε, at each step
_KEEP = 0.25  # the least share of an innovation or a slack that survives a step
_MOST_KEEP = 0.8

# The rows of the array that steers the steps.
_PENALTY, _EPSILON, _NEXT_EPSILON, _SHARE_KEPT, _USUAL_KEPT, _GAP, _RELATIVE_GAP = range(7)


class Smoother(Protocol):
    """A linear Gaussian model, scaled so that the misfit's curvature is about 1."""

    planes: np.ndarray

    def smooth(self) -> np.ndarray:
        """Read MEAN and VARIANCE, write SCORE, and return each lane's misfit."""


class Limits(NamedTuple):
    """Stop at this relative duality gap, or after this many steps."""

    tolerance: float
    max_iterations: int


class Progress(NamedTuple):
    """For each lane, the steps taken and the relative duality gap reached."""

    n_iterations: list[int]
    gap: list[float]


def solve(
    smoother: Smoother,
    penalty: np.ndarray | float,
    limits: Limits,
    *,
    signed: bool,
    one_problem: bool = False,
    size: float = 1.0,
) -> Progress:
    """Leave the minimiser in the smoother's MEAN, with no VARIANCE.

    Each lane is a problem of its own and stops in its own time, unless ``one_problem``. The steps
    start from innovations of this ``size``.
    """
    planes = smoother.planes
    # A signed innovation is the difference of two non-negative parts, each with its slack.
    pairs = np.empty((2 + 2 * signed, *planes.shape[1:]))
    control = np.empty((_RELATIVE_GAP + 1, LANES))
    control[_PENALTY], control[_EPSILON] = penalty, size
    _start(planes, pairs, control)
    n_iterations, gaps, iteration = [0] * LANES, [0.0] * LANES, 0
    while not all(n_iterations):
        iteration += 1
        _step(planes, pairs, control, smoother.smooth(), one_problem)
        for lane, gap in enumerate(control[_RELATIVE_GAP].tolist()):
            if not n_iterations[lane] and (
                gap <= limits.tolerance or iteration == limits.max_iterations
            ):
                n_iterations[lane], gaps[lane] = iteration, gap
                control[_SHARE_KEPT, lane] = 1  # holds the lane still
    _finish(planes, pairs)
    return Progress(n_iterations, gaps)


@lean_kernel
def _start(planes: np.ndarray, pairs: np.ndarray, control: np.ndarray) -> None:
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
def _step(
    planes: np.ndarray,
    pairs: np.ndarray,
    control: np.ndarray,
    misfit: np.ndarray,
    one_problem: bool,
) -> None:
    """Take Newton's step where it stays positive, write the next prior, and choose the next ε."""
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
    store(control, _SHARE_KEPT, keep)
    store(control, _USUAL_KEPT, usual)
    store(control, _GAP, gap)
    store(control, _RELATIVE_GAP, gap / (load(misfit, 0) + penalty * size))


@lean_kernel
def _finish(planes: np.ndarray, pairs: np.ndarray) -> None:
    """Write the innovations, with zeros where the slack has won."""
    for t in range(planes.shape[1]):
        innovation = splat(0.0)
        for side in range(0, len(pairs), 2):
            part = load(pairs, (side, t))
            innovation = innovation + (1 - side) * part * (part > load(pairs, (side + 1, t)))
        store(planes, (MEAN, t), innovation)
        store(planes, (VARIANCE, t), splat(0.0))

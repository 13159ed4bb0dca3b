"""Solve the ℓ1 problem of the traces in the lanes, by the steps that `newton` describes."""

from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution.newton import Limits, Progress
from chomp.deconvolution.traces import kalman
from chomp.deconvolution.traces.kalman import Prior, Smoother
from chomp.deconvolution.traces.observations import LANES, load, new_arrays, splat, store

_FIRST_SIZE = 0.4  # of the innovations, in noise units


class _Iterate(NamedTuple):
    """Shaped ``(n_signs, n_frames, LANES)``: the positive parts, then any negative ones."""

    parts: np.ndarray
    slacks: np.ndarray


class Solution(NamedTuple):
    """Each shaped ``(n_frames, LANES)``."""

    innovations: np.ndarray
    calcium: np.ndarray
    baseline: np.ndarray


def minimise(
    smoother: Smoother, penalties: np.ndarray, n_traces: int, limits: Limits, *, signed: bool
) -> tuple[Solution, list[Progress]]:
    """Solve the first ``n_traces`` lanes, and also return how the steps ended for each."""
    n_signs, prior = 1 + signed, smoother.prior
    iterate = _Iterate(*new_arrays(2 * n_signs, len(prior.mean)).reshape(2, n_signs, -1, LANES))
    _start(iterate, penalties, prior)
    innovations = np.zeros_like(prior.mean)
    progress = [Progress(_FIRST_SIZE, limits) for _ in range(n_traces)]
    steering, sums = np.empty((3, LANES)), np.empty((4, LANES))
    while not all(lane.is_done for lane in progress):
        kalman.filter_forwards(smoother)
        kalman.pull_back(smoother)
        # A lane that is done, or spare, idles along with the others.
        wanted = [(lane.epsilon, lane.next_epsilon, lane.kept) for lane in progress]
        steering.T[:] = (wanted * LANES)[:LANES]
        _step(iterate, smoother.score, penalties, steering, prior, sums)
        gaps, sizes, products, prior_squares = sums.tolist()
        for index, lane in enumerate(progress):
            if lane.is_done:
                continue
            misfit = (smoother.squares[index] - prior_squares[index]) / 2
            objective = float(misfit + penalties[index] * sizes[index])
            lane.record(gaps[index], objective, products[index] / len(innovations))
            if lane.is_done:
                _read_off(iterate, index, innovations)

    # Only the baseline is left to fit.
    prior.mean[:], prior.variance[:] = innovations, 0
    kalman.filter_forwards(smoother)
    kalman.pull_back(smoother)
    calcium, baseline = iterate.parts[0], iterate.slacks[0]  # reusing memory saves much time
    kalman.integrate(smoother, calcium, baseline, 0.0)
    return Solution(innovations, calcium, baseline), progress


@lean_kernel
def _start(iterate: _Iterate, penalties: np.ndarray, prior: Prior) -> None:
    """Start with every product of a part and its slack at ``_FIRST_SIZE``."""
    n_signs, penalty = len(iterate.parts), load(penalties, 0)
    slack = max(penalty, 1)
    part = _FIRST_SIZE / slack
    mean = part * (2 - penalty / slack) if n_signs == 1 else splat(0.0)
    for t in range(len(prior.mean)):
        store(prior.mean, t, mean)
        store(prior.variance, t, n_signs * part / slack)
        for side in range(n_signs):
            store(iterate.parts, (side, t), part)
            store(iterate.slacks, (side, t), slack)


@lean_kernel
def _step(
    iterate: _Iterate,
    score: np.ndarray,
    penalties: np.ndarray,
    steering: np.ndarray,
    prior: Prior,
    sums: np.ndarray,
) -> None:
    """Take Newton's step where it stays positive, and write the next prior.

    The rows of ``steering`` are ε, the next ε and the share kept. Those of ``sums`` become the
    duality gap, the sum of the parts, the sum of their products with the slacks, and the share of
    the smoother's squares that came from the old prior and not from the misfit.
    """
    penalty = load(penalties, 0)
    epsilon, next_epsilon, kept = load(steering, 0), load(steering, 1), load(steering, 2)
    gap = size = products = prior_squares = splat(0.0)
    for side in range(len(iterate.parts)):
        is_negative = side == 1
        for t in range(len(score)):
            part, slack = load(iterate.parts, (side, t)), load(iterate.slacks, (side, t))
            pull = load(score, t)
            new_slack = penalty + pull if is_negative else penalty - pull
            new_part = part + (epsilon - part * new_slack) / slack
            product, violation = new_part * new_slack, min(min(new_part, new_slack), 0)
            gap = gap + (max(product, 0 - product) + violation * violation)
            part, slack = max(new_part, kept * part), max(new_slack, kept * slack)
            size, products = size + part, products + part * slack
            store(iterate.parts, (side, t), part)
            store(iterate.slacks, (side, t), slack)

            inverse = 1 / slack
            mean, variance = part + (next_epsilon - penalty * part) * inverse, part * inverse
            if is_negative:
                mean, variance = load(prior.mean, t) - mean, load(prior.variance, t) + variance
            else:
                prior_squares = prior_squares + load(prior.variance, t) * pull * pull
            store(prior.mean, t, mean)
            store(prior.variance, t, variance)
    store(sums, 0, gap)
    store(sums, 1, size)
    store(sums, 2, products)
    store(sums, 3, prior_squares)


@lean_kernel
def _read_off(iterate: _Iterate, lane: int, innovations: np.ndarray) -> None:
    """Add one lane's parts to its innovations, except where the slack has won."""
    for side in range(len(iterate.parts)):
        sign = 1 - 2 * side
        for t in range(len(innovations)):
            part = iterate.parts[side, t, lane]
            innovations[t, lane] += sign * part * (part > iterate.slacks[side, t, lane])

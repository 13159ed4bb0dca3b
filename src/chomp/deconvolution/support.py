"""Decide which frames hold events, and how sure their timing is.

Every kernel takes one lane of ``(n_frames, LANES)`` arrays. A frame holds an event if its prior
variance is ``FREE``. Elsewhere, an event added at t would have the amplitude
``score[t] / information[t]`` and the z-score ``score[t] / sqrt(information[t])``, with the baseline
and all other events refitted.
"""

import math

import numpy as np

from chomp.compiled import kernel

FREE = 1e3
FIXED = 1e-12  # not zero, or the filter would slow down on denormal numbers
_NEGLIGIBLE = 14.0  # a fall in z² that leaves a thousandth of the likelihood
_SEED_SIZE = 2.0


@kernel
def seed(sparse: np.ndarray, amplitude: np.ndarray, variance: np.ndarray, lane: int) -> None:
    """Put an event at each sizeable peak of the ℓ1 solution."""
    before, n = 0.0, len(sparse)
    for t in range(n):
        here, after = sparse[t, lane], sparse[t + 1, lane] if t + 1 < n else 0.0
        total = before + here + after
        if abs(total) > _SEED_SIZE and abs(here) >= abs(before) and abs(here) > abs(after):
            amplitude[t, lane], variance[t, lane] = total, FREE
        before = here


@kernel
def _evidence(z: float, signed: bool) -> float:
    return z * z if signed else z * abs(z)


@kernel
def _weigh_times(
    state: np.ndarray, t: int, lane: int, signed: bool, evidence: np.ndarray
) -> tuple[int, int]:
    """Write the z² of the event at t if it were moved nearby; return the frames tried."""
    amplitude, variance, score, information = state[0], state[1], state[2], state[3]
    precision = 1 / max(FREE * (1 - FREE * information[t, lane]), 1e-9)
    root = math.sqrt(precision)
    evidence[t] = best = _evidence(amplitude[t, lane] * root, signed)
    first = last = t
    for step in range(-1, 2, 2):
        j = t + step
        while 0 <= j < len(score) and variance[j, lane] < 1 and information[j, lane] < precision:
            # What the event does not tell about frame j is that frame's information.
            shared = math.sqrt(precision - information[j, lane])
            evidence[j] = _evidence(score[j, lane] / root + amplitude[t, lane] * shared, signed)
            first, last, best = min(first, j), max(last, j), max(best, evidence[j])
            if evidence[j] < best - _NEGLIGIBLE:
                break
            j += step
    return first, last


@kernel
def revise(
    state: np.ndarray, lane: int, limit: float, reach: int, signed: bool, evidence: np.ndarray
) -> None:
    """Add, drop and move events so as to raise the total of ``z² - limit``.

    ``state`` stacks amplitude, variance, score and information. Changes within ``reach`` frames
    of each other would interfere, so only the best of them is made.
    """
    amplitude, variance, score, information = state[0], state[1], state[2], state[3]
    n = len(score)
    best_gain, best_size, best_at, best_to = 0.0, 0.0, 0, 0
    for t in range(n + 1):
        gain, size, to = 0.0, 0.0, t
        if t < n and variance[t, lane] > 1:
            first, last = _weigh_times(state, t, lane, signed, evidence)
            for j in range(first, last + 1):
                if evidence[j] > evidence[to] + 1e-3:
                    to = j
            gain, size = max(evidence[to], limit) - evidence[t], amplitude[t, lane]
            to = to if evidence[to] > limit else -1
        elif t < n:
            known = information[t, lane] + 1 / FREE
            if score[t, lane] ** 2 <= limit * known:
                continue
            gain = _evidence(score[t, lane], signed) / known - limit
            size = score[t, lane] / known
        if best_gain > 0 and (t == n or t - best_at > reach):
            amplitude[best_at, lane], variance[best_at, lane], best_gain = 0.0, FIXED, 0.0
            if best_to >= 0:
                amplitude[best_to, lane], variance[best_to, lane] = best_size, FREE
        if gain > best_gain:
            best_gain, best_size, best_at, best_to = gain, size, t, to


@kernel
def widen_for_timing(
    state: np.ndarray,
    lane: int,
    noise_variance: float,
    tail: float,
    response: np.ndarray,
    signed: bool,
    bounds: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Move the lower and upper ``bounds`` to allow each event's earliest and latest likely time.

    ``response`` is the two poles and the kernel's first value. Each end of the range of times
    leaves out the probability ``tail``.
    """
    for t in range(state.shape[1]):
        if state[1, t, lane] < 1:
            continue
        first, last = _weigh_times(state, t, lane, signed, evidence)
        best, total = evidence[t], 0.0
        for j in range(first, last + 1):
            best = max(best, evidence[j])
        for j in range(first, last + 1):
            total += math.exp((evidence[j] - best) / (2 * noise_variance))
            evidence[j] = total
        while first < t and evidence[first] < tail * total:
            first += 1
        while last > t and evidence[last - 1] > (1 - tail) * total:
            last -= 1
        size = state[0, t, lane] * response[2]
        for side in range(2):
            start, stop = (first, t) if side else (t, last)
            bound = bounds[side if size > 0 else 1 - side]
            rising = lead = 0.0  # the response at `start` less the response at `stop`
            for j in range(start, len(bound)):
                rising = response[1] * rising + (j == start) - (j == stop)
                lead = response[0] * lead + rising
                if lead <= 0:
                    break
                bound[j, lane] += (2 * side - 1) * size * lead

"""Decide which frames hold events, and how sure their timing is.

An event is an innovation whose prior is so wide that its amplitude is free. Elsewhere, an added
event would have the amplitude ``score / information`` and the z-score ``score / sqrt(information)``
with the baseline and all other events refitted. An event's *evidence* is its z².
"""

import math
from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.deconvolution.traces.observations import LANES

QUIET, EVENT, START = range(3)
"""The roles of frames. A START is free too, but stands for the calcium from before a stretch."""

_NEGLIGIBLE = 14.0  # a fall in z² that leaves a thousandth of the likelihood
_TIE = 1e-3  # a smaller gain in z² moves no event


class Support(NamedTuple):
    """The events and what the smoother says about each frame, all ``(n_frames, LANES)``."""

    role: np.ndarray
    amplitude: np.ndarray
    score: np.ndarray
    information: np.ndarray
    weights: np.ndarray
    is_candidate: np.ndarray
    evidence: np.ndarray
    """These two are scratch space. This one is ``(n_frames,)``."""


class Weighing(NamedTuple):
    """How evidence is weighed."""

    free_variance: float
    """The prior variance of an event's amplitude."""
    negative_weight: float
    """How much a negative event's z² counts, from 0 to 1."""


def error_variance(information: np.ndarray | float, free_variance: float) -> np.ndarray:
    """Return the squared standard error of the amplitude of an event with this information."""
    return np.maximum(free_variance * (1 - free_variance * information), 1e-9)


_error_variance = subroutine(error_variance)


@subroutine
def write_prior(
    role: np.ndarray, background: float, free_variance: float, variance: np.ndarray
) -> None:
    """Write the innovations' prior variance."""
    for cell in range(role.size):
        variance.flat[cell] = background if role.flat[cell] == QUIET else free_variance


@subroutine
def move_amplitudes(support: Support, weighing: Weighing) -> tuple[float, float, float]:
    """Move free amplitudes to their posterior means.

    Return their number, that of the events, and the sum of the events' squares.
    """
    role, amplitude, score = support.role.flat, support.amplitude.flat, support.score.flat
    n_free = n_events = energy = 0.0
    for cell in range(support.role.size):
        if role[cell] != QUIET:
            amplitude[cell] += weighing.free_variance * score[cell]
            n_free += 1
            if role[cell] == EVENT:
                n_events, energy = n_events + 1, energy + amplitude[cell] * amplitude[cell]
    return n_free, n_events, energy


@subroutine
def _evidence(z: float, weighing: Weighing) -> float:
    return z * z * (1.0 if z > 0 else weighing.negative_weight)


@subroutine
def _weigh_times(support: Support, t: int, lane: int, weighing: Weighing) -> tuple[int, int]:
    """Write the evidence for the event at t if it were moved nearby; return the frames tried."""
    evidence = support.evidence
    precision = 1 / _error_variance(support.information[t, lane], weighing.free_variance)
    amplitude, error = support.amplitude[t, lane], 1 / math.sqrt(precision)
    evidence[t] = best = _evidence(amplitude / error, weighing)
    first = last = t
    for direction in range(-1, 2, 2):
        j = t + direction
        while j < len(evidence) and support.role[j, lane] == QUIET:  # frame 0 is a START
            # Of an event at j, the information is the part that the event at t cannot mimic.
            shared = precision - support.information[j, lane]
            if shared <= 0:
                break
            z = support.score[j, lane] * error + amplitude * math.sqrt(shared)
            evidence[j] = _evidence(z, weighing)
            first, last, best = min(first, j), max(last, j), max(best, evidence[j])
            if evidence[j] < best - _NEGLIGIBLE:
                break
            j += direction
    return first, last


@subroutine
def _is_visible(weights: np.ndarray, t: int, lane: int, frames_to_peak: int) -> bool:
    """An event needs its onset or its peak to be seen: deep in a gap it has no scale."""
    return weights[t, lane] + weights[min(t + frames_to_peak, len(weights) - 1), lane] > 0


@subroutine
def _mark_candidates(support: Support, weighing: Weighing, cost: float) -> None:
    """Mark the frames that hold an event or would gain by one."""
    score, information = support.score.flat, support.information.flat
    for cell in range(support.role.size):
        would_gain = _evidence(score[cell], weighing) > cost * information[cell]
        support.is_candidate.flat[cell] = would_gain | (support.role.flat[cell] == EVENT)


@subroutine
def revise(
    support: Support,
    weighing: Weighing,
    cost: float,
    reach: int,
    frames_to_peak: int,
) -> None:
    """Add, drop and move events so as to raise the total of ``evidence - cost``.

    Changes within ``reach`` frames of each other would interfere, so only the best is made.
    """
    _mark_candidates(support, weighing, cost)
    role, evidence, n_frames, nowhere = support.role, support.evidence, len(support.role), -1
    for lane in range(LANES):
        best_gain, best_size, best_at, best_to = 0.0, 0.0, 0, 0
        for t in range(n_frames + 1):  # one more, to make the last change
            if t < n_frames and not support.is_candidate[t, lane]:
                continue
            gain, size, to = 0.0, 0.0, t
            if t < n_frames and role[t, lane] == EVENT:
                first, last = _weigh_times(support, t, lane, weighing)
                for j in range(first, last + 1):
                    is_better = evidence[j] > evidence[to] + _TIE
                    if is_better and _is_visible(support.weights, j, lane, frames_to_peak):
                        to = j
                gain, size = max(evidence[to], cost) - evidence[t], support.amplitude[t, lane]
                to = to if evidence[to] > cost else nowhere
            elif t < n_frames and role[t, lane] == QUIET:
                information = support.information[t, lane] + 1 / weighing.free_variance
                size = support.score[t, lane] / information
                if _is_visible(support.weights, t, lane, frames_to_peak):
                    gain = _evidence(size, weighing) * information - cost

            if best_gain > 0 and (t == n_frames or t - best_at > reach):
                role[best_at, lane], support.amplitude[best_at, lane] = QUIET, 0.0
                if best_to != nowhere:
                    role[best_to, lane], support.amplitude[best_to, lane] = EVENT, best_size
                best_gain = 0.0
            if gain > best_gain:
                best_gain, best_size, best_at, best_to = gain, size, t, to


@lean_kernel
def widen_for_timing(
    events: np.ndarray,
    support: Support,
    weighing: Weighing,
    noise_variance: float,
    tail: float,
    response: tuple[float, float, float],
    bounds: np.ndarray,
) -> None:
    """Move the lower and upper ``bounds`` to allow each event's earliest and latest likely time.

    ``events`` are flat indices, and ``response`` is the two poles and the kernel's norm. Each end
    of the range of times leaves out the probability ``tail``.
    """
    (decay, rise, norm), evidence = response, support.evidence
    for cell in events:
        t, lane = cell // LANES, cell % LANES
        first, last = _weigh_times(support, t, lane, weighing)
        best, mass = evidence[t], 0.0
        for j in range(first, last + 1):
            best = max(best, evidence[j])
        for j in range(first, last + 1):
            mass += math.exp((evidence[j] - best) / (2 * noise_variance))
            evidence[j] = mass
        while first < t and evidence[first] < tail * mass:
            first += 1
        while last > t and evidence[last - 1] > (1 - tail) * mass:
            last -= 1
        size = support.amplitude[t, lane] / norm
        for is_earlier in range(2):
            start, stop = (first, t) if is_earlier else (t, last)
            change = size if is_earlier else -size
            side = 1 if change > 0 else 0
            rising = lead = 0.0  # the response at `start` less the response at `stop`
            for j in range(start, len(evidence)):
                rising = rise * rising + (j == start) - (j == stop)
                lead = decay * lead + rising
                if lead <= 0:
                    break
                bounds[side, j, lane] += change * lead

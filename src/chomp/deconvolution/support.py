"""Decide which frames hold events, and how sure their timing is.

A frame holds an event if its prior VARIANCE is ``FREE``, and MEAN is then its amplitude.
Elsewhere, an added event would have the amplitude
``score / information`` and the z-score ``score / sqrt(information)``, with the baseline and all
other events refitted.
"""

import math

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.deconvolution.folding import LEAD_IN
from chomp.deconvolution.lanes import LANES, load, splat, store
from chomp.deconvolution.planes import INFORMATION, LOWER, MEAN, SCORE, SEEN, UPPER, VARIANCE

FREE = 1e3
FIXED = 1e-12  # not zero, or the filter would slow down on denormal numbers
_NEGLIGIBLE = 14.0  # a fall in z² that leaves a thousandth of the likelihood
_SEED_SIZE = 2.0


def amplitude_errors(information: np.ndarray) -> np.ndarray:
    """Return the standard errors of events with this INFORMATION."""
    return np.sqrt(np.maximum(FREE * (1 - FREE * information), 0))


def passes(
    amplitudes: np.ndarray, errors: np.ndarray, threshold: float, *, signed: bool
) -> np.ndarray:
    """Tell which events have a z-score above the threshold."""
    return (np.abs(amplitudes) if signed else amplitudes) > threshold * errors


@subroutine
def seed(planes: np.ndarray) -> None:
    """Turn each sizeable peak of the ℓ1 solution in MEAN into an event."""
    before, n = splat(0.0), planes.shape[1]
    for t in range(n):
        here, after = load(planes, (MEAN, t)), load(planes, (MEAN, min(t + 1, n - 1)))
        size, height = before + here + after, here * here
        peak = (size * size > _SEED_SIZE**2) * (height > before * before) * (height > after * after)
        peak = peak * load(planes, (SEEN, t))
        store(planes, (MEAN, t), size * peak)
        store(planes, (VARIANCE, t), FIXED + FREE * max(peak, int(t < LEAD_IN)))
        before = here


@subroutine
def _weigh_times(
    planes: np.ndarray, t: int, lane: int, signed: bool, evidence: np.ndarray
) -> tuple[int, int]:
    """Write the z² of the event at t if it were moved nearby; return the frames tried.

    A negative event counts against itself, unless ``signed``.
    """
    precision = 1 / max(FREE * (1 - FREE * planes[INFORMATION, t, lane]), 1e-9)
    amplitude, error = planes[MEAN, t, lane], 1 / math.sqrt(precision)
    evidence[t] = best = amplitude * (amplitude if signed else abs(amplitude)) * precision
    first = last = t
    for step in range(-1, 2, 2):
        j = t + step
        while j < len(evidence) and planes[VARIANCE, j, lane] < 1:  # the lead-in is free
            # Of an event at j, the information is the part that the event at t cannot mimic.
            shared = precision - planes[INFORMATION, j, lane]
            if shared <= 0:
                break
            z = planes[SCORE, j, lane] * error + amplitude * math.sqrt(shared)
            evidence[j] = z * (z if signed else abs(z))
            first, last, best = min(first, j), max(last, j), max(best, evidence[j])
            if evidence[j] < best - _NEGLIGIBLE:
                break
            j += step
    return first, last


@subroutine
def _is_visible(planes: np.ndarray, t: int, lane: int, lead: int) -> bool:
    return planes[SEEN, t, lane] + planes[SEEN, min(t + lead, planes.shape[1] - 1), lane] > 0


@subroutine
def _next_candidate(planes: np.ndarray, start: int, lane: int, limit: float, signed: bool) -> int:
    """Return the next frame that holds an event or would gain by one, or else the length."""
    for t in range(np.uintp(start), np.uintp(planes.shape[1])):  # unsigned indices are quicker
        score, information = planes[SCORE, t, lane], planes[INFORMATION, t, lane] + 1 / FREE
        evidence = score * (score if signed else abs(score))
        if (evidence > limit * information) | (planes[VARIANCE, t, lane] > 1):
            return np.intp(t)  # type: ignore[return-value]
    return planes.shape[1]


@lean_kernel
def revise(
    planes: np.ndarray, limit: float, reach: int, lead: int, signed: bool, evidence: np.ndarray
) -> tuple[int, float]:
    """Add, drop and move events so as to raise the total of ``z² - limit``.

    Changes within ``reach`` frames of each other would interfere, so only the best is made. An
    event needs its own frame or the one ``lead`` later to be seen: deep in a gap it has no scale.
    Return the number of events before the changes, and the sum of their squares.
    """
    n, count, energy = len(evidence), 0, 0.0
    for lane in range(LANES):
        best_gain, best_size, best_at, best_to = 0.0, 0.0, 0, 0
        t = LEAD_IN - 1
        while t < n:
            t = _next_candidate(planes, t + 1, lane, limit, signed)
            gain, size, to = 0.0, 0.0, t
            if t < n and planes[VARIANCE, t, lane] > 1:
                first, last = _weigh_times(planes, t, lane, signed, evidence)
                for j in range(first, last + 1):
                    is_better = evidence[j] > evidence[to] + 1e-3
                    to = j if is_better and _is_visible(planes, j, lane, lead) else to
                gain, size = max(evidence[to], limit) - evidence[t], planes[MEAN, t, lane]
                to = to if evidence[to] > limit else -1
                count, energy = count + 1, energy + size * size
            elif t < n and _is_visible(planes, t, lane, lead):
                score, information = planes[SCORE, t, lane], planes[INFORMATION, t, lane] + 1 / FREE
                size = score / information
                gain = size * score - limit
            if best_gain > 0 and (t == n or t - best_at > reach):
                planes[MEAN, best_at, lane], planes[VARIANCE, best_at, lane] = 0.0, FIXED
                if best_to >= 0:
                    planes[MEAN, best_to, lane] = best_size
                    planes[VARIANCE, best_to, lane] = FREE
                best_gain = 0.0
            if gain > best_gain:
                best_gain, best_size, best_at, best_to = gain, size, t, to
    return count, energy


@lean_kernel
def widen_for_timing(
    planes: np.ndarray,
    noise_variance: float,
    tail: float,
    response: tuple[float, float, float],
    signed: bool,
    evidence: np.ndarray,
) -> None:
    """Move LOWER and UPPER to allow each event's earliest and latest likely time.

    ``response`` is the two poles and the kernel's norm. Each end of the range of times leaves out
    the probability ``tail``.
    """
    decay, rise, norm = response
    for cell in range(LEAD_IN * LANES, len(evidence) * LANES):
        t, lane = cell // LANES, cell % LANES
        if planes[VARIANCE, t, lane] < 1:
            continue
        first, last = _weigh_times(planes, t, lane, signed, evidence)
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
        size = planes[MEAN, t, lane] / norm
        for earlier in range(2):
            start, stop = (first, t) if earlier else (t, last)
            bound = UPPER if (size > 0) == earlier else LOWER
            rising = lead = 0.0  # the response at `start` less the response at `stop`
            for j in range(start, len(evidence)):
                rising = rise * rising + (j == start) - (j == stop)
                lead = decay * lead + rising
                if lead <= 0:
                    break
                planes[bound, j, lane] += (2 * earlier - 1) * size * lead

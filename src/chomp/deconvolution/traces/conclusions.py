"""Turn a fit of events into tested events, and bounds on the noise-free trace."""

import math
from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution import tuning
from chomp.deconvolution.result import half_width
from chomp.deconvolution.traces import support
from chomp.deconvolution.traces.events import EventFit
from chomp.deconvolution.traces.observations import load, splat, store

_TRIALS_IN_A_DECAY = 20  # of the event test on noise, where frames are so close as to be alike


class Events(NamedTuple):
    """One trace's events, with the standard errors of their amplitudes."""

    frames: np.ndarray
    amplitudes: np.ndarray
    errors: np.ndarray

    def select(self, mask: np.ndarray) -> "Events":
        return Events(self.frames[mask], self.amplitudes[mask], self.errors[mask])


def list_events(fit: EventFit) -> Events:
    """Return all events of the fit. Each amplitude is the peak height of its response."""
    frames, rows, lanes = fit.folding.locate(fit.support.role == support.EVENT)
    information = fit.support.information[rows, lanes]
    variances = fit.state["noise_variance"] * support.error_variance(
        information, fit.weighing.free_variance
    )
    height = fit.response.peak / fit.response.norm
    return Events(frames, height * fit.support.amplitude[rows, lanes], height * np.sqrt(variances))


def merge_close(events: Events, resolution: float) -> Events:
    """Join events of one sign that are no further apart than this many frames.

    Their errors are opposed, so their sum is about as sure as the surest of them.
    """
    if resolution < 1:
        return events
    frames, amplitudes, errors = events
    is_close = (frames[1:] - frames[:-1] <= resolution) & (amplitudes[1:] * amplitudes[:-1] > 0)
    if not is_close.any():
        return events
    firsts = np.flatnonzero(np.append(True, ~is_close))
    sums = np.add.reduceat(amplitudes, firsts)
    centres = np.rint(np.add.reduceat(amplitudes * frames, firsts) / sums).astype(np.int64)
    return Events(centres, sums, np.minimum.reduceat(errors, firsts))


def bound(fit: EventFit, confidence: float, widening: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bounds, which allow for the events' uncertain times."""
    decay, rise = fit.response
    variance = fit.state["noise_variance"] * max(fit.state["crowding"], 1.0) * widening**2
    power = fit.state["energy"] / fit.n_seen / variance
    # A lane that has seen nothing knows no baseline, but the rest of the trace does.
    most = 1 + power + fit.state["background"] + fit.state["drift"] * fit.n_seen
    width, bounds = half_width(confidence) * math.sqrt(variance), np.empty((2, *fit.calcium.shape))
    series = fit.support.weights, fit.calcium, fit.baseline, fit.fit_variance
    _gaussian_bounds(*series, power, decay, most, width, bounds)
    events = (fit.support.role == support.EVENT).ravel().nonzero()[0]
    tail, response = (1 - confidence) / 2, (decay, rise, fit.response.norm)
    support.widen_for_timing(events, fit.support, fit.weighing, variance, tail, response, bounds)
    return fit.folding.unfold(bounds[0]), fit.folding.unfold(bounds[1])


def default_threshold(z_scores: np.ndarray, n_seen: float, decay: float, n_signs: int) -> float:
    """Return the lowest z-score above which noise explains only a small share of the events.

    This is the rule of Benjamini and Hochberg, so a silent trace must pass a higher bar.
    """
    ranked = np.sort(z_scores[z_scores >= tuning.FIT_Z])[::-1]
    # Student's tails, as the noise is estimated. Half the freedom allows for the other parameters.
    freedom = n_seen / 2
    tails = (1 + ranked**2 / freedom) ** (-freedom / 2) / (ranked * math.sqrt(2 * math.pi))
    n_false = n_signs * n_seen * min(_TRIALS_IN_A_DECAY * (1 - decay), 1.0) * tails
    is_safe = n_false <= tuning.FALSE_SHARE * np.arange(1, len(ranked) + 1)
    return float(ranked[is_safe].min(initial=math.inf))


@lean_kernel
def _gaussian_bounds(
    weights: np.ndarray,
    calcium: np.ndarray,
    baseline: np.ndarray,
    fit_variance: np.ndarray,
    power: float,
    decay: float,
    most: float,
    width: float,
    bounds: np.ndarray,
) -> None:
    """Write the bounds at ``width`` standard deviations, given the events' times.

    While frames are missing, unseen events bring the variance towards the calcium's ``power``.
    """
    unseen = splat(0.0)
    for t in range(len(weights)):
        is_missing = 1 - (load(weights, t) > 0)
        unseen = is_missing * (power + decay * decay * (unseen - power))
        margin = width * math.sqrt(min(load(fit_variance, t), most) + unseen)
        store(bounds, (0, t), load(calcium, t) + load(baseline, t) - margin)
        store(bounds, (1, t), load(calcium, t) + load(baseline, t) + margin)

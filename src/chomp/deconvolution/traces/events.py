"""Fit a trace with a few tested events, to learn its parameters and to bound it.

The ℓ1 solution shrinks spikes and splits them over frames, so its own smoother is overconfident
and its likelihood barely moves the kernel. Here an event has a free amplitude and must pass a test.
Given the events, the model is linear and Gaussian. Three things in it are not events:

- white noise, which may grow with the calcium,
- the baseline's drift,
- the *background*, small innovations in every frame. It stands for spikes too weak to find and for
  the neuropil, which both follow the kernel.

The fit starts with all activity as background, and moves to events what stands out of it. It works
on a folded trace, in units in which the noise is about 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.deconvolution import tuning
from chomp.deconvolution.response import Response
from chomp.deconvolution.traces import estimates, kalman, support
from chomp.deconvolution.traces.estimates import Assumptions
from chomp.deconvolution.traces.noise import weigh_frames
from chomp.deconvolution.traces.observations import LANES, Folding, Observations, new_arrays

_USUAL_ROUNDS, _MOST_ROUNDS = 3, 10
_STILL_FALLING = 0.85
_START_FRAMES = 2  # two free innovations make any state of an AR(2) process
_FREE_VARIANCE = 1e3  # of an event's amplitude, beside the noise and the background
_LEFT_TO_BACKGROUND = 0.05  # after the first events are taken out of it
_TAIL_Z = 2.5
_INVERTED_Z, _INVERTED_SHARE = 4.0, 0.5  # by which the lower tail must outnumber the upper


class EventFit(NamedTuple):
    """A finished fit. Its arrays are folded."""

    folding: Folding
    support: support.Support
    weighing: support.Weighing
    state: Any
    """A record of `estimates.STATE`."""
    response: Response
    n_seen: float
    calcium: np.ndarray
    baseline: np.ndarray
    fit_variance: np.ndarray


def fit_events(trace: Observations, folding: Folding, assumed: Assumptions) -> EventFit:
    """Find the events of a trace, and the parameters that are not given."""
    smoother = kalman.new_smoother(folding.fold(trace), fit_level=assumed.fit_level)
    observed, amplitude = smoother.observed, smoother.prior.mean
    role = np.int8(support.START) * (observed.age < _START_FRAMES)
    role[:_START_FRAMES], amplitude[:] = support.START, 0
    scratch = np.empty(role.shape, bool), np.empty(len(role))
    events = support.Support(
        role, amplitude, smoother.score, smoother.information, observed.weights, *scratch
    )
    state = np.zeros(1, estimates.STATE)[0]
    state["n_seen"] = n_seen = float(observed.weights.sum())
    series = tuple(new_arrays(3, len(role)))
    _fit(smoother, events, state, assumed, *series)
    response = Response(float(state["decay"]), float(state["rise"]))
    return EventFit(folding, events, _weighing(state), state, response, n_seen, *series)


@lean_kernel
def _fit(
    smoother: kalman.Smoother,
    events: support.Support,
    state: Any,
    assumed: Assumptions,
    calcium: np.ndarray,
    baseline: np.ndarray,
    fit_variance: np.ndarray,
) -> None:
    """Alternate between the events and the parameters.

    Turn -1 takes the peaks of a Gaussian deconvolution as the first events, and turn 0 mends them.
    Each later one steps the poles and then revises the events: timing and rise can stand in for
    each other, and would oscillate if changed at once. The turn after the last round only refits.
    """
    estimates.start(state, assumed)
    last_round, was_noise = _MOST_ROUNDS, np.inf
    for turn in range(-1, _MOST_ROUNDS + 2):
        is_learning = 1 <= turn <= last_round
        if is_learning:
            has_settled = True
            if assumed.fit_decay or assumed.fit_rise:
                _filter(smoother, events, state)
                has_settled = estimates.step_poles(state, assumed, kalman.pole_equations(smoother))
            # Crowded events take many rounds to come apart, and the noise falls while they do.
            is_improving = state["noise_variance"] < _STILL_FALLING * was_noise
            if turn > 1 and (has_settled or turn >= _USUAL_ROUNDS) and not is_improving:
                last_round = turn
            if turn == last_round:
                estimates.conclude_poles(state, assumed)
            was_noise = state["noise_variance"]

        errors = _filter(smoother, events, state)
        squares = kalman.inform(smoother, fit_variance)
        state["n_free"], state["n_events"], state["energy"] = support.move_amplitudes(
            events, _weighing(state)
        )
        if turn == -1:
            least_z = _look_at_peaks(smoother, state, assumed, squares)
        else:
            estimates.measure(state, assumed, errors, squares)
            least_z = assumed.least_z * math.sqrt(state["noise_variance"])
        if turn == 1 or turn > last_round:
            kalman.integrate(smoother, calcium, baseline, state["background"])
            if turn > last_round:
                break
            weigh_frames(smoother.observed, calcium, baseline, state["noise_variance"])

        reach = int(2 + assumed.reach / (1 - state["decay"]))
        frames_to_peak = int(estimates.frames_to_peak(Response(state["decay"], state["rise"])))
        support.revise(events, _weighing(state), least_z * least_z, reach, frames_to_peak)
        if turn == -1:
            estimates.set_background(state, assumed, _LEFT_TO_BACKGROUND * state["background"])
        elif is_learning:
            estimates.step_background_and_drift(state, assumed)


@subroutine
def _weighing(state: Any) -> support.Weighing:
    return support.Weighing(_FREE_VARIANCE * (1 + state["background"]), state["negative_weight"])


@subroutine
def _filter(smoother: kalman.Smoother, events: support.Support, state: Any) -> float:
    """Filter with the present events and parameters; return the sum of the lanes' squares."""
    free_variance = _weighing(state).free_variance
    support.write_prior(events.role, state["background"], free_variance, smoother.prior.variance)
    for lane in range(LANES):
        kalman.set_lane(
            smoother.model, lane, Response(state["decay"], state["rise"]), state["drift"]
        )
    return kalman.filter_forwards(smoother)


@subroutine
def _look_at_peaks(
    smoother: kalman.Smoother, state: Any, assumed: Assumptions, squares: kalman.Squares
) -> float:
    """Look at the scores of the Gaussian deconvolution, and return the z-score of a first event.

    Note whether the trace looks inverted. Allow dips if it ever falls at once to below its lows.
    """
    power = estimates.mean_z_squared(squares)
    variance = min(power, 1.0) if assumed.is_coloured else max(power, 1.0)
    score, values = smoother.score.flat, smoother.observed.values.flat
    score_std = math.sqrt(variance * squares.expected_scores / state["n_seen"])
    n_up, n_down, n_below, below, deepest = 0, 0, 1e-9, 0.0, np.inf
    for cell in range(smoother.score.size - 2 * LANES):
        n_below += score[cell] < 0
        below += min(score[cell], 0.0) * score[cell]
        n_up += score[cell] > _TAIL_Z * score_std
        n_down += score[cell] < -_TAIL_Z * score_std
        if score[cell] < -tuning.DIP_Z * score_std:
            deepest = min(deepest, max(values[cell + LANES], values[cell + 2 * LANES]))
    if not assumed.signed:
        chance = math.sqrt((n_up + n_down) * assumed.redundancy)
        least = max(_INVERTED_Z * chance, _INVERTED_SHARE * (n_up + n_down))
        state["looks_inverted"] = n_down - n_up > least
        n_as_deep = 0
        for cell in range(smoother.score.size):
            n_as_deep += values[cell] < deepest + tuning.DIP_DEPTH
        if n_as_deep < smoother.score.size / 4:
            state["negative_weight"] = min(assumed.least_z / tuning.DIP_Z, 1.0) ** 2.0
        # In a busy trace the spikes widen the upper tail, and only the lower one shows the noise.
        variance *= min(below / n_below / (squares.scores / state["n_seen"] + 1e-100), 1.0)
    return assumed.seed_z * math.sqrt(variance)

"""The parameters of a fit of events, and the steps that improve them.

The steps run inside a kernel, so the parameters are the fields of one NumPy record.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chomp.compiled import subroutine
from chomp.deconvolution.response import Response
from chomp.deconvolution.traces.kalman import Squares
from chomp.deconvolution.traces.observations import LANES

STATE = np.dtype(
    [
        ("decay", float),
        ("rise", float),
        ("noise_variance", float),
        ("drift", float),  # the variance of the baseline's steps, over the noise's
        ("background", float),  # the variance of the innovations that are no events, likewise
        ("negative_weight", float),  # as in `support.Weighing`
        ("crowding", float),  # the scores' power over the model's: above 1, activity is unexplained
        ("roughness", float),  # the same of the baseline's scores
        ("rise_error", float),  # the standard error of the rise
        ("decay_by_rise", float),  # how the best decay changes with the rise
        ("n_seen", float),
        ("n_free", float),
        ("n_events", float),
        ("energy", float),  # the sum of the events' squared amplitudes
        ("looks_inverted", float),  # 1 or 0
    ]
)

_LEAST_BACKGROUND = 1e-12  # not zero, or the filter would slow down on denormal numbers
_MOST_FIRST_BACKGROUND = 1e3  # more would cost `support.error_variance` its precision
_WEAK_ENERGY = 25.0  # of an event that is only just found
_WHITE_RANGE, _COLOURED_RANGE = (0.01, 1.5), (0.25, 2.0)  # of the noise, beside its first estimate
_GUESS_PRECISION = 4.0  # of the logarithm of the guessed decay time
_FASTEST_DECAY = 0.2
_SETTLED = 0.05  # a step that changes the decay time by less than this share is small
_SOMEWHAT_CROWDED, _CROWDED = 1.2, 1.4  # real traces of sparse firing stay below these
_TINY = 1e-100


class Assumptions(NamedTuple):
    """What a fit starts from, and what it may change."""

    guess: Response
    slowest: Response
    signal_variance: float
    first_drift: float
    fit_decay: bool
    fit_rise: bool
    fit_noise: bool
    fit_drift: bool
    fit_level: bool
    is_coloured: bool
    signed: bool
    redundancy: float
    least_z: float
    """The z-score that keeps an event in the fit."""
    # These are constants of `tuning`. A kernel would freeze them, and a benchmark varies them.
    seed_z: float
    rise_z: float
    reach: float
    lengthening: float
    most_background: float
    drift_limit: float


frames_to_peak = subroutine(Response.frames_to_peak.fget)  # type: ignore[attr-defined]


@subroutine
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@subroutine
def typical_energy(state: Any) -> float:
    """Return the mean squared norm of an event's response."""
    return (state["energy"] + _WEAK_ENERGY) / (state["n_events"] + 1)


@subroutine
def start(state: Any, assumed: Assumptions) -> None:
    """Start from the guesses, with all of the signal as background."""
    state["decay"], state["rise"] = assumed.guess
    state["noise_variance"], state["drift"] = 1.0, assumed.first_drift
    state["background"] = _clip(assumed.signal_variance, _LEAST_BACKGROUND, _MOST_FIRST_BACKGROUND)
    state["negative_weight"] = 1.0 if assumed.signed else 0.0


@subroutine
def mean_z_squared(squares: Squares) -> float:
    """Return the mean z² of an added event, each weighted by its information."""
    return (squares.scores + _TINY) / (squares.expected_scores + _TINY)


@subroutine
def measure(state: Any, assumed: Assumptions, errors: float, squares: Squares) -> None:
    """Estimate the noise from the filter's squared ``errors``, and see how the scores compare."""
    power = mean_z_squared(squares)
    if assumed.fit_noise and assumed.is_coloured:
        # Smoothed residuals are small, but not at the frequencies that the tests use.
        state["noise_variance"] = _clip(power, _COLOURED_RANGE[0], _COLOURED_RANGE[1])
    elif assumed.fit_noise:
        freedom = max(state["n_seen"] - state["n_free"] - LANES, 1.0)
        state["noise_variance"] = _clip(errors / freedom, _WHITE_RANGE[0], _WHITE_RANGE[1])
    state["crowding"] = power / state["noise_variance"]
    roughness = squares.baseline_scores / (squares.expected_baseline_scores + _TINY)
    state["roughness"] = roughness / state["noise_variance"]


@subroutine
def set_background(state: Any, assumed: Assumptions, variance: float) -> None:
    """Set it within its limit. At ``(1 - decay) / 2`` it matches the noise at low frequencies."""
    most = assumed.most_background * (1 - state["decay"]) / 2
    state["background"] = _clip(variance, _LEAST_BACKGROUND, most)


@subroutine
def step_background_and_drift(state: Any, assumed: Assumptions) -> None:
    """Raise each variance if its scores are larger than expected, and lower it if not."""
    # The first estimate of coloured noise is firmer than its share of the scores' power.
    excess = state["crowding"] * (state["noise_variance"] if assumed.is_coloured else 1.0)
    # The information falls as the root of background plus noise, so Fisher scoring would square
    # the excess. Events take up part of the scores, which calls for longer steps down.
    noise = (1 - state["decay"]) / 2
    factor = _clip(excess, 0.2, 3.0) ** (2.0 if excess > 1 else 3.0)
    set_background(state, assumed, (state["background"] + noise) * factor - noise)
    if assumed.fit_drift:
        loss = 1 - state["decay"] * state["decay"]
        most = max(assumed.drift_limit * typical_energy(state) * loss * loss, assumed.first_drift)
        factor = _clip(state["roughness"] ** 3.0, 0.05, 10.0)
        state["drift"] = _clip(state["drift"] * factor, 1e-10, most)


@subroutine
def step_poles(state: Any, assumed: Assumptions, equations: tuple) -> bool:
    """Take a Gauss-Newton step in the poles that are unknown; tell whether it was small."""
    decay, rise, scale = state["decay"], state["rise"], state["noise_variance"] * assumed.redundancy
    d, r, dd, dr, rr = equations
    # The second terms let a trace without events keep its guess.
    loss = 1 - decay
    d = d / scale + _GUESS_PRECISION * math.log(loss / (1 - assumed.guess.decay)) / loss
    dd = dd / scale + _GUESS_PRECISION / (loss * loss)
    r, dr, rr = r / scale, dr / scale, rr / scale + 1 / ((1 - rise) * (1 - rise))
    if assumed.fit_decay:
        state["decay_by_rise"] = -dr / dd
        r, rr = r - d * dr / dd, max(rr - dr * dr / dd, 1.0)
    new_rise = rise
    if assumed.fit_rise:
        new_rise = _clip(_stepped(rise, r / rr), 0.0, min(decay * decay, assumed.slowest.rise))
        state["rise_error"] = 1 / math.sqrt(rr)
    new_decay = _stepped(decay, d / dd + state["decay_by_rise"] * (new_rise - rise))
    _set_poles(state, assumed, new_decay, new_rise)
    decay_change, rise_change = abs(state["decay"] - decay) / loss, abs(new_rise - rise)
    return decay_change < _SETTLED and rise_change <= state["rise_error"] / 2


@subroutine
def conclude_poles(state: Any, assumed: Assumptions) -> None:
    """Drop a rise that the last step did not confirm, and distrust a crowded trace's decay.

    Sustained firing holds a trace up, which a few events mimic best with a long decay. That is
    likely if they leave much unexplained, and the signal is little above the noise.
    """
    decay, rise, crowding = state["decay"], state["rise"], state["crowding"]
    if rise < assumed.rise_z * state["rise_error"] * max(crowding, 1.0):
        decay, rise = _stepped(decay, -state["decay_by_rise"] * rise), 0.0
    if crowding > _CROWDED:
        strength = assumed.signal_variance / (crowding - _CROWDED)
        shrinking = math.exp(-assumed.lengthening * strength * strength)
        decay = min(decay, 1 - (1 - assumed.guess.decay) * shrinking)
    if crowding > _SOMEWHAT_CROWDED:  # several events in a row mimic any rise
        rise = max(rise, assumed.guess.rise)
    _set_poles(state, assumed, decay, rise)


@subroutine
def _set_poles(state: Any, assumed: Assumptions, decay: float, rise: float) -> None:
    if assumed.fit_decay:
        state["decay"] = max(_clip(decay, _FASTEST_DECAY, assumed.slowest.decay), rise)
    state["rise"] = rise


@subroutine
def _stepped(pole: float, step: float) -> float:
    """Take the step, but let it change the time constant by no more than a factor of about 2."""
    return pole + _clip(step, pole - 1, 0.4 * (1 - pole))

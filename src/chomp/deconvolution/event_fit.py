"""Refit a folded trace with a few tested events, to learn its parameters and to bound it.

The ℓ1 solution shrinks spikes and splits them over frames, so its own smoother is overconfident
and its likelihood barely moves the response. Here an event has a free amplitude and must pass a
test. Given the events, the model is linear and Gaussian.
"""

from typing import NamedTuple

import numpy as np

from chomp.compiled import subroutine
from chomp.deconvolution import bounds, irls, kalman, response, support
from chomp.deconvolution.folding import Folding
from chomp.deconvolution.kalman import DECAY, DRIFT, RISE, SCALE
from chomp.deconvolution.lanes import LANES, load, splat, store, total
from chomp.deconvolution.linking import linked_kernel
from chomp.deconvolution.planes import SEEN
from chomp.deconvolution.result import half_width
from chomp.deconvolution.trace_solver import minimise

_DRIFT_LIMIT = 0.001
_SEED_LIMITS = irls.Limits(tolerance=0.0, max_iterations=3)
_ROUNDS = 3
_FIT_THRESHOLD = 3.0  # the z-score that keeps an event in the fit
_RISE_THRESHOLD = 4.0  # higher, since the test takes the events' times as known
_REACH = 0.3  # of the decay time
_LEAST_VARIANCE, _MOST_VARIANCE = 0.01, 1.5  # of the noise, relative to the first guess

_kernel_norm, _frames_to_peak = (
    subroutine(response.kernel_norm),
    subroutine(response.frames_to_peak),
)


class Unknowns(NamedTuple):
    """Which parameters are to be learnt."""

    decay: bool
    rise: bool
    drift: bool
    noise: bool


class Events(NamedTuple):
    """One trace's events, with the standard errors of their amplitudes."""

    frames: np.ndarray
    amplitudes: np.ndarray
    errors: np.ndarray


class EventFit(NamedTuple):
    """What the fit has learnt, in the units of the planes."""

    response: response.Response
    drift: float
    noise_variance: float
    """All of the model's variances scale with this one."""
    bounds: np.ndarray
    events: Events
    event_energy: float
    """The typical squared norm of an event's response, in noise variances."""


def fit_events(
    planes: np.ndarray,
    model: np.ndarray,
    folding: Folding,
    unknowns: Unknowns,
    *,
    signed: bool,
    threshold: float,
    confidence: float,
) -> EventFit:
    """Start from a rough ℓ1 solution, and return the events above ``threshold``, unfolded."""
    minimise(planes, model, 1.0, _SEED_LIMITS, signed=signed, size=1.0)
    limits, listed = np.empty((2, folding.n_frames)), np.empty((folding.n_frames, 3))
    count, variance, energy = _fit(
        planes,
        model,
        (np.empty(LANES), np.empty(planes.shape[1])),
        (folding.shares, folding.redundancy, limits, listed),
        tuple(unknowns),
        (signed, min(_FIT_THRESHOLD, threshold), half_width(confidence), (1 - confidence) / 2),
    )
    decay, rise, scale, drift = model[: DRIFT + 1, 0].tolist()
    learnt = response.Response(decay, rise)
    frames, amplitudes, information = listed[:count].T
    errors = support.amplitude_errors(information) * variance**0.5
    passed = support.passes(amplitudes, errors, threshold, signed=signed)
    height = learnt.peak * scale
    events = Events(frames[passed], amplitudes[passed] * height, errors[passed] * height)
    return EventFit(learnt, drift, variance, limits, events, energy)


@linked_kernel
def _fit(
    planes: np.ndarray,
    model: np.ndarray,
    scratch: tuple,
    unfolding: tuple,
    unknowns: tuple,
    test: tuple,
) -> tuple[int, float, float]:
    """Leave the parameters in the model; return the events listed, noise variance and energy."""
    (misfit, evidence), (shares, redundancy, limits, listed) = scratch, unfolding
    fit_decay, fit_rise, fit_drift, fit_noise = unknowns
    signed, threshold, width, tail = test
    seen = splat(0.0)
    for t in range(planes.shape[1]):
        seen = seen + load(planes, (SEEN, t))
    n_seen, n_events, energy, variance = total(seen), 0, 0.0, 1.0
    decay, rise, first_drift = model[DECAY, 0], model[RISE, 0], model[DRIFT, 0]
    drift = first_drift

    support.seed(planes)
    # Timing and rise can stand in for each other, so they take turns: at once they would oscillate.
    for turns_left in range(2 * _ROUNDS + 1, -1, -1):
        is_for_poles = turns_left % 2 == 0 and turns_left > 0
        if is_for_poles and not (fit_decay or fit_rise):
            continue
        roughness = kalman.smooth(planes, model, misfit)
        if fit_noise:
            freedom = max(n_seen - n_events - 2 * LANES, 1.0)
            variance = _clip(2 * total(load(misfit, 0)) / freedom, _LEAST_VARIANCE, _MOST_VARIANCE)
        if is_for_poles:
            equations, scale = kalman.pole_equations(planes, model), variance * redundancy
            slowest, is_last = 1 - 0.5 / len(evidence), turns_left == 2
            decay, rise = _step_poles(decay, rise, equations, scale, unknowns, slowest, is_last)
            store(model, DECAY, splat(decay))
            store(model, RISE, splat(rise))
            store(model, SCALE, splat(1 / _kernel_norm(decay, rise)))
            continue
        roughness /= max(kalman.inform(planes, model), 1e-100) * variance
        if turns_left == 0:
            break
        reach, lead = int(2 + _REACH / (1 - decay)), int(_frames_to_peak(decay, rise))
        limit = threshold * threshold * variance
        n_events, energy = support.revise(planes, limit, reach, lead, signed, evidence)
        if fit_drift:
            # A baseline that could move faster than this would take over the events.
            typical, loss = (energy + 25) / (n_events + 1), 1 - decay * decay
            most = max(_DRIFT_LIMIT * typical * loss * loss, first_drift)
            drift = _clip(drift * _clip(roughness**3.0, 0.05, 10.0), 1e-10, most)
            store(model, DRIFT, splat(drift))

    kalman.integrate(planes, model)
    power = energy / n_seen / variance
    most = 1 + power + drift * len(listed)
    bounds.gaussian_bounds(planes, width * variance**0.5, power, decay, most)
    shape = decay, rise, 1 / model[SCALE, 0]
    support.widen_for_timing(planes, variance, tail, shape, signed, evidence)
    typical = (energy / variance + _FIT_THRESHOLD * _FIT_THRESHOLD) / (n_events + 1)
    return bounds.unfold(planes, shares, limits, listed), variance, typical


@subroutine
def _step_poles(
    decay: float,
    rise: float,
    equations: tuple,
    scale: float,
    unknowns: tuple,
    slowest: float,
    test_rise: bool,
) -> tuple[float, float]:
    """Take a Gauss-Newton step in the poles that are unknown."""
    fit_decay, fit_rise, _, _ = unknowns
    d, r, dd, dr, rr = equations
    d, r, dr = d / scale, r / scale, dr / scale
    # The second terms damp a trace without events.
    dd, rr = dd / scale + (1 - decay) ** -2.0, rr / scale + (1 - rise) ** -2.0
    if fit_rise:
        if fit_decay:
            r, rr = r - d * dr / dd, max(rr - dr * dr / dd, 1.0)
        new_rise = _clip(_stepped(rise, r / rr), 0.0, decay * decay)
        if test_rise and new_rise < _RISE_THRESHOLD * rr**-0.5:
            new_rise = 0.0
        d, rise = d - dr * (new_rise - rise), new_rise
    if fit_decay:
        decay = max(_clip(_stepped(decay, d / dd), 0.2, slowest), rise)
    return decay, rise


@subroutine
def _stepped(pole: float, step: float) -> float:
    """Take the step, but let it change the time constant by no more than a factor of about 2."""
    return pole + _clip(step, pole - 1, 0.4 * (1 - pole))


@subroutine
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)

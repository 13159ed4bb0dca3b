"""Deconvolve the few traces that share the lanes of one smoother."""

from dataclasses import dataclass

import numpy as np

from chomp.deconvolution import event_fit, irls
from chomp.deconvolution.event_fit import EventFit, Events, Unknowns
from chomp.deconvolution.first_guess import ResponseGuesser, noise_level
from chomp.deconvolution.kalman import TraceSmoother
from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.response import Response, pole, time_constant

PENALTY = 1.0
_SEED_ITERATIONS = 3
_LEARNING_ROUNDS = 5
_FIRST_DRIFT = 0.01  # noise variances per decay time


@dataclass(frozen=True)
class Options:
    """The settings that all traces share."""

    frame_rate: float
    confidence: float
    signed: bool
    event_threshold: float
    tolerance: float
    max_iterations: int
    guesser: ResponseGuesser


def deconvolve_group(
    traces: np.ndarray, given: dict[str, np.ndarray], options: Options, *, fit_baseline: bool
) -> tuple[dict[str, np.ndarray], list[Events]]:
    """Return the result's fields, with the traces along their last axis, and the events.

    ``traces`` is ``(n_traces, n_frames)``, with at most ``LANES`` traces that all vary. ``given``
    holds the parameters that are not to be estimated, one value per trace.
    """
    n_traces, n_frames = traces.shape
    lanes = np.arange(LANES) % n_traces  # spare lanes repeat a trace
    given = {name: values[lanes] for name, values in given.items()}
    smoother, level, unit = _start(traces, lanes, given, options, fit_baseline)
    unknowns = Unknowns(
        decay="decay_time_s" not in given,
        rise="rise_time_s" not in given,
        drift=fit_baseline and "drift_std" not in given,
        noise="noise_std" not in given,
    )
    fit = _learn(smoother, n_traces, unknowns, options)
    bounds, events = fit.conclude(options.event_threshold, options.confidence)
    noise = np.sqrt(fit.noise_variance)
    del fit

    penalty = given.get("penalty", np.full(LANES, PENALTY))
    innovations, n_iterations, gap = irls.solve(
        smoother.smooth,
        n_frames,
        penalty * noise,
        signed=options.signed,
        tolerance=options.tolerance,
        max_iterations=options.max_iterations,
    )
    smoother.smooth(innovations, np.full_like(innovations, 1e-30))
    denoised, baseline = smoother.fit(innovations)
    series = {
        "denoised": denoised,
        "denoised_lower": np.minimum(bounds[0], denoised),
        "denoised_upper": np.maximum(bounds[1], denoised),
        "baseline": baseline,
    }
    fields = {name: _restore(values, n_traces, unit, level) for name, values in series.items()}
    fields["innovations"] = _restore(innovations, n_traces, unit / smoother.norm, 0 * level)
    parameters = {
        "converged": gap <= options.tolerance,
        "n_iterations": n_iterations,
        "gap": gap,
        "noise_std": noise * unit,
        "penalty": penalty,
        "transition": smoother.response.decay,
        "rise_time_s": time_constant(smoother.response.rise, options.frame_rate),
        "drift_std": np.sqrt(smoother.drift * options.frame_rate) * noise * unit,
    }
    fields |= {name: values[:n_traces] for name, values in parameters.items()}
    scaled = zip(events, unit, strict=False)
    return fields, [Events(e.frames, e.amplitudes * u, e.errors * u) for e, u in scaled]


def _start(
    traces: np.ndarray,
    lanes: np.ndarray,
    given: dict[str, np.ndarray],
    options: Options,
    fit_baseline: bool,
) -> tuple[TraceSmoother, np.ndarray, np.ndarray]:
    """Return a smoother of ``(traces - level) / unit`` at the first guess, the level and unit."""
    seen = np.isfinite(traces)
    level = np.mean(traces, axis=1, where=seen) * fit_baseline
    centred = np.where(seen, traces - level[:, None], 0.0)
    extent = np.maximum(np.abs(centred).max(axis=1), 1e-300)
    centred /= extent[:, None]
    y, mask = np.empty((2, traces.shape[1], LANES))
    for lane, trace in enumerate(lanes):
        y[:, lane], mask[:, lane] = centred[trace], seen[trace]
    unit = given.get("noise_std")
    if unit is None:
        unit = np.maximum(noise_level(y, mask), 1e-4) * extent[lanes]
    y *= np.tile(extent[lanes] / unit, (len(y), 1))

    response = _first_response(y, mask, given, options)
    drift = _FIRST_DRIFT * (1 - response.decay) * fit_baseline
    if "drift_std" in given:
        drift = (given["drift_std"] / unit) ** 2 / options.frame_rate
    return TraceSmoother(y, mask, response, drift, fit_level=fit_baseline), level[lanes], unit


def _first_response(
    y: np.ndarray, seen: np.ndarray, given: dict[str, np.ndarray], options: Options
) -> Response:
    decay, rise = options.guesser.guess(y, seen)
    if "decay_time_s" in given:
        decay = pole(given["decay_time_s"], options.frame_rate)
        rise = np.minimum(rise, decay**2)
    if "rise_time_s" in given:
        rise = pole(given["rise_time_s"], options.frame_rate)
    return Response(np.maximum(decay, rise), rise)


def _learn(
    smoother: TraceSmoother, n_traces: int, unknowns: Unknowns, options: Options
) -> EventFit:
    """Fit tested events, and leave the smoother with the parameters that they suggest."""
    rough = irls.solve(
        smoother.smooth,
        len(smoother.traces),
        np.ones(LANES),
        signed=options.signed,
        tolerance=0.0,
        max_iterations=_SEED_ITERATIONS,
    )
    fit = EventFit(smoother, rough.innovations, n_traces, signed=options.signed)
    for _ in range(_LEARNING_ROUNDS - 1):
        fit.improve(unknowns, event_fit.LEARNING_THRESHOLD)
    fit.improve(unknowns, options.event_threshold, last=True)
    return fit


def _restore(values: np.ndarray, n_traces: int, unit: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Return ``values * unit + level`` for the first lanes, each contiguous in time."""
    restored = np.multiply(values.T[:n_traces], unit[:n_traces, None], order="C")
    restored += level[:n_traces, None]
    return restored.T

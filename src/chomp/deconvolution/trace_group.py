"""Solve the ℓ1 problems of the few traces that share the lanes of one smoother."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from chomp.deconvolution import irls, onsets
from chomp.deconvolution.kalman import TraceSmoother
from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.response import Response, time_constant
from chomp.deconvolution.trace_model import Modeller, TraceModel

PENALTY = 0.65  # at one event per decay time
_PENALTY_RANGE = 0.5, 3.0


def deconvolve_group(
    traces: list[np.ndarray], given: list[dict[str, float]], modeller: Modeller, limits: irls.Limits
) -> Iterator[dict[str, Any]]:
    """Yield the fields of the result for each of at most ``LANES`` traces.

    ``given`` holds each trace's parameters that are not to be estimated. The field ``events`` has
    the rows frame, amplitude and standard error.
    """
    models = [modeller.model(*pair) for pair in zip(traces, given, strict=True)]
    smoother = _share_lanes(models, modeller.fit_baseline)
    penalties = [g.get("penalty") or _penalty(m) for g, m in zip(given, models, strict=True)]
    weights = np.resize(
        [p * model.noise for p, model in zip(penalties, models, strict=True)], LANES
    )
    solution = irls.solve(smoother.smooth, len(traces[0]), weights, limits, signed=modeller.signed)
    smoother.smooth(solution.innovations, np.full_like(solution.innovations, 1e-30))
    fit, baseline = smoother.fit(solution.innovations)
    for lane, model in enumerate(models):
        height = model.unit * model.response.peak / model.response.norm
        fields = {
            "converged": solution.gap[lane] <= limits.tolerance,
            "n_iterations": solution.n_iterations[lane],
            "gap": solution.gap[lane],
            "penalty": penalties[lane],
            "innovations": solution.innovations[:, lane] * height,
        }
        fields |= _levels(model, fit[:, lane], baseline[:, lane])
        fields |= _parameters(model, modeller.frame_rate) | given[lane]
        yield fields | _dated(model, fields, modeller.frame_rate)


def _penalty(model: TraceModel) -> float:
    """The rarer the events, the likelier a small bump is noise, and the higher the penalty."""
    per_frame = (len(model.events.frames) + 1) / np.count_nonzero(model.seen)
    low, high = _PENALTY_RANGE
    return min(max(PENALTY * ((1 - model.response.decay) / per_frame) ** 0.5, low), high)


def _share_lanes(models: list[TraceModel], fit_level: bool) -> TraceSmoother:
    in_lanes = [models[lane % len(models)] for lane in range(LANES)]  # spare lanes repeat a trace
    y, seen = np.empty((2, len(models[0].scaled), LANES))
    for lane, model in enumerate(in_lanes):
        y[:, lane], seen[:, lane] = model.scaled, model.seen
    decay, rise, drift = np.array([(*model.response, model.drift) for model in in_lanes]).T
    return TraceSmoother(y, seen, Response(decay, rise), drift, fit_level=fit_level)


def _levels(model: TraceModel, fit: np.ndarray, baseline: np.ndarray) -> dict[str, np.ndarray]:
    lower, upper = model.bounds
    # Where the ℓ1 fit leaves the bounds it has seen something that the tested events lack, so
    # they widen until it lies as far inside.
    levels = {
        "denoised": fit,
        "denoised_lower": np.minimum(lower, 2 * fit - lower),
        "denoised_upper": np.maximum(upper, 2 * fit - upper),
        "baseline": baseline,
    }
    return {name: values * model.unit + model.level for name, values in levels.items()}


def _parameters(model: TraceModel, frame_rate: float) -> dict[str, float]:
    response, noise_std = model.response, model.noise * model.unit
    time_to_peak = response.frames_to_peak / frame_rate
    return {
        "noise_std": noise_std,
        "transition": response.decay,
        "decay_time_s": time_constant(response.decay, frame_rate),
        "rise_time_s": time_constant(response.rise, frame_rate),
        "drift_std": noise_std * (model.drift * frame_rate) ** 0.5,
        "onset_shift_s": onsets.ONSET_SHIFT * time_to_peak,
        "smoothing_s": onsets.SMOOTHING * time_to_peak,
    }


def _dated(model: TraceModel, fields: dict[str, Any], frame_rate: float) -> dict[str, np.ndarray]:
    shift, smoothing = fields["onset_shift_s"] * frame_rate, fields["smoothing_s"] * frame_rate
    frames, amplitudes, errors = model.events
    frames = np.maximum(frames - round(shift), 0)
    return {
        "spikes": onsets.date_at_onset(fields["innovations"], shift, smoothing),
        "events": np.array([frames, amplitudes * model.unit, errors * model.unit]),
    }

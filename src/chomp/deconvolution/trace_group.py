"""Deconvolve the few traces that share the lanes of one smoother."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution import irls, kalman, onsets
from chomp.deconvolution.checks import MIN_FRAMES
from chomp.deconvolution.first_guess import Survey
from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.planes import BASELINE, FIT, MEAN, fill_lanes, new_planes
from chomp.deconvolution.response import Response, time_constant
from chomp.deconvolution.trace_model import Modeller, TraceModel
from chomp.deconvolution.trace_solver import minimise

_PENALTY = 0.65  # at one event per decay time
_PENALTY_RANGE = 0.5, 3.0
_FIRST_SIZE = 0.4  # of the innovations, in noise units
_LEVELS = ("denoised", "denoised_lower", "denoised_upper", "baseline")


@dataclass(frozen=True)
class GroupSolver:
    """Writes the result's ``fields`` for the columns of ``table``, ``LANES`` at a time."""

    table: np.ndarray
    baseline: np.ndarray | None
    given: dict[str, np.ndarray]
    """The parameters that are not to be estimated, one value per trace."""
    modeller: Modeller
    limits: irls.Limits
    fields: dict[str, Any]

    def solve(self, start: int) -> list[np.ndarray]:
        """Solve the group at this column; return rows of trace, frame, amplitude and error."""
        traces = np.array(self.table[:, start : start + LANES].T, float, order="C")
        models: dict[int, TraceModel] = {}
        for index, trace in enumerate(traces, start):
            survey = self.modeller.survey(trace)
            if self._flag(index, survey):
                continue
            if self.baseline is not None:
                trace -= self.baseline[:, index]
            models[index] = self.modeller.model(trace, survey, self._given(index))
        if not models:
            return []
        penalties = {i: self._given(i).get("penalty") or _penalty(m) for i, m in models.items()}
        # Spare lanes repeat a trace.
        lanes = (list(models.items()) * LANES)[:LANES]
        planes = new_planes(traces.shape[1])
        fill_lanes(planes, traces, np.array([(i - start, 0, m.level, m.unit) for i, m in lanes]), 0)
        decay, rise, drift = np.array([(*model.response, model.drift) for _, model in lanes]).T
        rows = kalman.new_model(Response(decay, rise), drift, fit_level=self.modeller.fit_baseline)
        weights = np.array([penalties[index] * model.noise for index, model in lanes])
        n_steps, gaps = minimise(
            planes, rows, weights, self.limits, signed=self.modeller.signed, size=_FIRST_SIZE
        )
        kalman.smooth(planes, rows, np.empty(LANES))
        kalman.integrate(planes, rows)
        for lane, (index, model) in enumerate(models.items()):
            values = {
                "converged": gaps[lane] <= self.limits.tolerance,
                "n_iterations": n_steps[lane],
                "gap": gaps[lane],
                "penalty": penalties[index],
            }
            values |= _parameters(model, self.modeller.frame_rate) | self._given(index)
            for name, value in values.items():
                self.fields[name][index] = value
            self._write_series(index, model, planes, lane)
        return [self._date(index, model) for index, model in models.items()]

    def _given(self, index: int) -> dict[str, float]:
        return {name: float(values[index]) for name, values in self.given.items()}

    def _flag(self, index: int, survey: Survey) -> bool:
        """Tell whether the trace cannot be deconvolved; if so, record why."""
        if survey.n_seen == 0:
            status, level = "all_nan", np.nan
        elif survey.range == 0:
            status, level = "constant", survey.mean
        elif survey.n_seen < MIN_FRAMES:
            status, level = "too_few_frames", np.nan
        else:
            return False
        self.fields["status"][index] = status
        for name in _LEVELS:
            self.fields[name][:, index] = level
        return True

    def _write_series(self, index: int, model: TraceModel, planes: np.ndarray, lane: int) -> None:
        height = model.unit * model.response.peak / model.response.norm
        series = tuple(self.fields[name][:, index] for name in (*_LEVELS, "innovations"))
        _restore(planes, lane, model.bounds, model.level, model.unit, height, series)
        if self.baseline is not None:
            for level in series[: len(_LEVELS)]:
                level += self.baseline[:, index]

    def _date(self, index: int, model: TraceModel) -> np.ndarray:
        """Write the trace's spikes, and return its events moved to their onsets."""
        fields, frame_rate = self.fields, self.modeller.frame_rate
        shift, smoothing = fields["onset_shift_s"][index], fields["smoothing_s"][index]
        fields["spikes"][:, index] = onsets.date_at_onset(
            fields["innovations"][:, index], shift * frame_rate, smoothing * frame_rate
        )
        frames, amplitudes, errors = model.events
        frames = np.maximum(frames - round(shift * frame_rate), 0)
        return np.array([frames * 0 + index, frames, amplitudes * model.unit, errors * model.unit])


def _penalty(model: TraceModel) -> float:
    """The rarer the events, the likelier a small bump is noise, and the higher the penalty."""
    low, high = _PENALTY_RANGE
    return min(max(_PENALTY * ((1 - model.response.decay) / model.event_rate) ** 0.5, low), high)


def _parameters(model: TraceModel, frame_rate: float) -> dict[str, float]:
    response, noise_std = model.response, model.noise * model.unit
    decay_time_s, rise_time_s = time_constant(response, frame_rate)
    time_to_peak = response.frames_to_peak / frame_rate
    return {
        "noise_std": noise_std,
        "transition": response.decay,
        "decay_time_s": decay_time_s,
        "rise_time_s": rise_time_s,
        "drift_std": noise_std * (model.drift * frame_rate) ** 0.5,
        "onset_shift_s": onsets.ONSET_SHIFT * time_to_peak,
        "smoothing_s": onsets.SMOOTHING * time_to_peak,
    }


@lean_kernel
def _restore(
    planes: np.ndarray,
    lane: int,
    bounds: np.ndarray,
    level: float,
    unit: float,
    height: float,
    series: tuple[np.ndarray, ...],
) -> None:
    """Write one lane's results in the trace's own units."""
    denoised, lower, upper, baseline, innovations = series
    for t in range(len(denoised)):
        fit = planes[FIT, t, lane]
        denoised[t] = level + unit * fit
        # Where the ℓ1 fit leaves the bounds it has seen something that the tested events lack, so
        # they widen until it lies as far inside.
        lower[t] = level + unit * min(bounds[0, t], fit - max(bounds[0, t] - fit, 0.0))
        upper[t] = level + unit * max(bounds[1, t], fit + max(fit - bounds[1, t], 0.0))
        baseline[t] = level + unit * planes[BASELINE, t, lane]
        innovations[t] = height * planes[MEAN, t, lane]

"""Deconvolve the few traces that share the lanes of one smoother."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution import tuning
from chomp.deconvolution.checks import MIN_FRAMES
from chomp.deconvolution.newton import Limits
from chomp.deconvolution.onsets import date_at_onset
from chomp.deconvolution.response import Response
from chomp.deconvolution.traces.kalman import new_smoother, set_lane
from chomp.deconvolution.traces.minimise import Solution, minimise
from chomp.deconvolution.traces.model import Modeller, TraceModel
from chomp.deconvolution.traces.observations import LANES, side_by_side

_LEVELS = ("denoised", "denoised_lower", "denoised_upper", "baseline")
# Noise alone seldom reaches either z-score: of the highest calcium, and of the surest event.
_NOISE_PEAK_Z, _NOISE_EVENT_Z = 8.0, 5.0
_NOISE_EVENTS = 2  # and this many events pass the test by chance, at most
_NEGLIGIBLE_FRAMES = 0.3  # a Gaussian this narrow leaves 99% in its own frame


@dataclass(frozen=True)
class GroupSolver:
    """Writes the result's ``fields`` for the columns of ``table``, ``LANES`` at a time."""

    table: np.ndarray
    baseline: np.ndarray | None
    given: dict[str, np.ndarray]
    """The parameters that are not to be estimated, one value per trace."""
    modeller: Modeller
    limits: Limits
    fields: dict[str, Any]

    def solve(self, start: int) -> list[np.ndarray]:
        """Solve the group at this column; return rows of trace, frame, amplitude and error."""
        traces = np.array(self.table[:, start : start + LANES].T, float, order="C")
        models: dict[int, TraceModel] = {}
        for index, trace in enumerate(traces, start):
            if not self._skip(index, trace):
                if self.baseline is not None:
                    trace -= self.baseline[:, index]
                models[index] = self.modeller.model(trace, self._given(index))
        if not models:
            return []

        lanes = (list(models.values()) * LANES)[:LANES]  # spare lanes repeat a trace
        observed = side_by_side([model.observed for model in lanes], len(self.table))
        smoother = new_smoother(observed, fit_level=self.modeller.fit_baseline)
        for lane, model in enumerate(lanes):
            set_lane(smoother.model, lane, model.response, model.drift)
        penalties = np.array([model.penalty * model.noise.std for model in lanes])
        solution, endings = minimise(
            smoother, penalties, len(models), self.limits, signed=self.modeller.signed
        )

        events = []
        for lane, (index, model) in enumerate(models.items()):
            values = _parameters(model, self.modeller.frame_rate) | self._given(index)
            values["gap"], values["n_iterations"] = (
                endings[lane].relative_gap,
                endings[lane].n_steps,
            )
            values["converged"] = values["gap"] <= self.limits.tolerance
            peak = self._write_series(index, model, solution, lane)
            values["snr"] = peak / model.noise.std
            for name, value in values.items():
                self.fields[name][index] = value
            self.fields["status"][index] = _status(model, values["snr"])
            events.append(self._date(index, model))
        return events

    def _given(self, index: int) -> dict[str, float]:
        return {name: float(values[index]) for name, values in self.given.items()}

    def _skip(self, index: int, trace: np.ndarray) -> bool:
        """Tell whether the trace cannot be deconvolved; if so, record why."""
        is_finite = np.isfinite(trace)
        finite = trace if is_finite.all() else trace[is_finite]
        if len(finite) == 0:
            status, level = "all_nan", np.nan
        elif finite.min() == finite.max():
            status, level = "constant", finite[0]
        elif len(finite) < MIN_FRAMES:
            status, level = "too_few_frames", np.nan
        else:
            return False
        self.fields["status"][index], self.fields["snr"][index] = status, 0
        for name in _LEVELS:
            self.fields[name][:, index] = level
        return True

    def _write_series(self, index: int, model: TraceModel, solution: Solution, lane: int) -> float:
        series = tuple(self.fields[name][:, index] for name in (*_LEVELS, "innovations"))
        height = model.unit * model.response.peak / model.response.norm
        bounds = model.bounds
        if model.dips is not None:
            bounds = bounds[0] - model.dips, bounds[1] - model.dips
        peak = _restore(solution, lane, bounds, model.level, model.unit, height, series)
        for level in series[: len(_LEVELS)]:
            if model.dips is not None:
                level += model.unit * model.dips
            if self.baseline is not None:
                level += self.baseline[:, index]
        return peak

    def _date(self, index: int, model: TraceModel) -> np.ndarray:
        """Write the trace's spikes, and return its events moved to their onsets."""
        fields, frame_rate = self.fields, self.modeller.frame_rate
        shift = fields["onset_shift_s"][index] * frame_rate
        smoothing = fields["smoothing_s"][index] * frame_rate
        innovations, spikes = fields["innovations"][:, index], fields["spikes"][:, index]
        starts, stops = model.edges[:-1], model.edges[1:]
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            stretch = innovations[start:stop].copy()
            if start:
                stretch[0] = 0  # calcium from before a break is no spike
            spikes[start:stop] = date_at_onset(stretch, shift, smoothing)

        frames, amplitudes, errors = model.events
        own = np.searchsorted(starts, frames, "right") - 1
        frames = np.minimum(np.maximum(frames - round(shift), starts[own]), stops[own] - 1)
        traces = np.full(len(frames), index)
        return np.array([traces, frames, amplitudes * model.unit, errors * model.unit])


def _status(model: TraceModel, snr: float) -> str:
    if model.looks_inverted:
        return "inverted"
    _, amplitudes, errors = model.events
    peak_z = snr * model.response.norm / model.response.peak
    is_chance = (
        len(errors) <= _NOISE_EVENTS and (np.abs(amplitudes) < _NOISE_EVENT_Z * errors).all()
    )
    return "no_transients" if is_chance and peak_z < _NOISE_PEAK_Z else "ok"


def _parameters(model: TraceModel, frame_rate: float) -> dict[str, float]:
    response, noise_std = model.response, model.noise.std * model.unit
    decay_frames, rise_frames = response.time_constants
    # The rise that smoothing added starts before the spike, and says nothing about the indicator.
    added_rise = min(rise_frames, model.noise.blur)
    indicator = Response.from_frames(decay_frames, rise_frames - added_rise)
    to_peak = response.frames_to_peak
    slowness = to_peak / (to_peak + tuning.SLOW_ONSET_S * frame_rate)
    lead = tuning.ONSET_SHIFT * slowness * indicator.frames_to_peak
    shift = lead - tuning.FILTER_DELAY * added_rise
    smoothing = math.hypot(tuning.SMOOTHING * slowness * to_peak, model.timing_error)
    return {
        "noise_std": noise_std,
        "penalty": model.penalty,
        "transition": response.decay,
        "decay_time_s": decay_frames / frame_rate,
        "rise_time_s": rise_frames / frame_rate,
        "drift_std": noise_std * math.sqrt(model.drift * frame_rate),
        "onset_shift_s": shift / frame_rate,
        "smoothing_s": smoothing / frame_rate if smoothing > _NEGLIGIBLE_FRAMES else 0.0,
    }


@lean_kernel
def _restore(
    solution: Solution,
    lane: int,
    bounds: tuple[np.ndarray, np.ndarray],
    level: float,
    unit: float,
    height: float,
    series: tuple[np.ndarray, ...],
) -> float:
    """Write one lane's solution as series in the trace's own units; return its highest calcium."""
    peak = 0.0
    lane_innovations, lane_calcium, lane_baseline = solution
    denoised, lower, upper, baseline, innovations = series
    for t in range(len(denoised)):
        fit, low, high = lane_calcium[t, lane] + lane_baseline[t, lane], bounds[0][t], bounds[1][t]
        denoised[t] = level + unit * fit
        # Where the ℓ1 fit leaves the bounds it has seen something that the tested events lack, so
        # they widen to hold it.
        lower[t], upper[t] = level + unit * min(low, fit), level + unit * max(high, fit)
        baseline[t] = level + unit * lane_baseline[t, lane]
        innovations[t] = height * lane_innovations[t, lane]
        peak = max(peak, abs(lane_calcium[t, lane]))
    return peak

"""Estimate everything about one trace that the ℓ1 problem needs, and test its events."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chomp.deconvolution import tuning
from chomp.deconvolution.response import Response, pole
from chomp.deconvolution.traces import artefacts, conclusions
from chomp.deconvolution.traces.conclusions import Events
from chomp.deconvolution.traces.estimates import Assumptions, typical_energy
from chomp.deconvolution.traces.events import EventFit, fit_events
from chomp.deconvolution.traces.first_guess import Guess, guesser_for
from chomp.deconvolution.traces.noise import (
    Noise,
    is_never_quiet,
    measure_noise,
    noise_between_spikes,
    step_noise,
)
from chomp.deconvolution.traces.observations import Folding, Observations, ages

_LEAST_NOISE = 1e-4  # of the trace's range, so that a noise-free trace has a scale
_FIRST_DRIFT = 0.01  # the least that the fit starts from, in noise variances per decay time
_LEAST_MARGIN = 40  # frames, by which the quarters of a folded trace overlap


class TraceModel(NamedTuple):
    """A model of ``(trace - level) / unit``."""

    level: float
    unit: float
    observed: Observations
    """Without flashes and dips, and with a break at each step."""
    edges: np.ndarray
    """The first frame of each stretch, and then the trace's length."""
    dips: np.ndarray | None
    noise: Noise
    response: Response
    drift: float
    """The variance of the baseline's steps, as a share of the noise's."""
    penalty: float
    bounds: tuple[np.ndarray, np.ndarray]
    events: Events
    timing_error: float
    """Of a typical event, in frames."""
    looks_inverted: bool


class _Cleaned(NamedTuple):
    """A trace in units of its noise, with the outliers that only the fit of events leaves out."""

    level: float
    noise: Noise
    observed: Observations
    edges: np.ndarray
    outliers: np.ndarray


class Modeller:
    """Models traces of one length and frame rate."""

    def __init__(
        self,
        n_frames: int,
        frame_rate: float,
        breaks: np.ndarray,
        *,
        confidence: float,
        threshold: float | None,
        signed: bool,
        fit_baseline: bool,
    ) -> None:
        self.frame_rate, self.signed, self.fit_baseline = frame_rate, signed, fit_baseline
        self._edges = np.array([0, *breaks, n_frames])
        self._ages = ages(self._edges)
        self._confidence, self._threshold = confidence, threshold
        self._guesser = guesser_for(n_frames, frame_rate)
        self._folding = Folding(n_frames, margin=max(self._guesser.longest_lag, _LEAST_MARGIN))

    def model(self, trace: np.ndarray, given: Mapping[str, float]) -> TraceModel:
        """Model a trace that has enough finite values, keeping the parameters that are given."""
        fit_drift = self.fit_baseline and "drift_std" not in given
        level, noise, observed, edges, outliers = self._clean(trace, given, fit_drift)
        unit, width = noise.std, noise.width
        guess = self._guesser.guess(observed, width)
        if fit_drift:
            drift = self._guesser.drift_of_lows(observed)
        else:
            drift = (given.get("drift_std", 0.0) / unit) ** 2 / self.frame_rate
        robust = observed._replace(weights=observed.weights.copy())
        robust.weights[outliers] = 0
        fit = fit_events(robust, self._folding, self._assume(guess, drift, noise, given, fit_drift))
        noise_variance, crowding = float(fit.state["noise_variance"]), float(fit.state["crowding"])
        found = conclusions.list_events(fit)
        events = self._test(conclusions.merge_close(found, tuning.FILTER_RESOLUTION * width), fit)

        z_squared, loss = float(typical_energy(fit.state)) / noise_variance, 1 - fit.response.decay
        dips = None
        if fit_drift:
            share = _share_of_drift(z_squared, crowding)
            drift = max(share * float(fit.state["drift"]), drift)
            if not self.signed and fit.weighing.negative_weight:
                dips = _response_to(found.select(found.amplitudes < 0), fit.response, edges)
                observed = observed._replace(values=observed.values - dips)
        else:
            drift /= noise_variance

        # Where the events found are barely above the noise, the signal's variance counts the rest.
        weak_rate = tuning.WEAK_EVENTS * min(guess.variance, 1.0) / z_squared**2
        rate = max((len(events.frames) + 1) * self._folding.redundancy / fit.n_seen, weak_rate)
        unresolved = tuning.CROWDED_TIMING_ERROR * min(max(crowding - 1, 0), 1)
        widening = tuning.COLOURED_WIDENING if width > 1 else 1.0
        return TraceModel(
            level=level,
            unit=unit,
            observed=observed,
            edges=edges,
            dips=dips,
            noise=noise._replace(std=math.sqrt(noise_variance)),
            response=fit.response,
            drift=drift,
            penalty=given.get("penalty") or _penalty(rate / loss),
            bounds=conclusions.bound(fit, self._confidence, widening),
            events=events,
            timing_error=(tuning.TIMING_ERROR / z_squared + unresolved) / loss,
            looks_inverted=bool(fit.state["looks_inverted"]),
        )

    def _clean(self, trace: np.ndarray, given: Mapping[str, float], find_steps: bool) -> _Cleaned:
        """Centre and scale the trace, leave out its flashes, and break it at its steps."""
        is_finite = np.isfinite(trace)
        has_gaps = not is_finite.all()
        finite = trace[is_finite] if has_gaps else trace
        level = float(finite.mean()) if self.fit_baseline else 0.0
        spread = float(finite.max() - finite.min()) or 1.0
        values = (finite - level) / spread
        step_std = max(step_noise(values), _LEAST_NOISE)
        decay_time_s = min(tuning.FASTEST_DECAY_S, given.get("decay_time_s", math.inf))
        fastest_decay = math.exp(-1 / (decay_time_s * self.frame_rate))
        z_scores = np.zeros(len(values))
        artefacts.mark_flashes(values, step_std, fastest_decay, z_scores)
        outliers = (z_scores > 0).nonzero()[0]
        flashes = outliers[z_scores[outliers] > tuning.FLASH_Z]
        values[flashes] = values[flashes - 1]

        noise = measure_noise(values, step_std)
        if noise.width > 1 and is_never_quiet(values, noise):
            noise = self._noise_of_busy(values, step_std)
        noise = noise._replace(std=given.get("noise_std", noise.std * spread))
        values *= spread / noise.std
        steps = artefacts.find_steps(values, noise.width, self.frame_rate) if find_steps else []
        starts = np.array(steps, np.int64)
        if has_gaps:
            frames = np.flatnonzero(is_finite)
            outliers, flashes, starts = frames[outliers], frames[flashes], frames[starts]
            values = values[np.maximum(np.cumsum(is_finite) - 1, 0)]  # hold the last value
        seen = is_finite.astype(float)
        seen[flashes] = 0
        edges = self._edges
        if steps:  # one at a given break is that break
            is_new = np.abs(starts[:, None] - edges).min(axis=1) > 2 * noise.width
            edges = np.union1d(edges, starts[is_new])
        observed = Observations(values, seen, ages(edges) if steps else self._ages)
        return _Cleaned(level, noise, observed, edges, outliers)

    def _noise_of_busy(self, values: np.ndarray, step_std: float) -> Noise:
        """Measure the noise in what a first fit leaves, since no part of the trace is quiet."""
        between = max(noise_between_spikes(values), _LEAST_NOISE)
        is_mostly_signal = between < tuning.NOISY_STEPS * step_std
        std = between if is_mostly_signal else step_std
        noise = measure_noise(std * self._residuals(values / std), std)
        # The spikes that such a fit misses colour its residuals too, but less than a filter does.
        return Noise(std, 1) if is_mostly_signal and not noise.blur else noise

    def _residuals(self, values: np.ndarray) -> np.ndarray:
        """Return what a first fit leaves of the frames seen, if their noise is white and 1."""
        n_frames = len(values)
        observed = Observations(values, np.ones(n_frames), np.arange(float(n_frames)))
        guesser = guesser_for(n_frames, self.frame_rate)
        assumed = self._assume(guesser.guess(observed, 1), 0.0, Noise(1.0, 1), {}, fit_drift=True)
        folding = Folding(n_frames, _LEAST_MARGIN)
        fit = fit_events(observed, folding, assumed._replace(fit_level=True))
        return values - folding.unfold(fit.calcium + fit.baseline)

    def _assume(
        self, guess: Guess, drift: float, noise: Noise, given: Mapping[str, float], fit_drift: bool
    ) -> Assumptions:
        slowest_rise = tuning.SLOWEST_RISE_S * self.frame_rate + noise.blur
        slowest = Response.from_frames(len(self._ages) / 2, slowest_rise)
        decay, rise = guess.response.decay, min(guess.response.rise, slowest.rise)
        if "decay_time_s" in given:
            decay = float(pole(given["decay_time_s"], self.frame_rate))
            rise = min(rise, decay**2)
        if "rise_time_s" in given:
            rise = float(pole(given["rise_time_s"], self.frame_rate))
        return Assumptions(
            guess=Response(max(decay, rise), rise),
            slowest=slowest,
            signal_variance=guess.variance,
            first_drift=max(drift, _FIRST_DRIFT * (1 - decay)) if fit_drift else drift,
            fit_decay="decay_time_s" not in given,
            fit_rise="rise_time_s" not in given,
            fit_noise="noise_std" not in given,
            fit_drift=fit_drift,
            fit_level=self.fit_baseline,
            is_coloured=noise.width > 1,
            signed=self.signed,
            redundancy=self._folding.redundancy,
            least_z=min(tuning.FIT_Z, float(self._threshold or math.inf)),
            seed_z=tuning.SEED_Z,
            rise_z=tuning.RISE_Z,
            reach=tuning.REACH,
            lengthening=tuning.LENGTHENING,
            most_background=tuning.MOST_BACKGROUND,
            drift_limit=tuning.DRIFT_LIMIT,
        )

    def _test(self, found: Events, fit: EventFit) -> Events:
        z_scores = (np.abs(found.amplitudes) if self.signed else found.amplitudes) / found.errors
        n_seen = fit.n_seen / self._folding.redundancy
        threshold = self._threshold or conclusions.default_threshold(
            z_scores, n_seen, fit.response.decay, n_signs=1 + self.signed
        )
        return found.select(z_scores >= threshold)


def _share_of_drift(z_squared: float, crowding: float) -> float:
    """Return how much of the likeliest drift the baseline may keep.

    That drift also follows sustained firing, which belongs in the spikes. It can be trusted where
    events are distinct, and leave little unexplained.
    """
    distinct = 1 / (1 + (tuning.DISTINCT_Z**2 / z_squared) ** 2)
    return tuning.DRIFT_SHARE * distinct / max(crowding, 1.0) ** tuning.CROWDING_POWER


def _penalty(events_per_decay_time: float) -> float:
    """The rarer the events, the likelier a small bump is noise, and the higher the penalty."""
    penalty = tuning.PENALTY / math.sqrt(events_per_decay_time)
    return min(max(penalty, tuning.LEAST_PENALTY), tuning.MOST_PENALTY)


def _response_to(events: Events, response: Response, edges: np.ndarray) -> np.ndarray:
    innovations = np.zeros(edges[-1])
    innovations[events.frames] = events.amplitudes
    stretches = np.split(innovations, edges[1:-1])
    return np.concatenate([response.convolve(each) if each.any() else each for each in stretches])

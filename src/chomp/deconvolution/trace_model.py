"""Estimate everything about one trace that the ℓ1 problem needs, and test its events."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from chomp.deconvolution.event_fit import Events, Unknowns, fit_events
from chomp.deconvolution.first_guess import Survey, guesser_for, noise_level
from chomp.deconvolution.folding import Folding
from chomp.deconvolution.kalman import new_model
from chomp.deconvolution.planes import TRACE
from chomp.deconvolution.response import Response, pole

_LEAST_NOISE = 1e-4  # of the trace's range, so that a noise-free trace has a scale
_WEAK_EVENTS = 40.0
_FIRST_DRIFT = 0.01  # the least that the fit starts from, in noise variances per decay time


class TraceModel(NamedTuple):
    """A model of ``(trace - level) / unit``."""

    level: float
    unit: float
    noise: float
    response: Response
    drift: float
    """The variance of the baseline's steps, as a share of the noise's."""
    bounds: np.ndarray
    events: Events
    event_rate: float
    """Per frame seen, with those too weak to pass the test, and never zero."""


class Modeller:
    """Models traces of one length and frame rate."""

    def __init__(
        self,
        n_frames: int,
        frame_rate: float,
        *,
        confidence: float,
        threshold: float,
        signed: bool,
        fit_baseline: bool,
    ) -> None:
        self.frame_rate, self.signed, self.fit_baseline = frame_rate, signed, fit_baseline
        self._fit = partial(fit_events, signed=signed, threshold=threshold, confidence=confidence)
        self._guesser = guesser_for(n_frames, frame_rate)
        self._folding = Folding(n_frames, margin=max(self._guesser.memory, 40))

    def survey(self, trace: np.ndarray) -> Survey:
        """Take a first look at a trace."""
        return self._guesser.survey(trace)

    def model(self, trace: np.ndarray, survey: Survey, given: dict[str, float]) -> TraceModel:
        """Model a trace, keeping the parameters that are given."""
        level = survey.mean if self.fit_baseline else 0.0
        unit = given.get("noise_std", survey.range or 1.0)
        planes = self._folding.fold(trace, level, unit)
        if "noise_std" not in given:
            noise = max(noise_level(planes), _LEAST_NOISE)
            planes[TRACE] /= noise
            unit *= noise

        response, signal_variance = self._guesser.response(planes)
        response = self._with_given(response, given)
        unknowns = Unknowns(
            decay="decay_time_s" not in given,
            rise="rise_time_s" not in given,
            drift=self.fit_baseline and "drift_std" not in given,
            noise="noise_std" not in given,
        )
        if unknowns.drift:
            drift = max(self._guesser.drift(survey, unit), _FIRST_DRIFT * (1 - response.decay))
        else:
            drift = (given.get("drift_std", 0.0) / unit) ** 2 / self.frame_rate
        first = new_model(response, drift, fit_level=self.fit_baseline)
        fit = self._fit(planes, first, self._folding, unknowns)
        drift = fit.drift if unknowns.drift else drift / fit.noise_variance
        # Where the events found are barely above the noise, the signal's variance counts the rest.
        weak_rate = _WEAK_EVENTS * min(signal_variance, 1.0) / fit.event_energy**2
        rate = max((len(fit.events.frames) + 1) / survey.n_seen, weak_rate)
        noise = math.sqrt(fit.noise_variance)
        return TraceModel(level, unit, noise, fit.response, drift, fit.bounds, fit.events, rate)

    def _with_given(self, response: Response, given: dict[str, float]) -> Response:
        decay, rise = response
        if "decay_time_s" in given:
            decay = float(pole(given["decay_time_s"], self.frame_rate))
            rise = min(rise, decay**2)
        if "rise_time_s" in given:
            rise = float(pole(given["rise_time_s"], self.frame_rate))
        return Response(max(decay, rise), rise)

"""Estimate everything about one trace that the ℓ1 problem needs, and test its events."""

import math
from dataclasses import dataclass

import numpy as np

from chomp.deconvolution.event_fit import EventFit, Events, Unknowns
from chomp.deconvolution.first_guess import Guesser, noise_level
from chomp.deconvolution.folding import Folding
from chomp.deconvolution.kalman import TraceSmoother
from chomp.deconvolution.response import Response, pole

_LEAST_NOISE = 1e-4  # of the trace's extent, so that a noise-free trace has a scale
_FIRST_DRIFT = 0.01  # the least that the fit starts from, in noise variances per decay time


@dataclass(frozen=True)
class TraceModel:
    """A trace as ``level + unit * scaled``, and its model in the units of ``scaled``."""

    scaled: np.ndarray
    """Zero at the frames that are not ``seen``."""
    seen: np.ndarray
    level: float
    unit: float
    noise: float
    response: Response
    drift: float
    """The variance of the baseline's steps, as a share of the noise's."""
    bounds: tuple[np.ndarray, np.ndarray]
    events: Events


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
        self._confidence, self._threshold = confidence, threshold
        self._guesser = Guesser(n_frames, frame_rate)
        self._folding = Folding(n_frames, margin=max(self._guesser.memory, 40))

    def model(self, trace: np.ndarray, given: dict[str, float]) -> TraceModel:
        """Model a trace whose missing frames are NaN, keeping the parameters that are given."""
        missing = np.isnan(trace)
        seen = ~missing
        level = float(trace[seen].mean()) if self.fit_baseline else 0.0
        scaled = trace - level
        scaled[missing] = 0
        extent = max(scaled.max(), -scaled.min()) or 1.0
        y, mask = self._folding.fold(scaled / extent), self._folding.fold(seen)
        unit = given.get("noise_std")
        if unit is None:
            unit = extent * max(_LEAST_NOISE, noise_level(y, mask, np.empty_like(y)))
        y *= extent / unit
        scaled /= unit

        response = self._first_response(y, mask, given)
        unknowns = Unknowns(
            decay="decay_time_s" not in given,
            rise="rise_time_s" not in given,
            drift=self.fit_baseline and "drift_std" not in given,
            noise="noise_std" not in given,
        )
        if unknowns.drift:
            drift = max(
                self._guesser.drift((trace - level) / unit), _FIRST_DRIFT * (1 - response.decay)
            )
        else:
            drift = (given.get("drift_std", 0.0) / unit) ** 2 / self.frame_rate
        smoother = TraceSmoother(y, mask, response, drift, fit_level=self.fit_baseline)
        fit = EventFit(
            smoother, self._folding, unknowns, signed=self.signed, threshold=self._threshold
        )
        drift = smoother.drift if unknowns.drift else drift / fit.noise_variance
        noise, bounds = math.sqrt(fit.noise_variance), fit.bounds(self._confidence)
        return TraceModel(
            scaled, seen, level, unit, noise, smoother.response, drift, bounds, fit.events()
        )

    def _first_response(self, y: np.ndarray, seen: np.ndarray, given: dict[str, float]) -> Response:
        decay, rise = self._guesser.response(y, seen)
        if "decay_time_s" in given:
            decay = float(pole(given["decay_time_s"], self.frame_rate))
            rise = min(rise, decay**2)
        if "rise_time_s" in given:
            rise = float(pole(given["rise_time_s"], self.frame_rate))
        return Response(max(decay, rise), rise)

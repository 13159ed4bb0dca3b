"""Refit a trace with a few tested events, to learn its parameters and to bound it.

The ℓ1 solution shrinks spikes and splits them over frames, so its own smoother is overconfident
and its likelihood barely moves the response. Here an event has a free amplitude and must pass a
test. Given the events the model is linear and Gaussian.
"""

from typing import NamedTuple

import numpy as np

from chomp.deconvolution import support
from chomp.deconvolution.kalman import TraceSmoother
from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.response import Response
from chomp.deconvolution.result import half_width

LEARNING_THRESHOLD = 3.0
DRIFT_LIMIT = 0.01
_REACH = 0.3  # of the decay time
_RISE_THRESHOLD = 3.0
_NOISE_VARIANCE_RANGE = 0.01, 1.5  # relative to the first guess


class Unknowns(NamedTuple):
    """Which parameters are to be learnt."""

    decay: bool
    rise: bool
    drift: bool
    noise: bool


class Events(NamedTuple):
    """One trace's events."""

    frames: np.ndarray
    amplitudes: np.ndarray
    errors: np.ndarray


class EventFit:
    """The events of the first ``n_traces`` lanes of a smoother, seeded by an ℓ1 solution."""

    def __init__(
        self, smoother: TraceSmoother, sparse: np.ndarray, n_traces: int, *, signed: bool
    ) -> None:
        self._smoother, self._lanes, self._signed = smoother, range(n_traces), signed
        self._state = np.zeros((4, *sparse.shape))
        self._amplitude, self._variance, self._score, self._information = self._state
        self._variance[:] = support.FIXED
        self._fit_variance, self._scratch = np.empty_like(sparse), np.empty(len(sparse))
        self._n_seen = _sum_frames(smoother.seen)
        self._rise_error = np.zeros(LANES)
        self.noise_variance = np.ones(LANES)
        """In the smoother's units. All of its variances scale with this one."""
        for lane in self._lanes:
            support.seed(sparse, self._amplitude, self._variance, lane)

    def improve(self, unknowns: Unknowns, threshold: float, *, last: bool = False) -> None:
        """Refit the amplitudes, then take one step in the parameters and one in the events."""
        smoother = self._smoother
        misfit, roughness = self._refit()
        n_events = np.round(_sum_frames(self._variance) / support.FREE)
        if unknowns.noise:
            estimate = 2 * misfit / np.maximum(self._n_seen - n_events - 1, 1)
            self.noise_variance = _clip(estimate, *_NOISE_VARIANCE_RANGE)
        response, drift = smoother.response, smoother.drift
        if unknowns.decay or unknowns.rise:
            response = self._step_poles(unknowns, test_rise=last)
        if unknowns.drift:
            drift = drift * _clip((roughness / self.noise_variance) ** 2.5, 0.1, 10)
            drift = _clip(drift, 1e-10, self._drift_limit(n_events))
        for lane in self._lanes:
            limit = threshold**2 * self.noise_variance[lane]
            reach = int(2 + _REACH / (1 - smoother.response.decay[lane]))
            support.revise(self._state, lane, limit, reach, self._signed, self._scratch)
        smoother.set_model(response, drift)

    def _refit(self) -> tuple[np.ndarray, np.ndarray]:
        scores, misfit = self._smoother.smooth(self._amplitude, self._variance)
        self._score[:] = scores
        scores *= self._variance
        self._amplitude += scores
        return misfit, self._smoother.uncertainty(self._information, self._fit_variance)

    def _drift_limit(self, n_events: np.ndarray) -> np.ndarray:
        """A baseline that could move faster than this would take over the events."""
        energy = np.einsum("tl,tl->l", self._amplitude, self._amplitude)
        typical = (energy + 25) / (n_events + 1)
        return DRIFT_LIMIT * typical * (1 - self._smoother.response.decay**2) ** 2

    def _step_poles(self, unknowns: Unknowns, *, test_rise: bool) -> Response:
        decay, rise = self._smoother.response
        d, r, dd, dr, rr = self._smoother.pole_equations(self._amplitude) / self.noise_variance
        dd, rr = dd + (1 - decay) ** -2, rr + (1 - rise) ** -2  # damps a trace without events
        if unknowns.rise:
            if unknowns.decay:
                r, rr = r - d * dr / dd, rr - dr * dr / dd
            new_rise = _clip(_stepped(rise, r / rr), 0, decay**2)
            if test_rise:
                new_rise *= new_rise > _RISE_THRESHOLD * rr**-0.5
            self._rise_error = rr**-0.5 / (1 - new_rise) * (new_rise > 0)
            d, rise = d - dr * (new_rise - rise), new_rise
        if unknowns.decay:
            slowest = 1 - 1 / len(self._amplitude)
            decay = np.maximum(_clip(_stepped(decay, d / dd), 0.2, slowest), rise)
        return Response(decay, rise)

    def conclude(self, threshold: float, confidence: float) -> tuple[np.ndarray, list[Events]]:
        """Return the lower and upper bounds on the fit, and the events above the threshold."""
        smoother = self._smoother
        self._refit()
        tail = (1 - confidence) / 2
        margin = self._fit_variance * self.noise_variance
        if self._n_seen.min() < len(margin):
            margin += self._unseen_variance()
        margin = np.sqrt(margin, out=margin)
        margin *= half_width(confidence)
        fit, _ = smoother.fit(self._amplitude)
        bounds = np.stack([fit - margin, fit + margin])
        responses = np.column_stack([*smoother.response, 1 / smoother.norm])
        for lane in self._lanes:
            settings = self.noise_variance[lane], tail, responses[lane], self._signed
            support.widen_for_timing(self._state, lane, *settings, bounds, self._scratch)
        return bounds, [self._events(lane, threshold) for lane in self._lanes]

    def _unseen_variance(self) -> np.ndarray:
        """The variance of the calcium that events may have added since the last frame seen."""
        frames = np.arange(len(self._amplitude))[:, None]
        wait = frames - np.maximum.accumulate(frames * self._smoother.seen, axis=0)
        power = np.einsum("tl,tl->l", self._amplitude, self._amplitude) / self._n_seen
        return power * (1 - self._smoother.response.decay ** (2 * wait))

    def _events(self, lane: int, threshold: float) -> Events:
        frames = np.flatnonzero(self._variance[:, lane] > 1)
        amplitudes = self._amplitude[frames, lane]
        variances = support.FREE * (1 - support.FREE * self._information[frames, lane])
        errors = np.sqrt(np.maximum(variances, 0) * self.noise_variance[lane])
        passed = (np.abs(amplitudes) if self._signed else amplitudes) > threshold * errors
        # Calcium at the first frame comes from before the recording.
        passed &= frames > self._smoother.seen[:, lane].argmax()
        errors = np.hypot(errors, amplitudes * self._rise_error[lane])
        norm = self._smoother.norm[lane]
        return Events(frames[passed], amplitudes[passed] / norm, errors[passed] / norm)


def _stepped(pole: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Take the step, but let it change the time constant by no more than a factor of about 2."""
    return pole + _clip(step, pole - 1, 0.4 * (1 - pole))


def _clip(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    return np.minimum(np.maximum(values, low), high)  # np.clip takes five times as long


def _sum_frames(values: np.ndarray) -> np.ndarray:
    return np.einsum("tl->l", values)

"""Refit a folded trace with a few tested events, to learn its parameters and to bound it.

The ℓ1 solution shrinks spikes and splits them over frames, so its own smoother is overconfident
and its likelihood barely moves the response. Here an event has a free amplitude and must pass a
test. Given the events, the model is linear and Gaussian.
"""

from typing import NamedTuple

import numpy as np

from chomp.deconvolution import bounds, irls, support
from chomp.deconvolution.folding import Folding
from chomp.deconvolution.kalman import TraceSmoother
from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.planes import SEEN
from chomp.deconvolution.response import Response
from chomp.deconvolution.result import half_width

_DRIFT_LIMIT = 0.001
_SEED_ITERATIONS = 3
_ROUNDS = 3
_FIT_THRESHOLD = 3.0  # the z-score that keeps an event in the fit
_RISE_THRESHOLD = 4.0  # higher, since the test takes the events' times as known
_REACH = 0.3  # of the decay time
_NOISE_VARIANCE_RANGE = 0.01, 1.5  # relative to the first guess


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


class EventFit:
    """Fits events to a folded trace, and leaves the learnt parameters in its smoother."""

    def __init__(
        self,
        smoother: TraceSmoother,
        folding: Folding,
        unknowns: Unknowns,
        *,
        signed: bool,
        threshold: float,
    ) -> None:
        self._smoother, self._folding, self._unknowns = smoother, folding, unknowns
        self._signed, self._threshold = signed, threshold
        self._planes, self._scratch = smoother.planes, np.empty(smoother.planes.shape[1])
        self._n_seen, self._n_events = float(smoother.planes[SEEN].sum()), 0
        self._first_drift = smoother.drift
        self.noise_variance = 1.0
        """In the smoother's units. All of the smoother's variances scale with this one."""

        limits = irls.Limits(tolerance=0.0, max_iterations=_SEED_ITERATIONS)
        irls.solve(smoother, 1.0, limits, signed=signed)
        support.seed(self._planes)
        # Timing and rise can stand in for each other, so stepping in both at once would oscillate.
        for rounds_left in reversed(range(_ROUNDS)):
            self._revise_events()
            if unknowns.decay or unknowns.rise:
                self._refit()
                smoother.set_response(self._step_poles(test_rise=rounds_left == 0))
        self._revise_events()

    @property
    def event_energy(self) -> float:
        """The typical squared norm of an event's response, in noise variances."""
        return (self._energy / self.noise_variance + _FIT_THRESHOLD**2) / (self._n_events + 1)

    def _refit(self) -> None:
        misfit = self._smoother.smooth()
        if self._unknowns.noise:
            freedom = max(self._n_seen - self._n_events - 2 * LANES, 1)
            self.noise_variance = _clip(2 * sum(misfit.tolist()) / freedom, *_NOISE_VARIANCE_RANGE)

    def _revise_events(self) -> None:
        """Refit the amplitudes, then take one step in the events and one in the drift."""
        smoother, decay = self._smoother, self._smoother.response.decay
        self._refit()
        roughness = smoother.uncertainty()
        limit = min(_FIT_THRESHOLD, self._threshold) ** 2 * self.noise_variance
        reach, lead = int(2 + _REACH / (1 - decay)), int(smoother.response.frames_to_peak)
        self._n_events, self._energy = support.revise(
            self._planes, limit, reach, lead, self._signed, self._scratch
        )
        if self._unknowns.drift:
            drift = smoother.drift * _clip((roughness / self.noise_variance) ** 3, 0.05, 10)
            # A baseline that could move faster than this would take over the events.
            typical = (self._energy + 25) / (self._n_events + 1)
            most = max(_DRIFT_LIMIT * typical * (1 - decay**2) ** 2, self._first_drift)
            smoother.set_drift(_clip(drift, 1e-10, most))

    def _step_poles(self, *, test_rise: bool) -> Response:
        decay, rise = self._smoother.response
        scale = self.noise_variance * self._folding.redundancy
        d, r, dd, dr, rr = (x / scale for x in self._smoother.pole_equations())
        dd, rr = dd + (1 - decay) ** -2, rr + (1 - rise) ** -2  # damps a trace without events
        if self._unknowns.rise:
            if self._unknowns.decay:
                r, rr = r - d * dr / dd, max(rr - dr * dr / dd, 1.0)
            new_rise = _clip(_stepped(rise, r / rr), 0.0, decay**2)
            if test_rise and new_rise < _RISE_THRESHOLD * rr**-0.5:
                new_rise = 0.0
            d, rise = d - dr * (new_rise - rise), new_rise
        if self._unknowns.decay:
            slowest = 1 - 0.5 / len(self._scratch)
            decay = max(_clip(_stepped(decay, d / dd), 0.2, slowest), rise)
        return Response(decay, rise)

    def conclude(self, confidence: float) -> tuple[np.ndarray, Events]:
        """Return the unfolded lower and upper bounds, and the events above the threshold."""
        planes, response, variance = self._planes, self._smoother.response, self.noise_variance
        self._refit()
        self._smoother.uncertainty()
        self._smoother.integrate()
        power = self._energy / self._n_seen / variance
        most = 1 + power + self._smoother.drift * self._folding.n_frames
        width = half_width(confidence) * variance**0.5
        bounds.gaussian_bounds(planes, width, power, response.decay, most)
        shape, tail = (*response, response.norm), (1 - confidence) / 2
        support.widen_for_timing(planes, variance, tail, shape, self._signed, self._scratch)

        n_frames = self._folding.n_frames
        limits, listed = np.empty((2, n_frames)), np.empty((n_frames, 3))
        count = bounds.unfold(planes, self._folding.shares, limits, listed)
        frames, amplitudes, information = listed[:count].T
        errors = support.amplitude_errors(information) * variance**0.5
        passed = support.passes(amplitudes, errors, self._threshold, signed=self._signed)
        height = response.peak / response.norm
        return limits, Events(frames[passed], amplitudes[passed] * height, errors[passed] * height)


def _stepped(pole: float, step: float) -> float:
    """Take the step, but let it change the time constant by no more than a factor of about 2."""
    return pole + _clip(step, pole - 1, 0.4 * (1 - pole))


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)

"""Fit a trace with a few tested events, to learn its parameters and to bound it.

The ℓ1 solution shrinks spikes and splits them over frames, so its own smoother is overconfident
and its likelihood barely moves the kernel. Here an event has a free amplitude and must pass a test.
Given the events, the model is linear and Gaussian. Three things in it are not events:

- white noise, which may grow with the calcium,
- the baseline's drift,
- the *background*, small innovations in every frame. It stands for spikes too weak to find and for
  the neuropil, which both follow the kernel.

The fit starts with all activity as background, and moves to events what stands out of it.
"""

import math
from typing import NamedTuple

import numpy as np

from chomp.deconvolution import tuning
from chomp.deconvolution.response import Response
from chomp.deconvolution.traces import support
from chomp.deconvolution.traces.kalman import Smoother
from chomp.deconvolution.traces.noise import weigh_frames
from chomp.deconvolution.traces.observations import LANES, Folding, Observations
from chomp.deconvolution.traces.poles import PoleFit, clip

_MOST_ROUNDS = 3
_START_FRAMES = 2  # two free innovations make any state of an AR(2) process
_FREE_VARIANCE = 1e3  # of an event's amplitude, beside the noise and the background
_LEAST_BACKGROUND = 1e-12  # not zero, or the filter would slow down on denormal numbers
_MOST_FIRST_BACKGROUND = 1e3  # more would cost `error_variance` its precision
_LEFT_TO_BACKGROUND = 0.05  # after the first events are taken out of it
_WEAK_ENERGY = 25.0  # of an event that is only just found
_WHITE_RANGE, _COLOURED_RANGE = (0.01, 1.5), (0.25, 2.0)  # of the noise, beside its first estimate
_TAIL_Z = 2.5
_TINY = 1e-100


class Unknowns(NamedTuple):
    """Which parameters are to be learnt."""

    noise: bool
    drift: bool
    level: bool


class EventFit:
    """The fit of one folded trace, in units in which its noise is about 1. Call `learn` once."""

    def __init__(
        self,
        trace: Observations,
        folding: Folding,
        poles: PoleFit,
        drift: float,
        unknowns: Unknowns,
        *,
        is_coloured: bool,
        signed: bool,
    ) -> None:
        self.folding, self.smoother = (
            folding,
            Smoother(folding.fold(trace), fit_level=unknowns.level),
        )
        self._poles, self._unknowns, self._is_coloured = poles, unknowns, is_coloured
        self.drift = self._first_drift = drift
        self.background = _LEAST_BACKGROUND
        self.noise_variance = 1.0
        """The drift and the background are multiples of this."""
        self.crowding = 1.0
        """The scores' power over what the model expects. Above 1, activity is left unexplained."""
        self.looks_inverted = False

        observed, amplitude = self.smoother.observed, self.smoother.prior.mean
        role = np.int8(support.START) * (observed.age < _START_FRAMES)
        role[:_START_FRAMES], amplitude[:] = support.START, 0
        about_frames = self.smoother.score, self.smoother.information, observed.weights
        self.support = support.Support(role, amplitude, *about_frames, np.empty(role.shape, bool))
        self._negative_weight = float(signed)
        self.n_seen = float(observed.weights.sum())
        self._n_starts = int(np.count_nonzero(role))
        self.scratch = np.empty(len(role))

    @property
    def response(self) -> Response:
        return self._poles.response

    @property
    def weighing(self) -> support.Weighing:
        return support.Weighing(_FREE_VARIANCE * (1 + self.background), self._negative_weight)

    @property
    def typical_energy(self) -> float:
        """The mean squared norm of an event's response, as of the latest refit."""
        return (self.energy + _WEAK_ENERGY) / (self._n_events + 1)

    def learn(self, signal_variance: float, least_z: float, fit_variance: np.ndarray) -> None:
        """Find the events and the parameters, and write the variance of the last fit."""
        self._seed(signal_variance)
        self._measure(self._refit())
        self._revise(least_z)
        # Timing and rise can stand in for each other, so they take turns, or they would oscillate.
        for count in range(1, _MOST_ROUNDS + 1):
            is_last = count == _MOST_ROUNDS
            if self._poles.has_unknowns:
                self._set_model()
                self.smoother.filter()
                scale = self.noise_variance * self.folding.redundancy
                self._poles.step(self.smoother.pole_equations(), scale)
                is_last |= count > 1 and self._poles.has_settled
                if is_last:
                    self._poles.conclude(self.crowding, signal_variance)
            self._measure(self._refit())
            if count == 1:
                weigh_frames(self.smoother.observed, *self.integrate(), self.noise_variance)
            self._revise(least_z)
            self._step_background()
            if self._unknowns.drift:
                self._step_drift()
            if is_last:
                break
        self._measure(self._refit(fit_variance))

    def integrate(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the calcium of the events and the background, and the baseline."""
        innovations = self.background * self.smoother.score
        innovations += self.support.amplitude
        return self.smoother.integrate(innovations)

    def _seed(self, signal_variance: float) -> None:
        """Take the peaks of a Gaussian deconvolution as events, and look for negative ones."""
        self.background = clip(signal_variance, _LEAST_BACKGROUND, _MOST_FIRST_BACKGROUND)
        power = self._refit()
        variance = min(power, 1.0) if self._is_coloured else max(power, 1.0)
        if self._negative_weight == 0:
            self._look_downwards(math.sqrt(self._score_variance * variance / power))
        self._revise(tuning.SEED_Z * math.sqrt(variance))
        self._set_background(_LEFT_TO_BACKGROUND * self.background)

    def _look_downwards(self, score_std: float) -> None:
        """Allow dips if the trace ever falls at once to below its lows; see if it is inverted."""
        score, values = self.smoother.score[:-2].ravel(), self.smoother.observed.values.ravel()
        tails = np.flatnonzero(np.abs(score) > _TAIL_Z * score_std)
        z = score[tails] / score_std
        n_down = int(np.count_nonzero(z < 0))
        n_up = len(tails) - n_down
        chance = math.sqrt(len(tails) * self.folding.redundancy)
        self.looks_inverted = n_down - n_up > max(4 * chance, len(tails) / 2)

        falls = tails[z < -tuning.DIP_Z]
        if len(falls):
            deepest = np.maximum(values[falls + LANES], values[falls + 2 * LANES]).min()
            if np.count_nonzero(values < deepest + tuning.DIP_DEPTH) < len(values) / 4:
                self._negative_weight = (tuning.FIT_Z / tuning.DIP_Z) ** 2

    def _set_model(self) -> None:
        variances = self.background, self.weighing.free_variance
        support.write_prior(self.support.role, *variances, self.smoother.prior.variance)
        self.smoother.set_model(self.response, self.drift)

    def _refit(self, fit_variance: np.ndarray | None = None) -> float:
        """Smooth, and move the amplitudes to their posterior means.

        Return the mean z² of an added event, each weighted by its information.
        """
        self._set_model()
        found, expected = self.smoother.smooth(), self.smoother.inform(fit_variance)
        self._n_events, self.energy = support.move_amplitudes(self.support, self.weighing)
        self._score_variance = found.innovations / self.n_seen
        self._roughness = found.baseline / (expected.baseline + _TINY)
        return (found.innovations + _TINY) / (expected.innovations + _TINY)

    def _measure(self, power: float) -> None:
        """Estimate the noise and the crowding, given what `_refit` returned."""
        if self._unknowns.noise and self._is_coloured:
            # Smoothed residuals are small, but not at the frequencies that the tests use.
            self.noise_variance = clip(power, *_COLOURED_RANGE)
        elif self._unknowns.noise:
            freedom = max(self.n_seen - self._n_events - self._n_starts - LANES, 1.0)
            self.noise_variance = clip(sum(self.smoother.squares.tolist()) / freedom, *_WHITE_RANGE)
        self.crowding = power / self.noise_variance

    def _revise(self, least_z: float) -> None:
        reach = int(2 + tuning.REACH / (1 - self.response.decay))
        cost, frames_to_peak = least_z**2 * self.noise_variance, int(self.response.frames_to_peak)
        support.revise(self.support, self.weighing, cost, reach, frames_to_peak, self.scratch)

    @property
    def _noise_as_background(self) -> float:
        """The background that has the noise's power at low frequencies."""
        return (1 - self.response.decay) / 2

    def _set_background(self, variance: float) -> None:
        most = tuning.MOST_BACKGROUND * self._noise_as_background
        self.background = clip(variance, _LEAST_BACKGROUND, most)

    def _step_background(self) -> None:
        """Take a step of Fisher scoring. The information falls as the root of the sum below."""
        # The first estimate of coloured noise is firmer than its share of the scores' power.
        excess = self.crowding * (self.noise_variance if self._is_coloured else 1)
        with_noise = self.background + self._noise_as_background
        self._set_background(with_noise * clip(excess, 0.2, 3) ** 2 - self._noise_as_background)

    def _step_drift(self) -> None:
        """More drift is likelier if the pulls on the baseline are rougher than expected."""
        loss = 1 - self.response.decay**2
        most = max(tuning.DRIFT_LIMIT * self.typical_energy * loss**2, self._first_drift)
        self.drift = clip(
            self.drift * clip((self._roughness / self.noise_variance) ** 3, 0.05, 10), 1e-10, most
        )

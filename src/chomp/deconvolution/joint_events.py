"""Refit mixed states with tested events, to learn Θ and the noise and to bound the states."""

import math

import numpy as np

from chomp.deconvolution import support
from chomp.deconvolution.folding import LEAD_IN
from chomp.deconvolution.joint_kalman import Transition
from chomp.deconvolution.joint_problem import JointProblem
from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.planes import INFORMATION, LOWER, MEAN, SCORE, SEEN, UPPER, VARIANCE
from chomp.deconvolution.result import half_width

_SEED_SIZE = 3.0
_REACH = 2


class JointEventFit:
    """The events suggested by an ℓ1 solution, in units in which the noise is about 1."""

    def __init__(
        self, problem: JointProblem, sparse: np.ndarray, noise_std: float, threshold: float
    ) -> None:
        self._problem, self._smoother, self._threshold = problem, problem.smoother, threshold
        self._unit, self._noise_std = noise_std / problem.gain, noise_std
        n_frames, n_states = problem.shape
        # Events are revised as those of separate traces are, four states at a time.
        shape = math.ceil(n_states / LANES), INFORMATION + 1, LEAD_IN + n_frames, LANES
        self._blocks, self._scratch = np.zeros(shape), np.empty(LEAD_IN + n_frames)
        self._blocks[:, VARIANCE, :LEAD_IN] = support.FREE
        self._blocks[:, SEEN] = 1
        seeds = np.abs(sparse) > _SEED_SIZE * self._unit
        self._write(MEAN, sparse * seeds / self._unit)
        self._write(VARIANCE, np.where(seeds, support.FREE, support.FIXED))
        self.noise_ratio = 1.0
        """The residuals' standard deviation over the noise's."""

    def _read(self, plane: int) -> np.ndarray:
        n_frames, n_states = self._problem.shape
        return self._blocks[:, plane, LEAD_IN:].swapaxes(0, 1).reshape(n_frames, -1)[:, :n_states]

    def _write(self, plane: int, values: np.ndarray) -> None:
        padded = np.pad(values, ((0, 0), (0, -values.shape[1] % LANES)))
        self._blocks[:, plane, LEAD_IN:] = padded.reshape(len(values), -1, LANES).swapaxes(0, 1)

    def _refit(self) -> np.ndarray:
        """Refit the amplitudes, and return the states."""
        mean, variance, unit = self._read(MEAN), self._read(VARIANCE), self._unit
        noise_variance = np.full(len(mean), self._noise_std**2)
        scores, misfit = self._smoother.smooth(mean * unit, variance * unit**2, noise_variance)
        mean = mean + variance * scores * unit
        self._write(MEAN, mean)
        self._write(SCORE, scores * unit)
        freedom = self._problem.n_measurements - np.count_nonzero(variance > 1)
        self.noise_ratio = math.sqrt(2 * misfit / freedom) if freedom > 0 else 1.0
        return self._smoother.transition.integrate(mean * unit)

    def revise(self) -> None:
        """Add, drop and move events once."""
        self._refit()
        self._write(INFORMATION, self._smoother.uncertainty() * self._unit**2)
        limit = (self._threshold * max(self.noise_ratio, 1.0)) ** 2
        for planes in self._blocks:
            support.revise(planes, limit, _REACH, 0, self._problem.signed, self._scratch)

    def step_transition(self, *, per_state: bool) -> float:
        """Take a Gauss-Newton step in Θ, and return its size as a share of ``1 - Θ``."""
        gradient, curvature = self._smoother.transition_equations(self._refit())
        decay = self._smoother.transition.diagonal
        # A state with no events says nothing about its Θ, so it is drawn to that of the others.
        prior = (self.noise_ratio / (1 - decay.mean())) ** 2
        step = np.full(len(decay), gradient.sum() / (curvature.sum() + prior + 1e-300))
        if per_state:
            centring = prior * (np.eye(len(decay)) - 1 / (len(decay) + 1))
            pull = prior * (decay.mean() - decay)
            step = np.linalg.lstsq(curvature + centring, gradient + pull)[0]
        stepped = np.maximum(decay + np.clip(step, decay - 1, (1 - decay) / 2), 0)
        self._smoother.transition = Transition(stepped)
        return float(np.mean(np.abs(stepped - decay) / (1 - decay)))

    def conclude(self, confidence: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the states' bounds, and the rows state, frame, amplitude and error of events."""
        states, unit = self._refit(), self._unit
        ratio, state_variance = max(self.noise_ratio, 1.0), np.empty_like(states)
        information = self._smoother.uncertainty(state_variance) * unit**2
        margin = half_width(confidence) * ratio * np.sqrt(np.maximum(state_variance, 0))
        self._write(INFORMATION, information)
        self._write(LOWER, (states - margin) / unit)
        self._write(UPPER, (states + margin) / unit)
        decay = float(np.clip(self._smoother.transition.diagonal.mean(), 0, 1))
        settings = ratio**2, (1 - confidence) / 2, (decay, 0.0, 1.0), self._problem.signed
        for planes in self._blocks:
            support.widen_for_timing(planes, *settings, self._scratch)

        state, frame = np.nonzero(self._read(VARIANCE).T > 1)
        amplitudes = self._read(MEAN)[frame, state]
        errors = ratio * support.amplitude_errors(information[frame, state])
        passed = support.passes(amplitudes, errors, self._threshold, signed=self._problem.signed)
        events = np.array([state, frame, amplitudes * unit, errors * unit])[:, passed]
        return self._read(LOWER) * unit, self._read(UPPER) * unit, events

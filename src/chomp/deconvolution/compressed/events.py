"""Fit mixed states with tested events, to learn Θ and the noise and to bound the states.

As for single traces, an event is an innovation with a free amplitude. A state without events stays
at zero, so the smoother follows only the others.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d

from chomp.deconvolution.compressed.kalman import JointSmoother, Transition
from chomp.deconvolution.compressed.problem import JointProblem
from chomp.deconvolution.result import half_width

_FREE_VARIANCE = 1e3  # of an event's amplitude, beside the noise's effect on it
_SEED_Z = 3.0
_MOVES = np.array([-2, -1, 0, 1, 2])  # in frames
_STAY, _REACH = len(_MOVES) // 2, 2
_TIE = 1e-3  # a smaller gain in z² moves no event


class JointEventFit:
    """Events, and the smoother's account of them. Call `refit` after each change."""

    def __init__(self, problem: JointProblem, innovations: np.ndarray, noise_std: float) -> None:
        """Start from the sizeable ones of these ``(n_frames, n_states)`` innovations."""
        self._problem, self.noise_std = problem, noise_std
        self._is_event = np.abs(innovations) > _SEED_Z * noise_std / problem.gain
        self._amplitudes = innovations * self._is_event
        self.refit()

    def refit(self) -> None:
        """Refit the amplitudes, and set ``residual_std``, which assumes no more events."""
        problem, whole = self._problem, self._problem.smoother
        is_followed = self._is_event.any(axis=0) | (not whole.transition.is_diagonal)
        is_followed[0] = True  # the smoother needs a state
        self._followed = followed = np.flatnonzero(is_followed)
        self._smoother: JointSmoother = whole.of_states(followed)
        self._free_variance = _FREE_VARIANCE * (self.noise_std / problem.gain) ** 2
        variance = self._free_variance * self._is_event
        noise_variance = np.full(len(variance), self.noise_std**2)
        _, misfit = self._smoother.smooth(
            self._amplitudes[:, followed], variance[:, followed], noise_variance
        )
        self._scores = whole.back_project(self._smoother.weighted_residuals)
        self._amplitudes += variance * self._scores
        self._freedom = problem.n_measurements - np.count_nonzero(self._is_event)
        self._ratio = math.sqrt(2 * misfit / self._freedom) if self._freedom > 0 else 1.0
        self.residual_std = self._ratio * self.noise_std

    def _information(self, state_variance: np.ndarray | None = None) -> np.ndarray:
        """Return the scores' variances. Those of the states not followed are estimates."""
        squared = Transition(self._problem.smoother.transition.diagonal**2)
        alone = squared.integrate(self._problem.column_power[::-1])[::-1] / self.noise_std**2
        # The events can mimic a share of any new one, which is theirs of the measurements.
        information = alone * max(self._freedom / self._problem.n_measurements, 0.1)
        information[:, self._followed] = self._smoother.uncertainty(state_variance)
        return information

    def _evidence(self, z: np.ndarray) -> np.ndarray:
        return z * (z if self._problem.signed else np.abs(z))

    def _weigh_times(self, information: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the events' frames, states and errors, and their z² after each of ``_MOVES``."""
        states, frames = np.nonzero(self._is_event.T)
        free = self._free_variance
        errors = np.sqrt(free * np.maximum(1 - free * information[frames, states], 1e-12))
        amplitudes, moved = self._amplitudes[frames, states], frames + _MOVES[:, None]
        there = np.clip(moved, 0, len(information) - 1), states
        # Of an event there, the information is the part that the event here cannot mimic.
        shared = np.maximum(errors**-2 - information[there], 0)
        z = self._scores[there] * errors + amplitudes * np.sqrt(shared)
        is_open = (moved == there[0]) & ~self._is_event[there] & (shared > 0)
        evidence = np.where(is_open, self._evidence(z), -np.inf)
        evidence[_STAY] = self._evidence(amplitudes / errors)
        return frames, states, errors, evidence

    def revise(self, new_z: float, kept_z: float, least_noise: float) -> None:
        """Add events that would reach ``new_z``, move some, and drop those below ``kept_z``.

        Of the changes to one state within a few frames, only the best is made.
        """
        information = self._information()
        ratio = max(self.residual_std, least_noise) / self.noise_std
        cost = (kept_z * ratio) ** 2
        frames, states, _, evidence = self._weigh_times(information)
        information += 1 / self._free_variance
        sizes = self._scores / information
        gains = self._evidence(sizes) * information - (new_z * ratio) ** 2
        best = (evidence - _TIE * (_MOVES[:, None] != 0)).argmax(axis=0)
        best_evidence = evidence[best, np.arange(len(best))]
        gains[frames, states] = np.maximum(best_evidence, cost) - evidence[_STAY]
        is_made = (gains > 0) & (gains == maximum_filter1d(gains, 2 * _REACH + 1, axis=0))

        is_moved = is_made[frames, states] & (best_evidence > cost)
        moved_from = frames[is_moved], states[is_moved]
        moved_to = moved_from[0] + _MOVES[best[is_moved]], moved_from[1]
        moved_sizes = self._amplitudes[moved_from]
        self._is_event ^= is_made
        self._amplitudes = np.where(is_made, sizes, self._amplitudes) * self._is_event
        self._is_event[moved_to], self._amplitudes[moved_to] = True, moved_sizes

    def next_transition(self, *, per_state: bool) -> np.ndarray:
        """Return the diagonal of Θ after a Gauss-Newton step."""
        followed, decay = self._followed, self._problem.smoother.transition.diagonal
        states = self._smoother.transition.integrate(self._amplitudes[:, followed])
        # A state with no events says nothing about its Θ, so it is drawn to that of the others.
        prior = (self._ratio / (1 - decay.mean())) ** 2 + 1e-300
        gradient, curvature = self._smoother.transition_equations(states, per_state=per_state)
        if per_state:
            own, n_followed = decay[followed], len(followed)
            centring = prior * (np.eye(n_followed) - 1 / (n_followed + 1))
            own_step = np.linalg.solve(curvature + centring, gradient + prior * (own.mean() - own))
            step = np.mean(own + own_step) - decay
            step[followed] = own_step
        else:
            step = np.full(len(decay), gradient.item() / (curvature.item() + prior))
        return np.maximum(decay + np.clip(step, decay - 1, (1 - decay) / 2), 0)

    def conclude(self, confidence: float, least_z: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper bounds, and the rows state, frame, amplitude and error."""
        transition, ratio = self._problem.smoother.transition, max(self._ratio, 1.0)
        variance = np.empty((len(self._scores), len(self._followed)))
        frames, states, errors, evidence = self._weigh_times(self._information(variance))
        amplitudes, errors = self._amplitudes[frames, states], ratio * errors
        margin = np.zeros(self._problem.shape)
        margin[:, self._followed] = (
            half_width(confidence) * ratio * np.sqrt(np.maximum(variance, 0))
        )
        bounds = transition.integrate(self._amplitudes) + np.array([-margin, margin])

        # Each frame at which an event has as likely as not begun, or not yet begun, widens a bound.
        likelihoods = np.exp((evidence - evidence.max(axis=0)) / (2 * ratio**2))
        has_begun, tail = likelihoods.cumsum(axis=0) / likelihoods.sum(axis=0), (1 - confidence) / 2
        for move, chance in zip(_MOVES, has_begun, strict=True):
            is_open = chance > tail if move < 0 else chance < 1 - tail
            change = amplitudes[is_open] * (1 if move < 0 else -1)
            side = (change > 0).astype(int)
            np.add.at(bounds, (side, frames[is_open] + move, states[is_open]), change)

        passes = self._evidence(amplitudes / errors) > least_z**2
        return bounds, np.array([states, frames, amplitudes, errors])[:, passes]

"""Estimate the noise and Θ of a compressive problem, and solve it with them.

What the events do not yet explain counts as noise, so its estimate falls from a high start. Adding
events greedily is far cheaper than an ℓ1 solution, and with many states it finds as much.
"""

from typing import NamedTuple

import numpy as np

from chomp.deconvolution.compressed.events import JointEventFit
from chomp.deconvolution.compressed.kalman import Transition
from chomp.deconvolution.compressed.problem import JointProblem
from chomp.deconvolution.newton import Limits, Progress

_LEAST_NOISE = 1e-5  # of the measurements' size
_EVENT_ROUNDS, _MOST_GREEDY_ROUNDS, _MOST_SOLUTIONS = 3, 40, 8

# Chosen on `simulate_compressive`, with 15 to 45 measurements for every 200 states.
_NEW_Z, _KEPT_Z = 3.2, 2.0  # with one bar for both, greedy events come and go
_STALLED = 0.96  # two greedy rounds that leave this share of the noise have found little
_SETTLED_NOISE = 0.75  # a solution stands if its events leave this share of the noise
_SETTLED_TRANSITION = 0.1  # and change 1 - Θ by less than this share
_FEW_STATES = 500
_PROBE_NOISE, _PROBE_LIMITS = 1 / 3, Limits(tolerance=0.03, max_iterations=30)


class Solution(NamedTuple):
    """A minimiser, the parameters of its objective but Θ, and the events that it suggests."""

    innovations: np.ndarray
    progress: Progress
    noise_std: float
    penalty: float
    fit: JointEventFit


class Learner:
    """Learns the noise unless it is given, and Θ if asked. Θ stays in the problem's smoother."""

    def __init__(
        self,
        problem: JointProblem,
        noise_std: float | None,
        least_z: float,
        *,
        fit_transition: bool,
        per_state: bool,
    ) -> None:
        self._problem, self._given_noise, self._least_z = problem, noise_std, least_z
        self._fit_transition, self._per_state = fit_transition, per_state
        self._least_noise = noise_std or _LEAST_NOISE * problem.size

    def solve(self, penalty: float | None, limits: Limits) -> Solution:
        """Learn, and solve. If the solution's events teach much more, do both again."""
        problem = self._problem
        noise_std = self._least_noise
        if self._fit_transition or not self._given_noise:
            noise_std = self._learn()
        for solutions_left in reversed(range(_MOST_SOLUTIONS)):
            noise_std = self._given_noise or noise_std
            used_penalty = penalty or problem.usual_penalty(noise_std)
            innovations, progress = problem.solve(noise_std, used_penalty, limits)
            fit = JointEventFit(problem, innovations, noise_std)
            for _ in range(_EVENT_ROUNDS):
                fit.revise(self._least_z, self._least_z, noise_std)
                fit.refit()
            if not solutions_left or self._is_settled(fit):
                break
            noise_std = self._improve(fit)
        return Solution(innovations, progress, noise_std, used_penalty, fit)

    def _learn(self) -> float:
        problem = self._problem
        start = max(problem.size, self._least_noise)
        level = self._improve(JointEventFit(problem, np.zeros(problem.shape), start))
        # With few states one wrong event can stall the greedy search, and solutions are cheap. Each
        # assumes less noise than is left, or it would leave out the events that lower it.
        for _ in range(_MOST_SOLUTIONS if problem.shape[1] < _FEW_STATES else 0):
            assumed = max(_PROBE_NOISE * level, self._least_noise)
            rough, _ = problem.solve(assumed, problem.usual_penalty(assumed), _PROBE_LIMITS)
            fit = JointEventFit(problem, rough, assumed)
            for _ in range(2):  # most of its many events are noise
                self._take_round(fit, self._least_z, self._least_z)
            before, level = level, min(self._improve(fit), level)
            if level > _SETTLED_NOISE * before:
                break
        return level

    def _level(self, fit: JointEventFit) -> float:
        return max(fit.residual_std, self._least_noise)

    def _is_settled(self, fit: JointEventFit) -> bool:
        if self._fit_transition:
            decay = self._problem.smoother.transition.diagonal
            change = np.abs(fit.next_transition(per_state=self._per_state) - decay) / (1 - decay)
            if change.mean() > _SETTLED_TRANSITION:
                return False
        return self._level(fit) > _SETTLED_NOISE * fit.noise_std

    def _improve(self, fit: JointEventFit) -> float:
        """Revise the events and Θ for as long as the residuals shrink, and return their level."""
        levels = [np.inf]
        for _ in range(_MOST_GREEDY_ROUNDS):
            levels.append(self._level(fit))
            self._take_round(fit, _NEW_Z, _KEPT_Z)
            if self._level(fit) > _STALLED * levels[-2]:
                break
        # Events that barely passed are mostly noise, and would lower its estimate.
        self._take_round(fit, self._least_z, self._least_z)
        return self._level(fit)

    def _take_round(self, fit: JointEventFit, new_z: float, kept_z: float) -> None:
        transition = self._problem.smoother.transition
        if self._fit_transition:
            transition = Transition(fit.next_transition(per_state=self._per_state))
        fit.revise(new_z, kept_z, self._least_noise)
        self._problem.smoother.transition, fit.noise_std = transition, self._level(fit)
        fit.refit()

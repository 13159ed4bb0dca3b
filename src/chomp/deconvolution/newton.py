"""Steer the steps that minimise ``misfit(w) + penalty * ‖w‖₁``, for both solvers.

This is iteratively reweighted least squares. Each step replaces the Laplace prior on the
innovations ``w`` by a Gaussian one, and a Kalman smoother solves the model that results. The
classical step takes the variance ``w / penalty`` and converges linearly. Ours takes ``w / slack``,
where the slack is the penalty less the smoother's latest score, and moves the mean to match::

    prior mean      = w + (ε - penalty * w) / slack
    prior variance  = w / slack
    new slack       = penalty - score
    new w           = w + (ε - w * new slack) / slack

That is Newton's method for ``w * slack = ε``, and it needs about ten steps if ε shrinks at each.
A signed innovation is the difference of two non-negative *parts*, each with its own slack. The
units are such that the misfit's curvature is about 1.
"""

import math
from typing import NamedTuple

_SHRINK = 0.1  # of ε, at each step
_LEAST_KEPT, _MOST_KEPT = 0.17, 0.8


class Limits(NamedTuple):
    """Stop at this relative duality gap, or after this many steps."""

    tolerance: float
    max_iterations: int


class Progress:
    """Chooses ε and the length of the steps for one problem, and tells when it is solved."""

    def __init__(self, epsilon: float, limits: Limits) -> None:
        self.epsilon, self.next_epsilon = epsilon, _SHRINK * epsilon
        self.kept = self._usually_kept = _LEAST_KEPT
        """The least share of a part or a slack that survives a step, so that it stays positive."""
        self.n_steps, self.relative_gap, self.is_done = 0, math.inf, False
        self._gap, self._limits = math.inf, limits

    def record(self, gap: float, objective: float, mean_product: float) -> None:
        """Take note of a step, after which ``part * slack`` is ``mean_product`` on average."""
        # Long steps can cycle on a badly conditioned problem, so a setback shortens them: the next
        # few by much, and all later ones by a little.
        if gap > self._gap:
            self._usually_kept += (_MOST_KEPT - self._usually_kept) / 8
            self.kept = (self.kept + _MOST_KEPT) / 2
        else:
            self.kept = (self.kept + self._usually_kept) / 2
        shrink = _SHRINK + (self.kept - _LEAST_KEPT)
        self.epsilon = self.next_epsilon
        self.n_steps += 1
        # Below one noise variance, an objective is as good as zero.
        self._gap, self.relative_gap = gap, gap / max(objective, 1.0)
        tolerance, max_iterations = self._limits
        self.is_done = self.relative_gap <= tolerance or self.n_steps >= max_iterations
        if not self.is_done:
            self.next_epsilon = shrink * max(self.epsilon, shrink * mean_product)

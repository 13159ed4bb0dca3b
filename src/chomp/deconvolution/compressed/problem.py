"""The compressive ℓ1 problem, and its solution by the steps that `newton` describes."""

import math

import numpy as np

from chomp.deconvolution.compressed.kalman import JointSmoother
from chomp.deconvolution.newton import Limits, Progress

_USUAL_Z = 1.0  # the z-score that the default penalty asks of an innovation


class JointProblem:
    """Minimises ``penalty Σ ‖w[t]‖₁ / √s[t] + Σ ‖y[t] - A[t] x[t]‖² / (2σ² n[t])``."""

    def __init__(
        self, smoother: JointSmoother, heights: np.ndarray, sparsity: np.ndarray, *, signed: bool
    ) -> None:
        self.smoother, self.signed, self.n_measurements = smoother, signed, int(heights.sum())
        self._heights, self._sparsity = np.maximum(heights, 1), sparsity
        self.shape = len(heights), smoother.matrices[0].shape[1]
        self.column_power = np.array([np.einsum("ij,ij->j", a, a) for a in smoother.matrices])
        """The squared norm of each state's column in each frame's matrix."""
        power = sum(y @ y for y in smoother.measurements) / self.n_measurements
        self.size = math.sqrt(power) or 1.0
        """The root mean square of the measurements."""

    @property
    def gain(self) -> float:
        """The typical norm of all that one unit innovation adds to the measurements."""
        decay = float(np.mean(self.smoother.transition.diagonal**2))
        return math.sqrt(self.column_power.mean() / max(1 - decay, 1 / self.shape[0]))

    def usual_penalty(self, noise_std: float) -> float:
        """Return a penalty that scales with the noise's effect on the misfit's gradient."""
        typical = math.sqrt(np.median(self._sparsity)) / self._heights.mean()
        return float(_USUAL_Z * typical * self.gain / noise_std)

    def solve(
        self, noise_std: float, penalty: float, limits: Limits
    ) -> tuple[np.ndarray, Progress]:
        """Return the ``(n_frames, n_states)`` innovations, and how the solution ended."""
        # In these units the noise and the curvature are about 1, and the penalty is uniform.
        height, sparsity = self._heights.mean(), np.median(self._sparsity)
        unit = noise_std / self.gain
        units = unit * np.sqrt(self._sparsity / sparsity)[:, None]
        noise_variance = noise_std**2 * self._heights / height
        penalty = penalty * height * unit / math.sqrt(sparsity)
        size = max(self.size / noise_std * math.sqrt(height / self.shape[1]), 1.0)

        signs = np.array([1, -1] if self.signed else [1])[:, None, None]
        slacks = np.full((len(signs), *self.shape), max(penalty, 1.0))
        parts, progress = size / slacks, Progress(size, limits)
        while not progress.is_done:
            means = parts + (progress.epsilon - penalty * parts) / slacks
            prior = units * (signs * means).sum(axis=0), units**2 * (parts / slacks).sum(axis=0)
            scores, misfit = self.smoother.smooth(*prior, noise_variance)
            new_slacks = penalty - signs * (units * scores)
            new_parts = parts + (progress.epsilon - parts * new_slacks) / slacks
            violations = np.minimum(np.minimum(new_parts, new_slacks), 0)
            gap = np.abs(new_parts * new_slacks).sum() + np.vdot(violations, violations)
            parts = np.maximum(new_parts, progress.kept * parts)
            slacks = np.maximum(new_slacks, progress.kept * slacks)
            mean_product = np.vdot(parts, slacks) / scores.size
            progress.record(float(gap), float(misfit + penalty * parts.sum()), float(mean_product))
        return units * (signs * parts * (parts > slacks)).sum(axis=0), progress

"""The compressive ℓ1 problem, in the form that the IRLS solver takes."""

import math

import numpy as np

from chomp.deconvolution import irls
from chomp.deconvolution.joint_kalman import JointSmoother
from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.planes import MEAN, SCORE, VARIANCE

_USUAL_Z = 1.0  # the z-score that the default penalty asks of an innovation


class JointProblem:
    """Minimises ``penalty Σ ‖w[t]‖₁ / √s[t] + Σ ‖y[t] - A[t] x[t]‖² / (2σ² n[t])``."""

    def __init__(
        self, smoother: JointSmoother, heights: np.ndarray, sparsity: np.ndarray, *, signed: bool
    ) -> None:
        self.smoother, self.signed, self.n_measurements = smoother, signed, int(heights.sum())
        self._heights, self._sparsity = np.maximum(heights, 1), sparsity
        self.shape = len(heights), smoother.matrices[0].shape[1]
        squares = sum(float(np.vdot(matrix, matrix)) for matrix in smoother.matrices)
        self._column_power = squares / math.prod(self.shape)
        power = sum(y @ y for y in smoother.measurements) / self.n_measurements
        self.size = math.sqrt(power) or 1.0
        """The root mean square of the measurements."""
        self.planes = np.zeros((SCORE + 1, math.ceil(math.prod(self.shape) / LANES), LANES))
        self._flat = self.planes.reshape(SCORE + 1, -1)[:, : math.prod(self.shape)]

    @property
    def gain(self) -> float:
        """The typical norm of all that one unit innovation adds to the measurements."""
        decay = float(np.mean(self.smoother.transition.diagonal**2))
        return math.sqrt(self._column_power / max(1 - decay, 1 / self.shape[0]))

    def usual_penalty(self, noise_std: float) -> float:
        """Return a penalty that scales with the noise's effect on the misfit's gradient."""
        typical = math.sqrt(np.median(self._sparsity)) / self._heights.mean()
        return float(_USUAL_Z * typical * self.gain / noise_std)

    def solve(
        self, noise_std: float, penalty: float, limits: irls.Limits
    ) -> tuple[np.ndarray, int, float]:
        """Return the ``(n_frames, n_states)`` innovations, the steps taken and the gap reached."""
        # In these units the noise and the curvature are about 1, and the penalty is uniform.
        height, sparsity = self._heights.mean(), np.median(self._sparsity)
        unit = noise_std / self.gain
        self._units = unit * np.sqrt(self._sparsity / sparsity)[:, None]
        self._noise_variance = noise_std**2 * self._heights / height
        weight = penalty * height * unit / math.sqrt(sparsity)
        size = max(self.size / noise_std * math.sqrt(height / self.shape[1]), 1.0)
        pairs, control = irls.prepare(self.planes, weight, limits, signed=self.signed, size=size)
        irls.start(self.planes, pairs, control)
        while irls.step(self.planes, pairs, control, self._smooth(), one_problem=True):
            pass
        irls.finish(self.planes, pairs)
        n_steps, gap = control[[irls.N_STEPS, irls.RELATIVE_GAP], 0]
        return self._plane(MEAN) * self._units, int(n_steps), gap

    def _plane(self, plane: int) -> np.ndarray:
        return self._flat[plane].reshape(self.shape)

    def _smooth(self) -> np.ndarray:
        mean, variance = self._plane(MEAN) * self._units, self._plane(VARIANCE) * self._units**2
        scores, misfit = self.smoother.smooth(mean, variance, self._noise_variance)
        self._flat[SCORE] = (scores * self._units).ravel()
        return np.full(LANES, misfit)

"""The Kalman smoother of states that are only seen mixed together.

The model is ``x[t] = Θ x[t-1] + w[t]`` and ``y[t] = A[t] x[t] + noise``. A frame costs
O(n_states² n_t), and what is kept for the backward passes is no larger than the matrices.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dpotrf, dtrtri


class Transition:
    """Θ, given by its diagonal or in full."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.is_diagonal = values, values.ndim == 1
        self.diagonal = values if self.is_diagonal else np.diag(values)
        uniform = np.ptp(self.diagonal) == 0
        self._outer = self.diagonal[0] ** 2 if uniform else np.outer(self.diagonal, self.diagonal)

    def transposed(self) -> "Transition":
        return Transition(self.values.T)

    def apply(self, state: np.ndarray) -> np.ndarray:
        return self.values * state if self.is_diagonal else self.values @ state

    def spread(self, covariance: np.ndarray) -> None:
        """Replace the covariance of a state by that of Θ times the state."""
        if self.is_diagonal:
            covariance *= self._outer
        else:
            covariance[:] = self.values @ covariance @ self.values.T

    def integrate(self, innovations: np.ndarray) -> np.ndarray:
        """Return the states that these innovations drive."""
        states = innovations.copy()
        for t in range(1, len(states)):
            states[t] += self.apply(states[t - 1])
        return states


class _Frame(NamedTuple):
    """What the filter keeps of a frame, in units in which its prediction errors are white."""

    whiten: np.ndarray
    gain: np.ndarray
    surprise: np.ndarray


class JointSmoother:
    """Smooths ``(n_frames, n_states)`` innovations. Every frame has at least one measurement."""

    def __init__(
        self, measurements: list[np.ndarray], matrices: list[np.ndarray], transition: Transition
    ) -> None:
        self.measurements, self.matrices, self.transition = measurements, matrices, transition
        self._n_states = matrices[0].shape[1]

    def smooth(
        self, mean: np.ndarray, variance: np.ndarray, noise_variance: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return the scores and the misfit, given the innovations' prior and each frame's noise.

        The posterior mean is ``mean + variance * scores``. The misfit is half the weighted squared
        residuals there. The methods below describe the latest call of this one.
        """
        self._variance = variance
        self._filter(mean, noise_variance)
        scores, misfit = np.empty_like(mean), 0.0
        pull, backwards = np.zeros(self._n_states), self.transition.transposed()
        for t in reversed(range(len(mean))):
            whiten, gain, surprise = self._frames[t]
            weighted_residual = (surprise - gain @ pull) @ whiten
            misfit += noise_variance[t] * (weighted_residual @ weighted_residual) / 2
            scores[t] = pull + weighted_residual @ self.matrices[t]
            pull = backwards.apply(scores[t])
        return scores, misfit

    def _filter(self, mean: np.ndarray, noise_variance: np.ndarray) -> None:
        state, covariance = np.zeros(self._n_states), np.zeros((self._n_states,) * 2)
        self._frames: list[_Frame] = []
        for t, (y, matrix) in enumerate(zip(self.measurements, self.matrices, strict=True)):
            self._predict(covariance, t)
            state = self.transition.apply(state) + mean[t]
            shared = matrix @ covariance
            spread = shared @ matrix.T
            spread.flat[:: len(y) + 1] += noise_variance[t]
            factor, failed = dpotrf(spread.T, lower=True, overwrite_a=True)
            if failed:
                raise ValueError("noise_std is too small beside the measurements to compute with")
            whiten = dtrtri(factor, lower=True, overwrite_c=True)[0]
            frame = _Frame(whiten, whiten @ shared, whiten @ (y - matrix @ state))
            state += frame.surprise @ frame.gain
            _subtract_product(covariance, frame.gain, frame.gain)
            self._frames.append(frame)

    def _predict(self, covariance: np.ndarray, t: int) -> None:
        self.transition.spread(covariance)
        covariance.reshape(-1)[:: self._n_states + 1] += self._variance[t]

    def uncertainty(self, state_variance: np.ndarray | None = None) -> np.ndarray:
        """Return the variances of the scores, and write those of the states if asked."""
        information = np.empty_like(self._variance)
        known, backwards = np.zeros((self._n_states,) * 2), self.transition.transposed()
        covariances = self._covariances_backwards()
        for t in reversed(range(len(information))):
            whiten, gain, _ = self._frames[t]
            matrix, carried = whiten @ self.matrices[t], gain @ known
            half = carried - (carried @ gain.T @ matrix + matrix) / 2
            _subtract_product(known, np.vstack([matrix, half]), np.vstack([half, matrix]))
            information[t] = known.diagonal()
            if state_variance is not None:
                prior = next(covariances)
                state_variance[t] = prior.diagonal() - np.einsum("ij,ij->i", prior @ known, prior)
            backwards.spread(known)
        return information

    def _covariances_backwards(self) -> Iterator[np.ndarray]:
        """Yield the predicted covariances, last first, holding only about 2√n_frames of them."""
        n_frames = len(self._frames)
        stride, start = math.isqrt(n_frames), np.diag(self._variance[0])
        checkpoints = [c.copy() for c in islice(self._replay(start, 0), 0, None, stride)]
        for first in reversed(range(0, n_frames, stride)):
            block = islice(self._replay(checkpoints.pop(), first), stride)
            yield from reversed([covariance.copy() for covariance in block])

    def _replay(self, covariance: np.ndarray, first: int) -> Iterator[np.ndarray]:
        """Carry the covariance predicted for frame ``first`` forwards, in place."""
        for t in range(first, len(self._frames)):
            if t > first:
                self._predict(covariance, t)
            yield covariance
            _subtract_product(covariance, self._frames[t].gain, self._frames[t].gain)

    def transition_equations(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the Gauss-Newton gradient and curvature for a diagonal Θ at these states."""
        sensitivity, curvature = np.zeros((2, self._n_states, self._n_states))
        gradient = np.zeros(self._n_states)
        for t in range(1, len(states)):
            whiten, gain, surprise = self._frames[t]
            sensitivity *= self.transition.diagonal[:, None]
            sensitivity.reshape(-1)[:: self._n_states + 1] += states[t - 1]
            seen = whiten @ (self.matrices[t] @ sensitivity)
            gradient += surprise @ seen
            _subtract_product(curvature, seen, -seen)
            _subtract_product(sensitivity, gain, seen)
        return gradient, curvature


def _subtract_product(target: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """``target -= left.T @ right``, in place."""
    dgemm(-1.0, right.T, left.T, beta=1.0, c=target.T, trans_b=True, overwrite_c=True)

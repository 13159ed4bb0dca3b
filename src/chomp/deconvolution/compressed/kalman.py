"""The Kalman smoother of states that are only seen mixed together.

The model is ``x[t] = Θ x[t-1] + w[t]`` and ``y[t] = A[t] x[t] + noise``. A frame costs
O(n_states² n_t), and what is kept for the backward passes is no larger than the matrices.
Covariances are only kept up to date in their lower triangles, which halves the work on them.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm, dsymm, dsyr2k, dsyrk, dtrmm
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
        """Replace the covariance of a state by that of Θ times the state, in the lower triangle."""
        if self.is_diagonal:
            covariance *= self._outer
        else:
            covariance[:] = _times_symmetric(self.values, covariance) @ self.values.T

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

    def of_states(self, states: np.ndarray) -> "JointSmoother":
        """Return the smoother of some states alone, which takes the others to be zero."""
        if len(states) == self._n_states:
            return self
        matrices = [matrix.take(states, axis=1) for matrix in self.matrices]
        transition = Transition(self.transition.diagonal[states])
        return JointSmoother(self.measurements, matrices, transition)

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
        self.weighted_residuals: list[np.ndarray] = []
        """Each frame's residuals, over their noise variance."""
        for t in reversed(range(len(mean))):
            whiten, gain, surprise = self._frames[t]
            weighted = (surprise - gain @ pull) @ whiten
            self.weighted_residuals.append(weighted)
            misfit += noise_variance[t] * (weighted @ weighted) / 2
            scores[t] = pull + weighted @ self.matrices[t]
            pull = backwards.apply(scores[t])
        self.weighted_residuals.reverse()
        return scores, misfit

    def back_project(self, weighted_residuals: list[np.ndarray]) -> np.ndarray:
        """Return the scores of all our states, given the residuals of a smoother of some."""
        pulls = np.array([r @ a for r, a in zip(weighted_residuals, self.matrices, strict=True)])
        return self.transition.transposed().integrate(pulls[::-1])[::-1]

    def _filter(self, mean: np.ndarray, noise_variance: np.ndarray) -> None:
        state, covariance = np.zeros(self._n_states), np.zeros((self._n_states,) * 2)
        self._frames: list[_Frame] = []
        for t, (y, matrix) in enumerate(zip(self.measurements, self.matrices, strict=True)):
            self._predict(covariance, t)
            state = self.transition.apply(state) + mean[t]
            shared = _times_symmetric(matrix, covariance)
            spread = dgemm(1.0, shared.T, matrix.T, trans_a=True)
            spread.flat[:: len(y) + 1] += noise_variance[t]
            factor, failed = dpotrf(spread, lower=True, overwrite_a=True)
            if failed:
                raise ValueError("`noise_std` is too small beside the measurements to compute with")
            whiten = dtrtri(factor, lower=True, overwrite_c=True)[0]
            gain = dtrmm(
                1.0, whiten, shared.T, side=1, lower=True, trans_a=True, overwrite_b=True
            ).T
            frame = _Frame(whiten, gain, whiten @ (y - matrix @ state))
            state += frame.surprise @ gain
            _subtract_square(covariance, gain)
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
            matrix, carried = whiten @ self.matrices[t], _times_symmetric(gain, known)
            half = carried - (carried @ gain.T @ matrix + matrix) / 2
            dsyr2k(-1.0, matrix.T, half.T, beta=1.0, c=known.T, overwrite_c=True)
            information[t] = known.diagonal()
            if state_variance is not None:
                prior = np.tril(next(covariances))
                prior += np.tril(prior, -1).T
                learnt = np.einsum("ij,ij->i", _times_symmetric(prior, known), prior)
                state_variance[t] = prior.diagonal() - learnt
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
            _subtract_square(covariance, self._frames[t].gain)

    def transition_equations(
        self, states: np.ndarray, *, per_state: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the Gauss-Newton gradient and curvature for Θ's diagonal, or for one number.

        The states' derivatives are filtered as if they were data, which refits the innovations.
        """
        n_unknowns = self._n_states if per_state else 1
        own = np.arange(self._n_states), np.arange(self._n_states) * per_state
        derivatives = np.zeros((self._n_states, n_unknowns))
        gradient, curvature = np.zeros(n_unknowns), np.zeros((n_unknowns, n_unknowns))
        for t in range(1, len(states)):
            whiten, gain, surprise = self._frames[t]
            derivatives *= self.transition.diagonal[:, None]
            derivatives[own] += states[t - 1]
            seen = whiten @ (self.matrices[t] @ derivatives)
            gradient += surprise @ seen
            curvature += seen.T @ seen
            derivatives -= gain.T @ seen
        return gradient, curvature


# BLAS takes columns first, so it is given the transposes, and its upper triangle is our lower.


def _times_symmetric(matrix: np.ndarray, symmetric: np.ndarray) -> np.ndarray:
    return dsymm(1.0, symmetric.T, matrix.T).T


def _subtract_square(symmetric: np.ndarray, matrix: np.ndarray) -> None:
    """``symmetric -= matrix.T @ matrix``, in place."""
    dsyrk(-1.0, matrix.T, beta=1.0, c=symmetric.T, overwrite_c=True)

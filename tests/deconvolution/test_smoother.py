"""The smoother of `chomp.deconvolution.traces.kalman`, written for one trace with matrices.

Read `plain_smooth` first. The kernels spell out the same products for the state (c, s, b). They
are tested against it, and it against Gaussian conditioning.
"""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from chomp.deconvolution.response import Response
from chomp.deconvolution.traces import kalman
from chomp.deconvolution.traces.observations import LANES, Folding, Observations, ages, side_by_side

N_FRAMES = 40
SEE = np.array([1.0, 0, 1])  # y = c + b + noise
BASELINE = np.array([0, 0, 1.0])


class Smoothed(NamedTuple):
    score: np.ndarray
    information: np.ndarray
    baseline_score: np.ndarray
    fit_variance: np.ndarray
    squares: float


def plain_smooth(
    values, weights, age, mean, variance, *, decay, rise, scale, drift, level_variance
):
    """Filter forwards, then carry the log-likelihood's gradient by the state backwards."""
    enter = scale * np.array([1.0, 1, 0])  # an innovation enters s, and through it c
    carry = np.array([[decay, rise, 0], [0, rise, 0], [0, 0, 1]])
    transitions = [carry if frames else np.zeros((3, 3)) for frames in age]

    state, covariance, kept, squares = np.zeros(3), np.zeros((3, 3)), [], 0.0
    for t, transition in enumerate(transitions):
        state = transition @ state + enter * mean[t]
        covariance = transition @ covariance @ transition.T + variance[t] * np.outer(enter, enter)
        covariance += (drift if age[t] else level_variance) * np.outer(BASELINE, BASELINE)

        shared, error = covariance @ SEE, values[t] - SEE @ state
        precision = 1 / (SEE @ shared + 1 / weights[t]) if weights[t] else 0.0
        kept.append((shared, precision, error))
        squares += precision * error**2
        state = state + shared * precision * error
        covariance = covariance - np.outer(shared, shared) * precision

    pull, pull_covariance, rows = np.zeros(3), np.zeros((3, 3)), []
    for (shared, precision, error), transition in zip(kept[::-1], transitions[::-1], strict=True):
        passed_on = np.eye(3) - precision * np.outer(shared, SEE)
        pull = SEE * precision * error + passed_on.T @ pull
        pull_covariance = precision * np.outer(SEE, SEE) + passed_on.T @ pull_covariance @ passed_on
        fit_variance = SEE @ shared - shared @ pull_covariance @ shared
        rows.append((enter @ pull, enter @ pull_covariance @ enter, BASELINE @ pull, fit_variance))
        pull, pull_covariance = transition.T @ pull, transition.T @ pull_covariance @ transition
    return Smoothed(*np.array(rows[::-1]).T, squares)


inform = numba.njit(kalman.inform)  # which only kernels call


def random_trace(rng, breaks=()):
    weights = rng.uniform(0.5, 2, N_FRAMES) * (rng.random(N_FRAMES) > 0.2)
    return Observations(
        rng.standard_normal(N_FRAMES), weights, ages(np.array([0, *breaks, N_FRAMES]))
    )


def test_the_plain_smoother_equals_gaussian_conditioning(rng):
    trace, response, drift = random_trace(rng), Response(0.9, 0.4), 0.02
    mean, variance = rng.standard_normal(N_FRAMES), rng.uniform(0, 3, N_FRAMES)
    model = response._asdict() | {"scale": 1 / response.norm, "drift": drift}
    found = plain_smooth(*trace, mean, variance, **model, level_variance=drift)

    mixing = response.convolve(np.eye(N_FRAMES)) * response.peak / response.norm
    walk, seen = np.tri(N_FRAMES), trace.weights > 0
    prior = mixing * variance @ mixing.T + drift * walk @ walk.T
    pick = np.eye(N_FRAMES)[seen]
    noise = np.diag(1 / trace.weights[seen])
    precision = pick.T @ np.linalg.inv(pick @ prior @ pick.T + noise) @ pick
    error = trace.values - mixing @ mean
    np.testing.assert_allclose(found.score, mixing.T @ precision @ error, atol=1e-9)
    np.testing.assert_allclose(found.information, np.diag(mixing.T @ precision @ mixing), atol=1e-9)
    np.testing.assert_allclose(found.baseline_score, walk.T @ precision @ error, atol=1e-9)
    np.testing.assert_allclose(found.fit_variance, np.diag(prior - prior @ precision @ prior))
    assert found.squares == pytest.approx(error @ precision @ error)


@pytest.mark.parametrize("fit_level", [False, True])
def test_each_lane_equals_the_plain_smoother(rng, fit_level):
    traces = [random_trace(rng, breaks) for breaks in ([], [17], [5, 6, 30], [39])]
    smoother = kalman.new_smoother(side_by_side(traces, N_FRAMES), fit_level=fit_level)
    smoother.prior.mean[:] = rng.standard_normal((N_FRAMES, LANES))
    smoother.prior.variance[:] = rng.uniform(0, 3, (N_FRAMES, LANES))
    for lane in range(LANES):
        response = Response(*rng.uniform([0.6, 0], [0.99, 0.5]))
        kalman.set_lane(smoother.model, lane, response, rng.uniform(0, 0.1))
    fit_variance = np.empty((N_FRAMES, LANES))
    kalman.filter_forwards(smoother)
    kalman.pull_back(smoother)
    pulled = smoother.score.copy(), smoother.baseline_score.copy()
    inform(smoother, fit_variance)
    np.testing.assert_allclose(pulled, [smoother.score, smoother.baseline_score], atol=1e-9)

    found = smoother.score, smoother.information, smoother.baseline_score, fit_variance
    for lane, trace in enumerate(traces):
        model = {name: values[lane] for name, values in smoother.model._asdict().items()}
        prior = (values[:, lane] for values in smoother.prior)
        *series, squares = plain_smooth(*trace, *prior, **model)
        for values, expected in zip(found, series, strict=True):
            np.testing.assert_allclose(values[:, lane], expected, rtol=1e-4, atol=1e-5)
        assert smoother.squares[lane] == pytest.approx(squares)


@pytest.mark.parametrize("n_frames", [10, 99, 1000])
def test_a_folded_trace_unfolds_to_itself(rng, n_frames):
    values, folding = rng.standard_normal(n_frames), Folding(n_frames, margin=40)
    folded = folding.fold(Observations(values, np.ones(n_frames), np.arange(float(n_frames))))
    np.testing.assert_array_equal(folding.unfold(folded.values), values)
    frames, rows, lanes = folding.locate(folded.values > 1)
    np.testing.assert_array_equal(frames, np.flatnonzero(values > 1))
    np.testing.assert_array_equal(folded.values[rows, lanes], values[frames])

"""Both solvers against cvxpy, and the joint smoother against dense linear algebra."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import block_diag, toeplitz

import chomp
from chomp.deconvolution.compressed.kalman import JointSmoother, Transition
from chomp.simulation.compressive import simulate_compressive


def excess(objective, constraints, ours):
    """Return how far the objective at our values lies above cvxpy's minimum, as a share of it."""
    best = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)
    for variable, value in ours.items():
        variable.value = value
    return objective.value / best - 1


def trace_excess(trace, found, signed):
    n, sigma, seen = len(trace), found.noise_std, np.isfinite(trace)
    kernel = found.kernel(5000)
    innovations, baseline = cp.Variable(n), cp.Variable(n)
    fit = baseline + np.tril(toeplitz(kernel[:n])) @ innovations
    objective = cp.sum_squares(trace[seen] - fit[seen]) / (2 * sigma**2)
    objective += found.penalty * np.linalg.norm(kernel) * cp.norm1(innovations) / sigma
    constraints = [] if signed else [innovations >= 0]
    if found.drift_std:
        objective += found.frame_rate * cp.sum_squares(cp.diff(baseline)) / (2 * found.drift_std**2)
    else:
        constraints.append(cp.diff(baseline) == 0)
    share = excess(
        objective, constraints, {innovations: found.innovations, baseline: found.baseline}
    )
    np.testing.assert_allclose(fit.value, found.denoised, atol=1e-8)
    assert signed or found.innovations.min() >= 0
    return share


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("rise_time_s", [0, 0.08])
@pytest.mark.parametrize(("penalty", "drift_std"), [(0.3, 0), (1, 0.1), (5, 0)])
def test_fixed_parameters_reach_the_minimum(calcium, signed, rise_time_s, penalty, drift_std):
    trace = calcium(250, rise_time_s=rise_time_s).traces[:, 0] + 3
    trace[100:115] = np.nan
    given = {"rise_time_s": rise_time_s, "penalty": penalty, "drift_std": drift_std}
    found = chomp.deconvolve(
        trace, frame_rate=30, decay_time_s=0.65, noise_std=0.2, signed=signed, **given
    )
    assert found.converged
    assert {name: getattr(found, name) for name in given} == given
    assert -1e-6 < trace_excess(trace, found, signed) < 1e-3


@pytest.mark.parametrize("noise_std", [0.02, 0.5])
def test_the_defaults_minimise_the_objective_of_the_parameters_they_report(calcium, noise_std):
    trace = calcium(300, rise_time_s=0.05, noise_std=noise_std, drift=2).traces[:, 0]
    assert -1e-6 < trace_excess(trace, chomp.deconvolve(trace, frame_rate=30), False) < 1e-3


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("kind", ["scalar", "diagonal", "matrix", "estimated"])
@pytest.mark.parametrize("penalty", [None, 0.5, 200.0])
def test_compressive_measurements_reach_the_minimum(rng, signed, kind, penalty):
    n_frames, p = 12, 21
    sizes = {"first_sparsity": 5, "sparsity": 2, "n_first_measurements": 15, "n_measurements": 9}
    scene = simulate_compressive(rng, n_frames=n_frames, n_states=p, signed=signed, **sizes)
    heights = [15, *rng.integers(3, 10, n_frames - 1)]
    ys = [y[:n] for y, n in zip(scene.measurements, heights, strict=True)]
    matrices = [a[:n] for a, n in zip(scene.matrices, heights, strict=True)]
    given = {
        "scalar": 0.95,
        "diagonal": rng.uniform(0.8, 1, p),
        "matrix": 0.8 * np.eye(p) + 0.1 * np.eye(p, k=1),
        "estimated": None,
    }[kind]
    sparsity = rng.integers(1, 9, n_frames)
    found = chomp.deconvolve_compressed(
        ys,
        matrices,
        transition=given,
        noise_std=0.01,
        penalty=penalty,
        sparsity=sparsity,
        signed=signed,
    )

    transition = given if kind == "matrix" else np.diag(found.transition)
    states = cp.Variable((n_frames, p))
    steps = states - np.eye(n_frames, k=-1) @ states @ transition.T
    objective = found.penalty[0] * cp.sum(sparsity**-0.5 @ cp.abs(steps))
    for t, (y, matrix) in enumerate(zip(ys, matrices, strict=True)):
        objective += cp.sum_squares(y - matrix @ states[t]) / (2 * 0.01**2 * len(y))
    assert found.converged.all()
    assert (
        -1e-5 < excess(objective, [] if signed else [steps >= 0], {states: found.denoised}) < 1e-3
    )
    np.testing.assert_allclose(steps.value, found.innovations, atol=1e-10)


@pytest.mark.parametrize("rise_time_s", [0, 0.08])
def test_stretches_between_breaks_are_separate_problems(calcium, rise_time_s):
    levels = np.array([0, 4, -2])
    stretches = (calcium(120, 3, rise_time_s=rise_time_s, spike_rate_hz=2).traces + levels).T
    given = {"decay_time_s": 0.65, "rise_time_s": rise_time_s, "noise_std": 0.2, "penalty": 1}
    given |= {"drift_std": 0.05, "frame_rate": 30, "tolerance": 1e-9}
    joined = chomp.deconvolve(stretches.ravel(), breaks=[120, 240], **given)
    apart = chomp.deconvolve(stretches.T, **given)
    for name in ("denoised", "baseline", "innovations"):
        np.testing.assert_allclose(getattr(joined, name), getattr(apart, name).T.ravel(), atol=2e-3)


def test_the_joint_smoother_equals_dense_gaussian_conditioning(rng):
    n_frames, p = 10, 5
    matrices = [rng.standard_normal((n, p)) for n in rng.integers(1, 5, n_frames)]
    ys = [rng.standard_normal(len(matrix)) for matrix in matrices]
    transition = 0.3 * rng.standard_normal((p, p))
    mean, variance = rng.standard_normal((n_frames, p)), rng.uniform(0, 2, (n_frames, p))
    noise, state_variance = rng.uniform(0.5, 2, n_frames), np.empty((n_frames, p))
    smoother = JointSmoother(ys, matrices, Transition(transition))
    scores, _ = smoother.smooth(mean, variance, noise)
    information = smoother.uncertainty(state_variance)

    driving = np.linalg.inv(np.eye(n_frames * p) - np.kron(np.eye(n_frames, k=-1), transition))
    prior, seeing = driving * variance.ravel() @ driving.T, block_diag(*matrices)
    noises = np.diag(np.repeat(noise, list(map(len, ys))))
    precision, mixing = np.linalg.inv(seeing @ prior @ seeing.T + noises), seeing @ driving
    residual = np.concatenate(ys) - mixing @ mean.ravel()
    np.testing.assert_allclose(scores.ravel(), mixing.T @ precision @ residual)
    np.testing.assert_allclose(information.ravel(), np.diag(mixing.T @ precision @ mixing))
    posterior = prior - prior @ seeing.T @ precision @ seeing @ prior
    np.testing.assert_allclose(state_variance.ravel(), np.diag(posterior))

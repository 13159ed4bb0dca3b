import cvxpy
import numpy as np
import pytest

import chomp


def placed_atoms(basis, field_shape):
    """Return (n_positions, n_pixels, n_atoms): orthonormal atoms at every position."""
    atoms = np.linalg.qr(basis.reshape(len(basis), -1).T)[0]
    pixels = np.arange(np.prod(field_shape)).reshape(field_shape)
    patches = np.lib.stride_tricks.sliding_window_view(pixels, basis.shape[1:])
    patches = patches.reshape(-1, len(atoms))
    placed = np.zeros((len(patches), pixels.size, len(basis)))
    placed[np.arange(len(patches))[:, None], patches] = atoms
    return placed


@pytest.mark.parametrize(("n_dims", "n_frames"), [(1, 12), (1, 90), (2, 6), (3, 3)])
def test_the_objective_is_that_of_an_independent_solver(small_field, n_dims, n_frames):
    frames, basis, _ = small_field(n_dims, n_frames=n_frames)
    penalty = 1.2 * np.sqrt(2 * n_frames)
    found = chomp.localise_group_lasso(frames, basis, n_sources=4, penalty=penalty, tolerance=1e-6)

    background = (frames.mean(axis=0) - chomp.cumulants(frames, basis, order=1).mean).mean()
    y = frames.reshape(n_frames, -1).T - background
    placed = placed_atoms(basis, frames.shape[1:])
    x = cvxpy.Variable((2 * len(placed), n_frames))
    norms = cvxpy.norm(cvxpy.reshape(x, (len(placed), -1), order="C"), axis=1)
    misfit = cvxpy.sum_squares(y - np.hstack(placed) @ x)
    best = cvxpy.Problem(cvxpy.Minimize(misfit / 2 + penalty * cvxpy.sum(norms))).solve("CLARABEL")

    assert found.converged
    assert found.objective == pytest.approx(best, rel=1e-5)
    np.testing.assert_allclose(found.scores, np.sort(norms.value)[:-5:-1], rtol=0.02)


def test_the_duality_gap_bounds_the_distance_to_the_optimum(small_field):
    frames, basis, _ = small_field(1)
    rough, exact = (
        chomp.localise_group_lasso(frames, basis, n_sources=4, tolerance=1e-9, max_iterations=n)
        for n in (8, 5000)
    )
    assert exact.converged
    assert not rough.converged
    assert 0 < 1 - exact.objective / rough.objective <= rough.duality_gap


def test_the_default_penalty_just_silences_pure_noise(rng, clear_scene):
    found = chomp.localise_group_lasso(
        rng.normal(0, 3, (500, 300)), clear_scene.basis, n_sources=1, noise_std=3
    )
    assert -0.05 * found.penalty < found.scores[0] <= 0


@pytest.mark.parametrize("noise_std", [0.1, 0.03, 0.001, 0])
def test_it_converges_at_low_noise(noise_std):
    scene = chomp.simulate(noise_std=noise_std, n_frames=200)
    found = chomp.localise_group_lasso(scene.frames(), scene.basis, n_sources=26)
    assert found.converged
    assert chomp.aurc(scene.locations, found.locations, scene.field_shape) > 0.95

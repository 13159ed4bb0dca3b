import numpy as np
import pytest

import chomp

SHAPES = {1: ((40,), (5,)), 2: ((9, 11), (3, 3)), 3: ((5, 6, 7), (3, 1, 3))}


@pytest.fixture
def small_field(rng):
    """Make skewed sources in two corners and overlapping, on atoms that are not orthogonal."""

    def make(n_dims, n_atoms=2, n_frames=60, zero_mean=False):
        field_shape, patch_shape = SHAPES[n_dims]
        basis = rng.normal(size=(n_atoms, *patch_shape)) + 0.5
        basis -= zero_mean * basis.mean(axis=tuple(range(1, n_dims + 1)), keepdims=True)
        last = np.subtract(field_shape, patch_shape)
        frames = rng.normal(size=(n_frames, *field_shape))
        corners = np.array([0 * last, last, last // 2, last // 2 + np.eye(n_dims, dtype=int)[-1]])
        for corner in corners:
            patch = tuple(map(slice, corner, corner + patch_shape))
            frames[:, *patch] += np.tensordot(rng.gamma(1, 1.5, (n_frames, n_atoms)), basis, 1)
        return frames, basis, corners + np.array(patch_shape) // 2

    return make


@pytest.fixture(scope="session")
def clear_scene():
    """A field in which every method should find every source."""
    return chomp.simulate(
        seed=1,
        field_shape=(200,),
        n_frames=400,
        n_sources=6,
        signal_mean=0.5,
        signal_variance=3,
        signal_excess_kurtosis=0,
    )

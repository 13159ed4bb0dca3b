import numpy as np
import pytest

import chomp
from chomp.localisation.atoms import leading_atoms
from chomp.localisation.scores import hits


def test_a_learnt_basis_serves_almost_as_well_as_the_true_one():
    losses = []
    for seed in range(100, 105):
        scene = chomp.simulate(seed=seed, mixture="uniform", n_frames=500)
        frames = scene.frames()
        true, learnt = (
            chomp.aurc(
                scene.locations, chomp.localise_refit(frames, basis, n_sources=26).locations, (512,)
            )
            for basis in (scene.basis, chomp.learn_basis(frames, patch_shape=(11,), n_atoms=2))
        )
        losses.append(true - learnt)
    assert np.median(losses) < 0.03


def test_spots_are_learnt_from_flawed_frames():
    flaws = {"between_pixels": True, "background": 100, "flicker": 0.01, "n_hot_pixels": 2}
    shapes = {"field_shape": (32, 32), "patch_shape": (7, 7), "spot_width": 1.2}
    scene = chomp.simulate(
        n_frames=200, n_sources=6, min_distance=6, signal_variance=50, **shapes, **flaws
    )
    basis = chomp.learn_basis(scene.frames(), patch_shape=(7, 7), n_atoms=1)
    assert np.vdot(basis, scene.basis) > 0.98
    found = chomp.localise_refit(scene.frames(), basis)
    assert hits(scene.positions, found.positions, 0.5).tolist() == [True] * 6


def test_a_patch_counts_by_its_weight_and_not_its_brightness():
    patches = np.array([[0, -100.0, 0], [1, 0, 0], [1, 0, 0]])
    np.testing.assert_allclose(leading_atoms(patches, 2), [[1, 0, 0], [0, 1, 0]], atol=1e-12)
    np.testing.assert_allclose(leading_atoms(patches, 1, [3, 1, 1]), [[0, 1, 0]], atol=1e-12)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"patch_shape": (4,)}, "must be odd"),
        ({"patch_shape": (-3,)}, "positive whole numbers"),
        ({"patch_shape": (3, 3)}, "mismatched dimensions"),
        ({"n_atoms": 5}, "from 1 to 4"),
        ({}, "blank"),
    ],
)
def test_what_cannot_be_learnt_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        chomp.learn_basis(np.ones((20, 30)), **{"patch_shape": (5,), "n_atoms": 1} | change)

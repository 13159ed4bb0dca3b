import numpy as np
import pytest

import chomp


@pytest.mark.parametrize(("field_shape", "patch_shape"), [((60,), (11,)), ((12, 15), (5, 3))])
@pytest.mark.parametrize("offset", [0, 300])
def test_overlapping_sources_are_unmixed_exactly(field_shape, patch_shape, offset):
    scene = chomp.simulate(
        field_shape=field_shape, patch_shape=patch_shape, n_sources=8, n_frames=30, noise_std=0
    )
    scene.basis[:] += 0.3
    courses = chomp.time_courses(scene.frames() + offset, scene.basis, scene.locations)
    np.testing.assert_allclose(courses, scene.coefficients(), atol=1e-3)


def test_no_sources_have_no_time_courses(clear_scene):
    assert chomp.time_courses(clear_scene.frames(), clear_scene.basis, []).shape == (400, 0, 2)


@pytest.mark.parametrize(
    ("locations", "cause"),
    [([20, 20], "cannot be told apart"), ([2], "does not lie inside"), ([20.5], "whole numbers")],
)
def test_bad_locations_are_refused(clear_scene, locations, cause):
    with pytest.raises(ValueError, match=cause):
        chomp.time_courses(clear_scene.frames(), clear_scene.basis, locations)

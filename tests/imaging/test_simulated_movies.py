import numpy as np
import pytest

from chomp.simulation.movies import simulate_movie


def test_a_frame_is_the_same_in_any_slice():
    movie = simulate_movie(field_shape=(30, 40), n_frames=20, n_cells=3, max_shift=2)
    np.testing.assert_array_equal(movie[7:12], movie[:][7:12])


def test_light_is_poisson_at_the_stated_level_and_bleaches():
    scene = {"field_shape": (60, 80), "n_frames": 1500, "n_cells": 10, "silent_fraction": 1}
    steady, bleached = (simulate_movie(**scene, bleaching=loss)[:] for loss in (0, 0.3))
    assert steady.mean() == pytest.approx(2, rel=0.06)
    assert np.diff(steady.astype(float), axis=0).var() / 2 == pytest.approx(steady.mean(), rel=0.02)
    assert bleached[-20:].mean() / steady[-20:].mean() == pytest.approx(0.7, abs=0.01)


def test_too_many_cells_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        simulate_movie(field_shape=(20, 20), n_cells=30)

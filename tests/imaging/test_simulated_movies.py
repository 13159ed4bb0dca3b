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


SCENE = {"field_shape": (32, 40), "n_frames": 40, "n_cells": 4}


def test_flaws_change_the_same_movie_as_they_say():
    clean = simulate_movie(**SCENE)[:].astype(float)
    stepped = simulate_movie(**SCENE, gain_step=1.5, dark_level=200)[:]
    np.testing.assert_allclose(stepped, 200 + clean * np.repeat([1, 1.5], 20)[:, None, None])
    combed = simulate_movie(**SCENE, scan_offset=4)[:]
    np.testing.assert_array_equal(combed[:, 1::2, 2:], clean[:, 1::2, :-2])
    np.testing.assert_array_equal(combed[:, 0::2, :-2], clean[:, 0::2, 2:])
    flashed = simulate_movie(**SCENE, flash_interval=16, saturated_frames=1)[:]
    assert np.flatnonzero((flashed != clean).any(axis=(1, 2))).tolist() == [8, 20, 24]
    cropped = simulate_movie(**SCENE, missing_border=3)[:]
    assert np.isnan(cropped[:, 2]).all(axis=1).any()
    np.testing.assert_array_equal(cropped[:, 3:, 3:], clean[:, 3:, 3:])


def test_bursts_are_common_to_the_cells_that_fire():
    movie = simulate_movie(**SCENE | {"n_frames": 400}, burst_fraction=1)
    spikes = movie.spikes[:, movie.active]
    assert spikes.any()
    assert (spikes == spikes[:, :1]).all()
    assert not movie.spikes[:, ~movie.active].any()


def test_cells_may_be_oblong():
    mask = simulate_movie(field_shape=(200, 200), n_frames=10, n_cells=1, diameter=(8, 24)).masks
    height, width = np.ptp(np.nonzero(mask.toarray().reshape(200, 200)), axis=1)
    assert 2 < width / height < 4.5

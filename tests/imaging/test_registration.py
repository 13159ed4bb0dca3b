import numpy as np
import pytest
from scipy import ndimage

import chomp
from chomp.imaging.alignment import align
from chomp.imaging.frames import MendedMovie, shrink
from chomp.simulation.movies import simulate_movie


@pytest.mark.parametrize("knots", [(0, 0), (2, 2), (4, 3)])
@pytest.mark.parametrize("shift", [(0, 0), (2, -3), (-1.25, 0.7), (0.4, -0.4), (30, 0), (0, -30)])
def test_alignment_is_bilinear_interpolation_of_the_pixels_in_view(rng, shift, knots):
    frame = rng.normal(size=(13, 21)).astype(np.float32)
    local = rng.normal(size=(2, *knots)).astype(np.float32)
    places = np.indices(frame.shape) + np.reshape(shift, (2, 1, 1))
    if local.size:
        zoom = np.divide(frame.shape, knots)
        places = places + [ndimage.zoom(part, zoom, order=1, mode="nearest") for part in local]
    expected = ndimage.map_coordinates(frame, places, order=1, mode="nearest")
    in_view = ndimage.map_coordinates(np.ones_like(frame), places, order=0, mode="grid-constant")
    aligned = align(frame[None], np.array([shift], float), local[None])[0]
    np.testing.assert_allclose(aligned, np.where(in_view, expected, np.nan), atol=1e-4)


@pytest.mark.parametrize("factor", [1, 2, 3])
def test_shrinking_averages_whole_blocks(rng, factor):
    images = rng.normal(size=(2, 13, 19))
    blocks = images[:, : 13 // factor * factor, : 19 // factor * factor]
    expected = blocks.reshape(2, 13 // factor, factor, -1, factor).mean(axis=(2, 4))
    np.testing.assert_allclose(shrink(images, factor), expected)


def test_batches_hold_every_frame_once_and_respect_the_cuts(rng, monkeypatch):
    monkeypatch.setattr("chomp.chunks.CHUNK_SAMPLES", 17 * 20)
    movie = rng.integers(0, 999, (50, 4, 5), np.uint16)
    batches = list(MendedMovie.of(movie).map(lambda *batch: batch, cuts=np.arange(50) % 6 == 0))
    np.testing.assert_array_equal(np.concatenate([frames for _, frames in batches]), movie)
    assert all(span.start // 6 == (span.stop - 1) // 6 for span, _ in batches)


@pytest.mark.parametrize(("field_shape", "n_cells"), [((64, 96), 20), ((200, 230), 110)])
def test_shifts_are_found_to_a_fraction_of_a_pixel(field_shape, n_cells):
    truth = simulate_movie(field_shape=field_shape, n_frames=150, n_cells=n_cells, max_shift=5)
    errors = chomp.register(truth[:]).shifts - truth.shifts
    assert np.sqrt(np.mean(errors**2)) < 0.3


def test_noise_is_not_aligned(rng):
    assert not chomp.register(rng.poisson(2, (100, 50, 70))).shifts.any()


def test_a_dark_frame_takes_its_neighbours_shift():
    truth = simulate_movie(field_shape=(64, 96), n_frames=100, n_cells=20, max_shift=3)
    movie = truth[:]
    movie[40] = 0
    shifts = chomp.register(movie).shifts
    np.testing.assert_allclose(shifts[40], shifts[[39, 41]].mean(axis=0))

import numpy as np
import pytest
from scipy import ndimage

import chomp
from chomp.imaging.alignment import align
from chomp.imaging.frames import MendedMovie, shrink
from chomp.imaging.missing import filled
from chomp.imaging.registration.quality import check_alignment
from chomp.imaging.registration.rigid import Matches, trusted_shifts
from chomp.imaging.registration.steadying import steadied
from chomp.simulation.movies import simulate_movie

SCENE = {"field_shape": (96, 128), "n_frames": 160, "n_cells": 28, "photons": 4}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def largest_move(motion):
    return np.abs(motion.shifts).max() + np.abs(motion.local_shifts).max(initial=0)


def bent(movie, sizes):
    """Bend each frame's columns into an arc. Unlike the simulator, this does not use `align`."""
    rows, columns = np.indices(movie.shape[1:])
    arc = np.cos(2 * np.pi * rows / len(rows))
    return np.array(
        [
            ndimage.map_coordinates(frame, [rows, columns - size * arc], order=0, mode="nearest")
            for frame, size in zip(movie, sizes, strict=True)
        ]
    )


def bend_of(motion):
    """Return the size of `bent`'s arc in the motion of each frame."""
    along_rows = motion.local_shifts[:, 1].mean(axis=2)
    arc = np.cos(np.linspace(0, 2 * np.pi, along_rows.shape[1]))
    return np.polyfit(arc, along_rows.T, 1)[0]


@pytest.fixture(scope="module")
def still():
    return simulate_movie(**SCENE)[:]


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


def test_noise_is_not_aligned_and_the_user_is_told(rng):
    motion = chomp.register(rng.poisson(2, (100, 50, 70)))
    assert not motion.shifts.any()
    assert "No frame was moved" in motion.warnings[0]


def test_a_dark_frame_takes_its_neighbours_shift():
    truth = simulate_movie(field_shape=(64, 96), n_frames=100, n_cells=20, max_shift=3)
    movie = truth[:]
    movie[40] = 0
    shifts = chomp.register(movie).shifts
    np.testing.assert_allclose(shifts[40], shifts[[39, 41]].mean(axis=0))


def test_a_missing_pixel_follows_the_change_around_it(rng):
    level = rng.normal(size=(40, 70)).astype(np.float32)
    frames = level + np.where(np.arange(70) < 35, 5, -3).astype(np.float32) * [[[1]], [[2]]]
    holed = frames.astype(np.float32)
    holed[:, :3, :10] = holed[1, 20:, -4:] = np.nan
    np.testing.assert_allclose(filled(holed, level), frames, atol=0.1)


def test_steadying_keeps_a_movement_and_a_jolt_but_no_noise(rng):
    noise, errors = rng.normal(0, 0.2, (2, 1000))
    assert not steadied(noise, errors, errors).any()
    movement = np.sin(np.arange(1000) / 20) + 5 * (np.arange(1000) == 300)
    kept = steadied(movement + noise, errors, errors)
    assert rms(kept - movement) < 0.12
    assert kept[300] == pytest.approx(movement[300], abs=0.6)


def test_non_rigid_motion_is_found_and_little_is_left(still, rng):
    sizes = rng.normal(0, 2, len(still))
    movie, numbers = bent(still, sizes), np.arange(len(still))
    motion = chomp.register(movie)
    assert rms(bend_of(motion) - (sizes - sizes.mean())) < 0.25
    quality = check_alignment(movie, motion, numbers)
    assert np.median(quality.motion_after) < 0.3 < 1 < np.median(quality.motion_before)
    assert not quality.warnings
    assert np.nanstd(quality.clip_after, 0).mean() < np.std(quality.clip_before, 0).mean()


def test_motion_that_is_left_is_reported(still, rng):
    movie = bent(still, rng.normal(0, 3, len(still)))
    rigid = chomp.register(movie, nonrigid=False)
    assert not rigid.local_shifts.size
    assert "still move" in check_alignment(movie, rigid, np.arange(len(movie))).warnings[0]


def test_a_short_bout_of_non_rigid_motion_between_the_samples_is_found(rng):
    movie = simulate_movie(**SCENE | {"n_frames": 1280})[:]
    bout = np.r_[330:395]  # the sample has frames 320 to 327, and 400 to 407
    sizes = rng.normal(0, 3, len(bout))
    movie[bout] = bent(movie[bout], sizes)
    found = bend_of(chomp.register(movie))
    assert rms(found[bout] - sizes) < 0.4
    assert rms(np.delete(found, bout)) < 0.15


def test_rigid_motion_is_not_warped_even_past_the_first_search():
    truth = simulate_movie(**SCENE, max_shift=18)
    motion = chomp.register(truth[:])
    assert not motion.local_shifts.size
    assert rms(motion.shifts - truth.shifts) < 0.2
    assert "further than" in chomp.register(truth[:], max_shift=8, nonrigid=False).warnings[0]


@pytest.mark.parametrize("changes", [{}, {"photons": 0.15}, {"resting_light": 0}], ids=str)
def test_a_still_movie_stays_still(changes):
    motion = chomp.register(simulate_movie(**SCENE | changes)[:])
    assert largest_move(motion) < 0.6
    assert not (motion.outlying.any() or motion.gain_steps.any() or motion.scan_offset)


@pytest.mark.parametrize("n_cells", [6, 30, 80])
def test_cells_that_are_dark_at_rest_are_not_taken_for_one_another(rng, n_cells):
    truth = simulate_movie(**SCENE | {"n_cells": n_cells, "n_frames": 400}, silent_fraction=0)
    movie = rng.poisson(5 + 5 * truth.calcium @ truth.masks).reshape(truth.shape)
    assert largest_move(chomp.register(movie)) < 0.6


@pytest.mark.parametrize(("gap", "peak"), [((1, 20), 20), ((0, 0), 6)])
def test_a_far_match_that_is_unconfirmed_or_weak_is_ignored(rng, gap, peak):
    shifts, gaps = rng.normal(0, 0.05, (2, 200, 2))
    shifts[7], gaps[7] = (12, 3), gap
    peaks = np.where(np.arange(200) == 7, peak, 20.0)
    matches = Matches(shifts, gaps, np.full(200, 0.5), peaks, np.full(200, 0.5))
    assert np.abs(trusted_shifts(matches, np.ones(200, bool), is_steady=True)).max() < 0.2


def test_a_real_dff_movie_is_not_moved(real_data):
    with chomp.open_movie(real_data / "movies/miniscope_dff.tif") as movie:
        assert largest_move(chomp.register(movie)) < 2


def test_the_edge_of_an_aperture_does_not_hold_the_frames_back(rng):
    truth = simulate_movie(**SCENE, max_shift=4)
    inside = np.hypot(*np.mgrid[-48:48, -64:64]) < 50
    motion = chomp.register(np.where(inside, truth[:], rng.poisson(0.2, truth.shape)))
    assert not motion.local_shifts.size
    assert rms(motion.shifts - truth.shifts) < 0.2


@pytest.mark.parametrize("offset", [1, -3, 6])
def test_the_offset_of_the_scan_is_found_and_undone(still, offset):
    movie = simulate_movie(**SCENE, scan_offset=offset)[:]
    assert chomp.register(movie).scan_offset == offset
    mended = MendedMovie.of(movie, offset).read(slice(0, 5))
    np.testing.assert_array_equal(mended[..., 4:-4], still[:5, :, 4:-4])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 64, 64), (3, 1, 50), (12, 50, 1), (30, 2, 2), (30, 40, 40)])
def test_a_movie_with_nothing_to_match_is_left_alone(rng, shape):
    for movie in (np.ones(shape), rng.poisson(3, shape)):
        assert largest_move(chomp.register(movie)) == 0

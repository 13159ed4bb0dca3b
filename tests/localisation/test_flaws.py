"""Frames as a camera gives them: what is found, where, and what is said to be set aside."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

import chomp
from chomp.localisation.scores import hits, matches
from chomp.localisation.time_correlation import slowness

FIELDS = {1: (200,), 2: (32, 32), 3: (12, 18, 18)}
FLAWS = {
    "none": {},
    "bright, between pixels": {"between_pixels": True, "signal_variance": 5000, "signal_mean": 40},
    "unequal widths": {"spot_width_spread": 0.15, "signal_variance": 500, "signal_mean": 13},
    "shot noise": {"shot_noise": 1, "signal_variance": 5000, "signal_mean": 40},
    "bleaching": {"bleaching": 0.1},
    "flicker on a ramp": {"flicker": 0.01, "background_ramp": 20},
    "flash and dropped frames": {"n_flashes": 1, "n_dropped_frames": 3},
    "slow noise": {"noise_time_correlation": 0.9},
    "running mean": {"running_mean": 3},
    "hot pixels": {"n_hot_pixels": 2},
}
SEVERAL = {"between_pixels": True, "bleaching": 0.1, "n_flashes": 1, "n_hot_pixels": 2}
SEVERAL |= {"background_ramp": 20, "noise_time_correlation": 0.5}
METHODS = [chomp.localise_refit, chomp.localise, chomp.localise_group_lasso]


def spots(n_dims=2, **settings):
    scene = {
        "field_shape": FIELDS[n_dims],
        "patch_shape": (7,) * n_dims,
        "n_frames": 300,
        "n_sources": 6,
        "min_distance": 5,
        "spot_width": 1.2,
        "background": 100,
        "signal_mean": 4,
        "signal_variance": 50,
        "signal_skewness": 3.5,
    }
    return chomp.simulate(**scene | settings)


def assert_all_and_only(scene, found):
    assert hits(scene.positions, found.locations, 1.5).tolist() == [True] * len(scene.positions)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("flaw", FLAWS.values(), ids=FLAWS)
def test_each_flaw_leaves_the_sources_and_adds_none(method, flaw):
    scene = spots(**flaw)
    assert_all_and_only(scene, method(scene.frames(), scene.basis, false_alarm_rate=0.005))


@pytest.mark.parametrize("n_dims", FIELDS)
@pytest.mark.parametrize("n_sources", [0, 6])
def test_several_flaws_at_once(n_dims, n_sources):
    scene = spots(n_dims, n_sources=n_sources, **SEVERAL)
    found = chomp.localise_refit(scene.frames(), scene.basis, false_alarm_rate=0.005)
    assert_all_and_only(scene, found)


def test_an_enlarged_image():
    scene = spots(
        field_shape=(48, 48), patch_shape=(11, 11), spot_width=2, min_distance=9, enlargement=2
    )
    assert_all_and_only(scene, chomp.localise_refit(scene.frames(), scene.basis))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_sources", [None, 6])
def test_positions_lie_between_pixels(method, n_sources):
    scene = spots(between_pixels=True)
    found = method(scene.frames(), scene.basis, n_sources=n_sources)
    errors = found.positions - scene.positions[matches(scene.positions, found.locations, 1.5)]
    assert np.sqrt(np.mean(np.sum(errors**2, axis=1))) < 0.1


def test_the_result_says_what_was_set_aside():
    scene = spots(bleaching=0.1, noise_time_correlation=0.5)
    frames = scene.frames()
    frames[0], frames[77], frames[:, 3, 30], frames[:, 20, 1] = 0, 500, frames[:, 3, 30] + 90, 0
    found = chomp.localise_refit(frames, scene.basis)
    assert found.allowances.frames_set_aside.tolist() == [0, 77]
    assert found.allowances.pixels_set_aside.tolist() == [[3, 30], [20, 1]]
    assert found.allowances.shared_light
    assert found.allowances.frames_per_sample == pytest.approx(5 / 3, rel=0.1)
    assert "Set aside 2 outlying frames: 0, 77." in repr(found)


def test_nothing_is_set_aside_on_the_model():
    scenes = [spots(), *(chomp.simulate(seed=seed, n_frames=300) for seed in range(30))]
    for scene in scenes:
        assert not chomp.cumulants(scene.frames(), scene.basis, order=1).allowances.describe()


def test_time_courses_are_free_of_shared_light_and_blank_in_dropped_frames():
    scene = spots(flicker=0.03, n_dropped_frames=2, n_hot_pixels=3)
    frames = scene.frames()
    errors = chomp.time_courses(frames, scene.basis, scene.locations) - scene.coefficients()
    np.testing.assert_array_equal(np.isnan(errors[:, 0, 0]), ~frames.any(axis=(1, 2)))
    assert np.nanstd(errors) < 1.4  # the flicker alone would make it 12


def test_sources_that_act_together_are_both_kept():
    scene = spots(field_shape=(40, 40), n_sources=2, margin=(17, 17), min_distance=4)
    frames = scene.frames(scene.coefficients()[:, [0, 0]])
    assert_all_and_only(scene, chomp.localise_refit(frames, scene.basis, false_alarm_rate=0.005))


def test_still_sources_between_pixels_on_a_gentle_slope():
    scene = spots(between_pixels=True, signal_variance=0, signal_mean=100, background_ramp=2)
    assert_all_and_only(scene, chomp.localise_refit(scene.frames(), scene.basis))


def test_rough_atoms_that_misfit_leave_no_ghosts(rng):
    scene = chomp.simulate(n_sources=8, min_distance=25, signal_variance=300, signal_mean=0)
    basis = scene.basis + rng.normal(0, 0.04, scene.basis.shape)
    assert_all_and_only(scene, chomp.localise_refit(scene.frames(), basis, false_alarm_rate=0.005))


@pytest.mark.parametrize(
    ("flaw", "expected"),
    [
        ({}, (1, 1)),
        ({"running_mean": 3}, (19 / 9, 3)),
        ({"noise_time_correlation": 0.8}, (4.56, 9)),
    ],
)
def test_slowness_is_that_of_the_theory(flaw, expected):
    assert slowness(chomp.simulate(n_sources=0, **flaw).frames()) == pytest.approx(
        expected, rel=0.1
    )


def test_a_given_noise_level_survives_whitening():
    scene = chomp.simulate(noise_std=3, n_frames=300)
    for given, expected in ((2.5, 2.5), (None, 3)):
        found = chomp.localise(scene.frames(), scene.basis, whiten=True, noise_std=given)
        assert found.noise_std == pytest.approx(expected, rel=0.03)


@pytest.mark.skipif("CHOMP_DATA" not in os.environ, reason="CHOMP_DATA names no real data")
def test_a_real_movie_gives_its_brightest_cells_and_no_flood():
    movie = tifffile.imread(Path(os.environ["CHOMP_DATA"]) / "movies" / "two_photon_demo.tif")
    found = chomp.localise_refit(movie, spots(spot_width=2, patch_shape=(9, 9)).basis)
    model_labelled = [(28, 26), (6, 62), (29, 64), (11, 40), (41, 45)]
    assert hits(model_labelled, found.positions, 5).sum() == 5
    assert len(found.scores) < 70


@pytest.mark.parametrize("profile", [[1.0], [0, 1.0, 0], [0.03, 1, 0.03]])
@pytest.mark.parametrize(
    "method", [chomp.localise, chomp.localise_refit, chomp.localise_group_lasso]
)
def test_sources_as_narrow_as_a_pixel_are_not_taken_for_hot_pixels(method, profile, rng):
    atom, reach = np.outer(profile, profile), len(profile) // 2
    frames, centres = rng.normal(size=(200, 20, 24)), [[4, 17], [9, 5], [15, 12]]
    for row, column in centres:
        patch = frames[:, row - reach : row + reach + 1, column - reach : column + reach + 1]
        patch += rng.normal(3, 5, size=(200, 1, 1)) * atom
    assert sorted(method(frames, atom[None]).locations.tolist()) == centres

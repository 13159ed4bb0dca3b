import numpy as np
import pytest
from scipy.signal import lfilter

import chomp
from chomp.imaging.registration.flaws import describe_flaws
from chomp.imaging.registration.register import with_flaws

N_FRAMES = 400


@pytest.fixture(scope="module")
def clean():
    truth = chomp.simulate_movie(field_shape=(64, 96), n_frames=N_FRAMES, n_cells=14, photons=6)
    return truth[:].astype(np.float32)


@pytest.mark.parametrize(
    ("where", "factor", "added"),
    [
        (np.s_[75::150, 16:40], 1, 30),
        (np.s_[2::3, 16:40], 1, 30),
        (np.s_[50::50, 30:32], 1, 60),
        (np.s_[100:170, 10:30], 1, 30),
        (np.s_[200:201, :], 0, 65_535),
        (np.s_[:1, :], 3, 0),
        (np.s_[-2:, :], 1, 20),
        (np.s_[:12, :], 0.01, 0),
        (np.s_[150:220, :], 0.01, 0),
        (np.s_[5::100, :], np.nan, 0),
    ],
    ids=str,
)
def test_exactly_the_flooded_dark_and_empty_frames_are_outlying(clean, where, factor, added):
    movie = clean.copy()
    movie[where] = factor * movie[where] + added
    motion = with_flaws(movie, None)
    np.testing.assert_array_equal(np.flatnonzero(motion.outlying), np.arange(N_FRAMES)[where[0]])
    assert not motion.gain_steps.any()
    assert not with_flaws(movie, None, drop_outlying=False).outlying.any()


@pytest.mark.parametrize("gains", [(1, 1.4), (1, 0.7), (1, 1.5, 0.9, 1.4)], ids=str)
def test_steps_in_gain_are_found(clean, gains):
    length = N_FRAMES // len(gains)
    motion = with_flaws(100 + clean * np.repeat(gains, length)[:, None, None], None)
    assert np.flatnonzero(motion.gain_steps).tolist() == list(range(length, N_FRAMES, length))
    assert not motion.outlying.any()


@pytest.mark.parametrize("decay_frames", [2, 15, 60])
def test_bursts_of_the_whole_field_are_no_flaw(clean, rng, decay_frames):
    bursts = np.isin(np.arange(N_FRAMES), [13, 25, 140, 290, 390])
    light = 1 + lfilter([1], [1, -np.exp(-1 / decay_frames)], bursts)
    motion = with_flaws(rng.poisson(clean.mean(axis=0) * light[:, None, None]), None)
    assert not motion.outlying.any()
    assert not motion.gain_steps.any()


@pytest.mark.parametrize("photons", [2, 20])
def test_cells_that_fire_together_are_no_flaw_even_without_their_mean(photons):
    scene = {"field_shape": (88, 128), "n_frames": 800, "n_cells": 26, "burst_fraction": 1}
    movie = chomp.simulate_movie(**scene, photons=photons, seed=2)[:]
    for each in (movie, movie - movie.mean(axis=0)):
        motion = with_flaws(each, None)
        assert not motion.outlying.any()
        assert not motion.gain_steps.any()


def test_flaws_are_listed_by_the_recordings_own_frames():
    motion = chomp.Registration.rigid(np.zeros((6, 2)))
    motion.outlying[[0, 1, 4]] = motion.gain_steps[5] = True
    left_out, stepped = describe_flaws(motion, np.array([10, 11, 12, 20, 21, 22]))
    assert left_out.endswith(": 10-11, 21.")
    assert "frame 22" in stepped

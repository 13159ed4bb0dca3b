import numpy as np
import pytest
import tifffile
from scipy import signal

import chomp
from chomp.imaging import binning
from chomp.imaging.scores import score_cells
from chomp.io.regions import read_centres
from chomp.simulation.movies import simulate_movie

# The density and light of the standard simulation, on a sixth of its field.
SCENE = {"field_shape": (88, 128), "n_frames": 800, "n_cells": 26}


def find(movie, **settings):
    return chomp.find_cells(movie, **{"frame_rate": 10, "diameter": 10} | settings)


def f1(truth, cells):
    return score_cells(truth.locations, cells.locations).f1


@pytest.fixture(scope="module")
def truth():
    return simulate_movie(**SCENE, seed=1)


@pytest.fixture(scope="module")
def movie(truth):
    return truth[:]


@pytest.fixture(scope="module")
def cells(movie):
    return find(movie)


def test_active_and_silent_cells_are_found_and_told_apart(truth, cells):
    assert f1(truth, cells) >= 0.95
    true, found = score_cells(truth.locations, cells.locations).matches.T
    assert np.sum(~truth.active[true]) >= 4
    assert np.mean(truth.active[true] == cells.active[found]) >= 0.95
    assert np.all(np.diff(cells.scores) <= 0)
    likeness = np.corrcoef(truth.masks.toarray(), cells.masks.toarray())
    assert np.median(likeness[true, len(truth.locations) + found]) > 0.9


@pytest.mark.parametrize("changes", [{"max_shift": 5}, {"bleaching": 0.3}], ids=str)
def test_motion_and_bleaching_cost_nothing(truth, cells, changes):
    assert f1(truth, find(simulate_movie(**SCENE, **changes, seed=1)[:])) >= f1(truth, cells) - 0.02


@pytest.mark.parametrize(("diameter", "n_cells"), [(6, 50), (20, 6)])
def test_other_diameters(diameter, n_cells):
    truth = simulate_movie(**SCENE | {"n_cells": n_cells}, diameter=diameter, seed=2)
    assert f1(truth, find(truth[:], diameter=diameter)) >= 0.9


def test_oblong_pixels_and_no_diameter():
    truth = simulate_movie(**SCENE | {"n_cells": 40}, diameter=(5, 10), seed=2)
    cells = find(truth[:], diameter=None)
    assert cells.aspect == pytest.approx(0.5, abs=0.06)
    assert f1(truth, cells) >= 0.95


@pytest.mark.parametrize("shows_at_rest", [True, False])
def test_cells_that_all_fire_in_the_same_bursts_are_active(rng, shows_at_rest):
    truth = simulate_movie(**SCENE, burst_fraction=1, seed=2)
    movie = truth[:]
    if not shows_at_rest:
        movie = movie - movie.mean(axis=0) + rng.normal(0, 0.1, movie.shape[1:])
    cells = find(movie, diameter=None, motion=chomp.Registration.rigid(truth.shifts))
    assert score_cells(truth.locations[truth.active], cells[cells.active].locations).f1 >= 0.9


def test_active_agrees_with_the_events_of_the_full_traces(movie, cells):
    events = chomp.deconvolve(chomp.extract_traces(movie, cells).dff, frame_rate=10).event_columns
    counts = np.bincount(events["trace"], minlength=len(cells))
    assert counts[cells.active].min() >= 1
    assert counts[~cells.active].max() <= 2  # noise gives the odd event


def test_the_correlation_image_shows_the_active_cells(truth, cells):
    values = (truth.masks @ cells.correlation_image.ravel()) / truth.masks.sum(axis=1)
    assert np.median(values[truth.active]) > 2 * np.abs(values[~truth.active]).max()
    assert np.all(cells.max_image >= cells.mean_image)


def test_units_and_offsets_do_not_matter(movie, cells):
    for changed in movie + np.uint16(30_000), movie * 1e-3, movie * 1e3 - 5000:
        assert score_cells(cells.locations, find(changed).locations, max_distance=1).f1 >= 0.97


def test_a_long_movie_gets_longer_bins_not_more(truth, movie, monkeypatch):
    monkeypatch.setattr(binning, "_MAX_SAMPLES", 1)
    still = binning.Registration.rigid(np.zeros((800, 2)))
    binned = binning.bin_movie(movie, still, frame_rate=10, block=1)
    assert len(binned.changes) == 62
    expected = movie[13:26].mean(axis=0) - movie.mean(axis=0)
    np.testing.assert_allclose(binned.changes[1], expected, atol=1e-4)
    assert f1(truth, find(movie)) >= 0.95


@pytest.mark.parametrize("photons", [2, 200])
def test_neuropil_alone_gives_no_cells(photons):
    assert len(find(simulate_movie(**SCENE | {"n_cells": 0}, photons=photons)[:]).locations) == 0


@pytest.mark.parametrize("max_shift", [0, 3])
def test_dead_pixels_and_constant_borders_give_no_cells(rng, max_shift):
    truth = simulate_movie(**SCENE | {"n_cells": 12}, max_shift=max_shift, seed=3)
    movie = np.pad(truth[:], [(0, 0), (12, 0), (0, 15)])
    movie[:, :12] = 900
    rows, columns = rng.integers(12, 100, 40), rng.integers(0, 128, 40)
    movie[:, rows, columns] = rng.choice([0, 65_535], 40)
    scores = score_cells(truth.locations + np.array([12, 0]), find(movie).locations)
    assert scores.precision == 1
    assert scores.recall > 0.8


def test_a_constant_movie_has_no_cells_and_empty_traces():
    movie = np.full((30, 20, 40), 7, np.uint8)
    cells = find(movie)
    assert cells.masks.shape == (0, 800)
    assert chomp.extract_traces(movie, cells).dff.shape == (30, 0)


def test_a_basis_may_be_given_or_learnt_from_examples(truth, movie, cells):
    given = find(movie, shifts=cells.shifts, basis=cells.basis)
    np.testing.assert_allclose(given.basis, cells.basis)
    taught = find(movie, shifts=cells.shifts, examples=truth.locations[:8])
    assert not np.allclose(taught.basis, cells.basis)
    assert min(f1(truth, given), f1(truth, taught)) >= 0.95


NOISE = np.random.default_rng(0).normal(size=(20, 24, 32))


@pytest.mark.parametrize(
    ("movie", "settings", "message"),
    [
        (NOISE, {"diameter": 25}, "larger than the field"),
        (NOISE, {"diameter": 2}, "at least 3"),
        (NOISE, {"frame_rate": np.nan}, "frame_rate"),
        (NOISE, {"frame_rate": None}, "needs its `frame_rate`"),
        (NOISE, {"diameter": (5, 6, 7)}, "a height and a width"),
        (NOISE[0], {"shifts": np.zeros((1, 2))}, "for movies only"),
        (NOISE[0] * np.nan, {}, "no finite value"),
        (NOISE, {"threshold": 0}, "threshold"),
        (NOISE, {"shifts": np.zeros((19, 2))}, r"shaped \(20, 2\)"),
        (NOISE, {"examples": [[5, 32]]}, "outside the field"),
        (NOISE, {"basis": np.ones((1, 4, 4))}, "odd"),
        (NOISE[:5], {}, "too few frames"),
        (NOISE[0, 0], {}, "frames, rows, columns"),
        (NOISE * np.nan, {}, "every pixel is NaN"),
    ],
)
def test_bad_input_is_named(movie, settings, message):
    with pytest.raises(ValueError, match=message):
        find(movie, **settings)


def test_scoring_matches_one_to_one_within_five_pixels():
    scores = score_cells([[0, 0], [0, 2], [20, 20]], [[0, 1], [20, 25]])
    assert (scores.f1, scores.precision, scores.recall) == (2 / 5, 1 / 2, 1 / 3)


def test_the_labelled_recording(real_data):
    path = real_data / "movies/labelled_two_photon.tif"
    labels = read_centres(path.with_suffix(".regions.json"), (256, 256))
    found = find(tifffile.imread(path), frame_rate=7 / 3).locations
    assert score_cells(labels, found).f1 >= 0.64
    assert found[:, 1].min() > 8  # the left edge is blanked, and holds only faint noise


def test_a_round_patch_that_only_wanders_is_no_cell(rng):
    blob = np.exp(-(np.hypot(*np.ogrid[-24:24, -30:30]) ** 2) / 18)
    noise = rng.normal(size=(1000, *blob.shape))
    steps = {"vessel": rng.normal(size=1000), "cell": 7.0 * (rng.random(1000) < 0.02)}
    counts = {}
    for name, innovations in steps.items():
        course = signal.lfilter([1], [1, -0.9], innovations)
        counts[name] = len(find(noise + (course - course.mean())[:, None, None] * blob).locations)
    assert counts == {"vessel": 0, "cell": 1}


def test_the_quiet_edges_of_a_small_field_do_not_make_noise_look_like_cells():
    truth = simulate_movie(field_shape=(50, 70), n_frames=3000, n_cells=8, max_shift=2)
    assert f1(truth, find(truth[:])) >= 0.9


def test_few_striatal_cells_dip_below_their_baseline(real_data):
    movie = tifffile.imread(real_data / "movies/one_photon_striatum.tif")
    cells = find(movie, diameter=None)
    dff = chomp.extract_traces(movie, cells).dff
    noise = chomp.deconvolve(dff, frame_rate=10).per_trace["noise_std"]
    assert len(cells) >= 90
    assert np.mean(dff.min(axis=0) < -5 * noise) <= 0.12

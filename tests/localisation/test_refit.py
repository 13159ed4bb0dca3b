import numpy as np
import pytest
from scipy.linalg import orth
from scipy.ndimage import gaussian_filter

import chomp
from chomp.localisation.covariance import window_shape
from chomp.localisation.refit.oracle import localise_oracle
from chomp.localisation.scores import hits

METHODS = [chomp.localise_refit, chomp.localise, chomp.localise_group_lasso]


def slow_score(frames, basis, noise_map, centre, others):
    """Score one candidate from the frames themselves, with dense matrices."""

    def box(at, shape):
        return tuple(
            slice(max(c - s // 2, 0), c + s // 2 + 1) for c, s in zip(at, shape, strict=True)
        )

    window = box(centre, window_shape(basis.shape[1:]))

    def whitened_atoms(at):
        placed = np.zeros((len(basis), *frames.shape[1:]))
        placed[:, *box(at, basis.shape[1:])] = basis
        return (placed / noise_map)[:, *window].reshape(len(basis), -1).T

    neighbours = orth(np.hstack([whitened_atoms(other) for other in others]), 1e-6)
    atoms = whitened_atoms(centre)
    directions = orth(atoms - neighbours @ (neighbours.T @ atoms), 1e-6)
    projections = (frames / noise_map)[:, *window].reshape(len(frames), -1) @ directions
    e = np.maximum(np.linalg.eigvalsh(np.atleast_2d(np.cov(projections.T))), 1)
    mean = projections.mean(axis=0)
    return len(frames) * (mean @ mean) / 2 + (len(frames) - 1) * np.sum(e - 1 - np.log(e)) / 2


@pytest.mark.parametrize(("n_dims", "n_atoms"), [(1, 1), (1, 2), (2, 3), (3, 2)])
def test_scores_are_likelihood_ratios_given_the_other_sources(small_field, rng, n_dims, n_atoms):
    frames, basis, truth = small_field(n_dims, n_atoms, n_frames=200, zero_mean=True)
    noise_map = rng.uniform(1, 1.5, frames.shape[1:])
    found = chomp.localise_refit(frames, basis, n_sources=len(truth), noise_std=noise_map)
    expected = [
        slow_score(
            frames - found.background, basis, noise_map, centre, np.delete(found.locations, i, 0)
        )
        for i, centre in enumerate(found.locations)
    ]
    np.testing.assert_allclose(found.scores, expected, rtol=1e-6)
    assert (np.diff(found.scores) <= 0).all()


def test_refit_comes_close_to_the_oracle_and_beats_the_pursuit():
    n_hits = np.zeros(3)
    for seed in range(150):
        scene = chomp.simulate(seed=seed, mixture="uniform")
        field, told = (scene.frames(), scene.basis), {"n_sources": 26, "noise_std": 1}
        found = [
            localise_oracle(*field, scene.locations, noise_std=1),
            chomp.localise_refit(*field, **told),
            chomp.localise(*field, **told),
        ]
        n_hits += [hits(scene.locations, each.locations).sum() for each in found]
    oracle, refit, pursuit = n_hits / (150 * 26)
    assert oracle - 0.015 < refit
    assert refit > pursuit + 0.04


@pytest.mark.parametrize(
    ("method", "precision", "recall"),
    list(zip(METHODS, (0.97, 0.9, 0.9), (0.77, 0.7, 0.7), strict=True)),
)
def test_strong_sources_do_not_flood_the_automatic_stop(method, precision, recall):
    scenes = [chomp.simulate(seed=seed, mixture="uniform") for seed in range(15)]
    hit = np.concatenate([hits(s.locations, method(s.frames(), s.basis).locations) for s in scenes])
    assert hit.mean() >= precision
    assert hit.sum() >= recall * 15 * 26


@pytest.mark.parametrize(
    "scene",
    [
        {"field_shape": (128,), "n_frames": 200},
        {"field_shape": (128,), "n_frames": 200, "noise_unevenness": 0.35},
        {"field_shape": (128,), "n_frames": 20, "n_atoms": 4},
        {"field_shape": (128,), "n_frames": 200, "noise_correlation_length": 0.5},
        {"field_shape": (12, 12), "patch_shape": (3, 3), "n_frames": 100, "n_atoms": 1},
    ],
)
def test_pure_noise_gives_a_source_at_about_the_stated_rate(scene):
    scenes = [chomp.simulate(seed=seed, n_sources=0, **scene) for seed in range(300)]
    alarms = [
        chomp.localise_refit(s.frames(), s.basis, false_alarm_rate=0.2).scores.size > 0
        for s in scenes
    ]
    # A noise map fitted to the same frames absorbs some chance excesses, so it errs low.
    assert (0.01 if "noise_unevenness" in scene else 0.07) < np.mean(alarms) < 0.26


def test_uneven_noise_is_mapped_under_the_sources():
    scene = chomp.simulate(
        noise_unevenness=0.35, signal_mean=0, signal_variance=1, signal_excess_kurtosis=50
    )
    found = chomp.localise_refit(scene.frames(), scene.basis, n_sources=26)
    assert chomp.aurc(scene.locations, found.locations, scene.field_shape) > 0.98
    assert np.abs(np.log(found.noise_std / scene.noise_map)).mean() < 0.03


@pytest.mark.parametrize(("length", "unevenness"), [(0.5, 0), (1, 0.35), (4, 0)])
@pytest.mark.parametrize(("field_shape", "patch_shape"), [((400,), (11,)), ((24, 30), (5, 3))])
def test_noise_correlated_between_pixels_is_no_source(field_shape, patch_shape, length, unevenness):
    scene = chomp.simulate(
        field_shape=field_shape,
        patch_shape=patch_shape,
        n_sources=8,
        signal_variance=1,
        noise_correlation_length=length,
        noise_unevenness=unevenness,
    )
    found = chomp.localise_refit(scene.frames(), scene.basis, false_alarm_rate=1e-3)
    assert sorted(found.locations.tolist()) == scene.locations.tolist()


@pytest.mark.parametrize("method", [chomp.localise_refit, chomp.localise_group_lasso])
@pytest.mark.parametrize(("height", "smoothness"), [(0.1, 0), (1, 0), (5, 10)])
def test_an_uneven_background_is_no_source(method, rng, clear_scene, height, smoothness):
    background = gaussian_filter(rng.normal(size=clear_scene.field_shape), smoothness)
    frames = clear_scene.frames() + height * background / background.std()
    found = method(frames, clear_scene.basis, false_alarm_rate=1e-3)
    assert sorted(found.locations.tolist()) == clear_scene.locations.tolist()


def test_a_count_tells_sources_that_cover_the_field_from_its_background():
    scene = chomp.simulate(
        field_shape=(20, 20), patch_shape=(7, 7), n_sources=25, signal_mean=10, signal_variance=0
    )
    found = chomp.localise_refit(scene.frames(), scene.basis, n_sources=25)
    assert hits(scene.locations, found.locations).sum() >= 24


@pytest.mark.parametrize("method", METHODS)
def test_a_problem_beyond_the_memory_is_refused_before_reading(method, rng):
    frames = np.broadcast_to(np.float32(0), (10**6, 1500, 1500))
    with pytest.raises(ValueError, match=r"needs [\d,]+ GB"):
        method(frames, rng.normal(size=(1, 301, 301)))


def test_endless_work_is_refused_before_reading(rng):
    frames = np.broadcast_to(np.float32(0), (10**9, 64, 64))
    with pytest.raises(ValueError, match="about an hour"):
        chomp.localise_refit(frames, rng.normal(size=(1, 7, 7)))


def test_faint_sources_with_no_mean_are_ranked_as_well_as_by_the_pursuit():
    gaps = []
    for seed in range(30):
        scene = chomp.simulate(seed=seed, signal_mean=0, signal_variance=0.1)
        found = (method(scene.frames(), scene.basis, n_sources=26) for method in METHODS[:2])
        refit, pursuit = (chomp.aurc(scene.locations, each.locations, (512,)) for each in found)
        gaps.append(pursuit - refit)
    assert np.mean(gaps) < 0.02


def test_large_patches_are_searched_among_the_pursuits_picks():
    shapes = {"field_shape": (40, 40), "patch_shape": (17, 17), "n_atoms": 3}
    scene = chomp.simulate(n_frames=200, n_sources=4, signal_variance=2, **shapes)
    found = chomp.localise_refit(scene.frames(), scene.basis, false_alarm_rate=1e-3)
    assert sorted(found.locations.tolist()) == scene.locations.tolist()

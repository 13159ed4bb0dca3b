import numpy as np
import pytest
from scipy.ndimage import center_of_mass
from scipy.spatial.distance import pdist
from scipy.stats import kurtosis, skew

import chomp
from chomp.simulation.signals import VARIANCES


def test_the_papers_protocol():
    scenes = [chomp.simulate(seed=seed, margin=(10, 12)) for seed in range(200)]
    locations = np.concatenate([scene.locations for scene in scenes])
    assert (locations.min(), locations.max()) == (10, 499)
    assert {len(np.unique(scene.locations)) for scene in scenes} == {26}
    assert scenes[0].frames().shape == (1000, 512)
    np.testing.assert_allclose(scenes[0].basis.mean(axis=1), 0, atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(scenes[0].basis, axis=1), 1)


def test_mixtures_spread_the_sources_over_the_grid():
    spreads = [
        np.log(chomp.simulate(mixture=mixture, n_sources=400).signal_variance).std()
        for mixture in ("none", "realistic", "uniform")
    ]
    assert spreads[0] < 1e-12 < spreads[1] < 0.7 * spreads[2]
    assert spreads[2] == pytest.approx(np.log(VARIANCES).std(), rel=0.1)


def test_frames_are_the_same_on_every_call_and_differ_by_seed():
    first, again, other = (chomp.simulate(seed=seed, n_frames=5).frames() for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first != other).all()


@pytest.mark.parametrize(
    ("shape", "skewness", "excess_kurtosis"),
    [({"signal_excess_kurtosis": 10}, 0, 10), ({"signal_skewness": -2}, -2, 6)],
)
def test_coefficients_have_the_stated_moments(shape, skewness, excess_kurtosis):
    scene = chomp.simulate(n_frames=10_000, signal_mean=0.1, signal_variance=4, **shape)
    values = scene.coefficients()
    np.testing.assert_allclose(values.mean(axis=(0, 2)), 0.1)
    assert values.var() == pytest.approx(4, rel=0.02)
    assert skew(values, axis=None) == pytest.approx(skewness, abs=0.1)
    assert kurtosis(values, axis=None) == pytest.approx(excess_kurtosis, rel=0.05)


def test_noise_can_be_uneven_correlated_or_heavy_tailed():
    def noise(**settings):
        return chomp.simulate(n_sources=0, n_frames=2000, noise_std=2, **settings).frames()

    assert np.log(noise(noise_unevenness=0.35).std(axis=0)).std() == pytest.approx(0.35, abs=0.01)
    smooth = noise(noise_correlation_length=1)
    assert smooth.std() == pytest.approx(2, rel=0.01)
    assert (smooth[:, 1:] * smooth[:, :-1]).mean() == pytest.approx(4 * np.exp(-1 / 4), rel=0.02)
    heavy = noise(noise_excess_kurtosis=1)
    assert heavy.std() == pytest.approx(2, rel=0.01)
    assert kurtosis(heavy, axis=None) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize(
    "shape",
    [{"spot_width": 1.2, "patch_shape": (7, 7)}, {"basis": [np.outer(*[np.hanning(7)] * 2)]}],
)
def test_a_source_between_pixels_is_centred_on_its_position(shape):
    scene = chomp.simulate(
        field_shape=(21, 21), n_sources=1, margin=(8, 8), noise_std=0, between_pixels=True, **shape
    )
    [image] = scene.frames(np.ones((1, 1, 1)))
    np.testing.assert_allclose(center_of_mass(image), scene.positions[0], atol=0.01)
    assert 0 < np.abs(scene.positions - scene.locations).max() <= 0.5


def test_sources_keep_their_distance():
    scene = chomp.simulate(field_shape=(40, 40), patch_shape=(3, 3), n_sources=40, min_distance=4)
    assert 4 <= pdist(scene.locations).min() < 5


def test_each_flaw_has_its_stated_size():
    def frames(**flaw):
        return chomp.simulate(n_sources=0, background=100, **flaw).frames().astype(float)

    def lag_one(values):
        return np.corrcoef(values[1:].ravel(), values[:-1].ravel())[0, 1]

    assert frames(bleaching=0.1)[[0, -1]].mean(axis=1) == pytest.approx([100, 90], abs=0.2)
    assert frames(flicker=0.02).mean(axis=1).std() == pytest.approx(2, rel=0.1)
    assert frames(shot_noise=0.5).var() == pytest.approx(51, rel=0.02)
    assert frames(background_ramp=20).mean(axis=0)[[0, 255, -1]] == pytest.approx(
        [100, 100, 120], abs=0.2
    )
    assert lag_one(frames(noise_time_correlation=0.9)) == pytest.approx(0.9, abs=0.01)
    assert lag_one(frames(running_mean=3)) == pytest.approx(2 / 3, abs=0.01)
    assert lag_one(frames(enlargement=2).T) == pytest.approx(1 / 2, abs=0.01)
    assert (frames(n_hot_pixels=3).mean(axis=0) > 190).sum() == 3
    levels = frames(n_flashes=2, n_dropped_frames=3).mean(axis=1)
    assert ((levels > 149).sum(), (levels == 0).sum()) == (2, 3)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"patch_shape": (4,)}, "must be odd"),
        ({"n_sources": 600}, "do not fit"),
        ({"noise_std": -1}, "`noise_std` must be"),
        ({"signal_mean": np.nan}, "`signal_mean` must be finite"),
        ({"noise_unevenness": np.nan}, "`noise_unevenness` must be finite"),
        ({"bleaching": 1}, "less than 1"),
        ({"min_distance": 40}, "sources fit at"),
        ({"basis": np.ones((1, 3)), "spot_width": 1}, "not both"),
        ({"mixture": "even"}, "mixture must be"),
    ],
)
def test_impossible_scenes_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        chomp.simulate(**settings)

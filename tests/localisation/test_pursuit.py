import tracemalloc

import numpy as np
import pytest

import chomp
from chomp import chunks
from chomp.localisation import sums
from chomp.localisation.pursuit.published import localise_published
from chomp.localisation.scores import published_aurc


@pytest.fixture(scope="module")
def field():
    scene = chomp.simulate(seed=2, mixture="uniform")
    return scene.frames(), scene.basis


def test_cumulants_stand_in_for_frames_at_any_lower_order(field):
    frames, basis = field
    cumulants = chomp.cumulants(frames, basis, order=4)
    for settings in ({"order": 1, "n_sources": 20}, {"order": 3, "n_sources": 20}, {}):
        np.testing.assert_array_equal(
            chomp.localise(cumulants, basis, **settings).locations,
            chomp.localise(frames, basis, **settings).locations,
        )


def test_cumulants_that_cannot_serve_are_refused(field):
    frames, basis = field
    cumulants = chomp.cumulants(frames, basis, order=2, keep_covariance=False)
    with pytest.raises(ValueError, match="another basis"):
        chomp.localise(cumulants, basis + 1, n_sources=3)
    with pytest.raises(ValueError, match="orders 1 to 2, not 3"):
        chomp.localise(cumulants, basis, order=3, n_sources=3)
    with pytest.raises(ValueError, match="give `n_sources` or `min_gain`"):
        chomp.localise(cumulants, basis)


def test_an_order_needs_as_many_frames(field):
    frames, basis = field
    with pytest.raises(ValueError, match="too few frames: order 4 needs at least 4, not 3"):
        chomp.localise(frames[:3], basis, order=4)


def test_min_gain_stops_at_the_first_smaller_gain(field):
    counted = chomp.localise(*field, n_sources=8)
    stopped = chomp.localise(*field, min_gain=counted.scores[5] * 1.001)
    np.testing.assert_array_equal(stopped.locations, counted.locations[:5])


def test_order_weights_replace_the_papers(field):
    first_only = chomp.localise(*field, order=3, n_sources=15, order_weights=[1, 0, 0])
    first = chomp.localise(*field, order=1, n_sources=15)
    np.testing.assert_array_equal(first_only.locations, first.locations)
    with pytest.raises(ValueError, match="`order_weights` must be 'adaptive' or 2 weights"):
        chomp.localise(*field, order_weights=[1])


def test_adaptive_weights_divide_each_order_by_its_spread(field):
    frames, basis = field
    basis = np.linalg.qr(basis.T)[0].T
    cumulants = chomp.cumulants(frames, basis, order=2)
    gains = [(cumulants.tensor(r).reshape(502, -1) ** 2).sum(axis=1) for r in (1, 2)]
    total = sum(gain / gain.std() for gain in gains)
    found = chomp.localise(cumulants, basis, n_sources=3, order_weights="adaptive")
    assert found.locations[0, 0] == total.argmax() + 5
    assert found.scores[0] == pytest.approx(total.max())


def test_the_noise_level_is_estimated_among_sources():
    scene = chomp.simulate(seed=5, mixture="uniform", noise_std=2.5)
    found = chomp.localise(scene.frames(), scene.basis, n_sources=26)
    assert found.noise_std == pytest.approx(2.5, rel=0.02)


def test_threads_change_no_cumulant(field, monkeypatch):
    alone = chomp.cumulants(*field, order=4)
    monkeypatch.setattr(sums, "PRODUCTS_WORTH_A_THREAD", 0)
    monkeypatch.setattr(sums, "thread_count", lambda: 3)
    shared = chomp.cumulants(*field, order=4)
    np.testing.assert_array_equal(shared.statistics, alone.statistics)
    np.testing.assert_array_equal(shared.covariance, alone.covariance)


def test_memory_grows_by_only_a_few_numbers_a_frame(field, monkeypatch):
    frames, basis = field
    monkeypatch.setattr(chunks, "CHUNK_SAMPLES", 2**17)
    chomp.localise(frames, basis, order=4, n_sources=26)
    peaks = []
    for series in (frames, np.tile(frames, (10, 1))):
        tracemalloc.start()
        chomp.localise(series, basis, order=4, n_sources=26)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 32 * 9 * len(frames)


def test_published_shows_the_papers_figure_and_the_equations_do_better():
    published, from_equations = [], []
    for seed in range(100):
        scene = chomp.simulate(seed=seed, mixture="uniform", margin=(10, 12))
        cumulants = chomp.cumulants(scene.frames(), scene.basis, order=2, keep_covariance=False)
        for scores, method in ((published, localise_published), (from_equations, chomp.localise)):
            found = method(cumulants, scene.basis, order=2, n_sources=26, noise_std=1)
            scores.append(published_aurc(scene.locations, found.locations, scene.field_shape))
    assert np.mean(published) == pytest.approx(0.491, abs=0.04)
    assert np.mean(from_equations) > 0.94

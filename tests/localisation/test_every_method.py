"""What all localisation methods promise."""

from functools import partial

import h5py
import numpy as np
import pytest

import chomp
from chomp import chunks
from chomp.localisation.scores import hits

METHODS = {
    "order 2": chomp.localise,
    "order 4": partial(chomp.localise, order=4),
    "whitened": partial(chomp.localise, whiten=True),
    "refit": chomp.localise_refit,
    "group lasso": chomp.localise_group_lasso,
}
pytestmark = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def as_set(locations):
    return set(map(tuple, locations.tolist()))


@pytest.mark.parametrize(
    ("field_shape", "patch_shape"), [((150,), (11,)), ((20, 31), (5, 3)), ((8, 9, 12), (3, 3, 3))]
)
def test_clear_sources_are_found_with_or_without_their_count(method, field_shape, patch_shape):
    scene = chomp.simulate(
        field_shape=field_shape,
        patch_shape=patch_shape,
        n_frames=300,
        n_sources=4,
        signal_mean=0.5,
        signal_variance=3,
        signal_excess_kurtosis=0,
    )
    for stop in ({"n_sources": 4}, {"false_alarm_rate": 1e-3}):
        found = method(scene.frames(), scene.basis, **stop)
        assert as_set(found.locations) == as_set(scene.locations)
        assert found.scores.shape == (4,)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
@pytest.mark.parametrize("n_sources", [None, 26])
def test_units_change_no_pick(method, scale, n_sources):
    scene = chomp.simulate(seed=3, mixture="uniform", n_frames=300)
    frames = scene.frames()
    expected = method(frames, scene.basis, n_sources=n_sources)
    found = method(frames * np.float32(scale), scene.basis, n_sources=n_sources)
    np.testing.assert_array_equal(found.locations, expected.locations)


@pytest.mark.parametrize("atom_mean", [0, 0.3])
@pytest.mark.parametrize("n_sources", [None, 26])
def test_a_camera_offset_changes_no_pick(method, atom_mean, n_sources):
    scene = chomp.simulate(seed=4, mixture="uniform", n_frames=300)
    scene.basis[:] += atom_mean
    counts = np.rint(20 * scene.frames())
    expected = method(counts, scene.basis, n_sources=n_sources)
    found = method((counts + 30_000).astype(np.uint16), scene.basis, n_sources=n_sources)
    np.testing.assert_array_equal(found.locations, expected.locations)
    assert hits(scene.locations, found.locations).sum() >= 10  # chance gives 1.3


def test_files_read_in_chunks_give_the_same_sources(method, clear_scene, tmp_path, monkeypatch):
    frames = clear_scene.frames()
    expected = method(frames, clear_scene.basis)
    np.save(tmp_path / "frames.npy", frames)
    monkeypatch.setattr(chunks, "CHUNK_SAMPLES", 1000)
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        file["frames"] = frames
        for stored in (file["frames"], np.load(tmp_path / "frames.npy", "r"), frames.tolist()):
            found = method(stored, clear_scene.basis)
            np.testing.assert_array_equal(found.locations, expected.locations)
            np.testing.assert_allclose(found.scores, expected.scores, rtol=1e-3)


def test_dead_pixels_and_constant_frames_are_no_sources(method, rng, clear_scene):
    frames = rng.normal(100, 1, (300, 200))
    frames[:, 50] = frames[:, :8] = 100
    assert len(method(frames, clear_scene.basis, false_alarm_rate=1e-3).locations) == 0
    assert method(np.full((50, 200), 3.0), clear_scene.basis).locations.shape == (0, 1)


def spoilt(value):
    frames = np.ones((20, 30))
    frames[13, 4] = value
    return frames


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"frames": spoilt(np.nan)}, "frame 13 holds NaN or infinite"),
        ({"frames": spoilt(np.inf)}, "frame 13 holds NaN or infinite"),
        ({"frames": np.ones((0, 30))}, "no frames|too few frames"),
        ({"frames": np.ones((20, 30), complex)}, "real numbers"),
        ({"basis": np.eye(2, 4)}, "must be odd"),
        ({"basis": np.eye(2, 31)}, "larger than the field"),
        ({"basis": [[1, 2, 3], [2, 4, 6]]}, "rank-deficient"),
        ({"basis": [[1, np.nan, 3]]}, "basis holds NaN"),
        ({"basis": np.ones((1, 3, 3))}, "mismatched dimensions"),
        ({"n_sources": 27}, "`n_sources` must be"),
        ({"noise_std": 0}, "`noise_std` must be"),
        ({"false_alarm_rate": 5}, "`false_alarm_rate` must"),
    ],
)
def test_bad_input_is_refused_by_its_cause(method, change, cause):
    with pytest.raises(ValueError, match=cause):
        method(**{"frames": spoilt(2), "basis": np.eye(2, 5)} | change)

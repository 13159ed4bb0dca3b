"""Input that users of other tools trip over."""

import numpy as np
import pandas as pd
import pytest

import chomp
from chomp.deconvolution.result import SERIES
from chomp.deconvolution.scores import count_matches, coverage, relative_error


def deconvolve(traces, **settings):
    return chomp.deconvolve(traces, **{"frame_rate": 30} | settings)


def assert_finds(found, true_spikes, share=0.95):
    frames, true = found.events["frame"].to_numpy(), np.flatnonzero(true_spikes)
    assert count_matches(frames, true, reach=2) >= share * max(len(frames), len(true))


@pytest.fixture
def truth(calcium):
    return calcium(noise_std=0.15)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1, -2), (1, 1e4), (800, 3000), (1e-12, 0), (1e20, 0)]
)
def test_results_follow_the_units(truth, scale, offset):
    plain, found = deconvolve(truth.traces), deconvolve(scale * truth.traces + offset)
    np.testing.assert_allclose(found.spikes / scale, plain.spikes, atol=1e-6)
    np.testing.assert_allclose(
        (found.denoised_upper - offset) / scale, plain.denoised_upper, atol=1e-6
    )
    assert found.events["frame"].equals(plain.events["frame"])
    assert_finds(found, truth.spikes)


@pytest.mark.parametrize(
    "drift",
    [lambda x: 3 * x, lambda x: 20 * np.exp(-2 * x), lambda x: np.sin(4 * np.pi * x)],
    ids=["ramp", "bleaching", "wave"],
)
def test_a_slow_drift_goes_into_the_baseline(truth, drift):
    baseline = drift(np.linspace(0, 1, 3000))[:, None]
    found = deconvolve(truth.traces + baseline)
    assert_finds(found, truth.spikes, share=0.9)
    assert np.abs(found.baseline - baseline).mean() < 0.15


@pytest.mark.parametrize(
    "gap", [np.s_[:200], np.s_[1000:1800], np.s_[1200:], np.s_[::7], np.s_[::2]]
)
def test_gaps_are_missing_observations(truth, gap):
    traces, seen = truth.traces.copy(), np.ones(3000, bool)
    traces[gap], seen[gap] = np.nan, False
    found = deconvolve(traces)
    assert all(np.isfinite(getattr(found, name)).all() for name in SERIES)
    assert relative_error(found.denoised[seen], truth.calcium[seen]) < 0.12
    assert (found.denoised_upper - found.denoised_lower).max() < 6
    assert found.transition[0] == pytest.approx(0.95, abs=0.01)
    assert coverage(found.denoised_lower[gap], found.denoised_upper[gap], truth.calcium[gap]) > 0.7


@pytest.mark.parametrize("rise_time_s", [0, 0.08])
def test_calcium_from_a_gap_is_an_event_of_its_own_size(calcium, rise_time_s):
    truth = calcium(n_traces=20, rise_time_s=rise_time_s)
    missing = np.arange(3000) % 500 < 150
    events = deconvolve(np.where(missing[:, None], np.nan, truth.traces)).events
    assert events["amplitude"].max() < truth.calcium.max()
    assert not (events["frame"] % 500).between(1, 135).any()


@pytest.mark.parametrize("convert", [np.uint16, np.int32, np.float32, np.ndarray.tolist, pd.Series])
def test_any_sequence_of_numbers_will_do(truth, convert):
    counts = np.rint(100 * truth.traces[:, 0] + 30_000)
    found = deconvolve(convert(counts))
    np.testing.assert_array_equal(found.spikes, deconvolve(counts).spikes)
    assert found.spikes.shape == (3000,)
    assert found.status == "ok"


def test_sixty_frames_are_enough(rng):
    spikes = np.isin(np.arange(60), [15, 40])
    clean = np.convolve(spikes, 0.9 ** np.arange(60))[:60]
    fits = [deconvolve(clean + 0.1 * rng.standard_normal(60)) for _ in range(50)]
    assert np.mean([fit.events["frame"].tolist() == [15, 40] for fit in fits]) >= 0.9
    assert np.median([fit.transition for fit in fits]) == pytest.approx(0.9, abs=0.03)


def test_a_trace_without_noise_is_exact(calcium):
    truth = calcium(noise_std=0)
    found = deconvolve(truth.traces)
    np.testing.assert_allclose(found.spikes, truth.spikes, atol=0.05)
    assert_finds(found, truth.spikes)


def test_empty_traces_are_flagged_and_leave_the_others_alone(calcium):
    traces = calcium(500, 9).traces
    traces[:, 1], traces[:, 3], traces[5:, 4] = 7, np.nan, np.nan
    before = traces.copy()
    found = deconvolve(traces)
    np.testing.assert_array_equal(traces, before)
    assert found.status[:5].tolist() == ["ok", "constant", "ok", "all_nan", "too_few_frames"]
    assert set(found.events["trace"]) == {0, 2, 5, 6, 7, 8}
    assert not found.spikes[:, [1, 3, 4]].any()
    assert (found.denoised[:, 1] == 7).all()
    for index in (0, 2, 8):
        np.testing.assert_array_equal(found.spikes[:, index], deconvolve(traces[:, index]).spikes)


def test_threads_change_nothing(calcium, monkeypatch):
    traces = calcium(500, 13).traces
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = deconvolve(traces)
    monkeypatch.delenv("OMP_NUM_THREADS")
    np.testing.assert_array_equal(deconvolve(traces).spikes, alone.spikes)


def test_parameters_can_differ_between_traces_and_a_baseline_can_be_given(calcium):
    truth = calcium(n_traces=2, drift=3)
    found = deconvolve(truth.traces, decay_time_s=[0.6, 0.7], baseline=truth.baseline)
    assert found.transition == pytest.approx(np.exp(-1 / np.array([18, 21])))
    np.testing.assert_allclose(found.baseline, truth.baseline)
    assert relative_error(found.denoised - found.baseline, truth.calcium) < 0.15


def test_stopping_early_is_reported(truth):
    assert not deconvolve(truth.traces, max_iterations=2).converged[0]


def test_wide_traces_look_transposed(calcium):
    with pytest.warns(UserWarning, match="looks transposed"):
        deconvolve(calcium(400, 20).traces.T)


@pytest.mark.parametrize(
    ("traces", "settings", "message"),
    [
        (np.ones((3, 500)), {}, "looks transposed"),
        (np.ones(5), {}, "at least 10 frames"),
        (np.ones((20, 2, 2)), {}, "must be shaped"),
        (["a"] * 20, {}, "real numbers"),
        ([[1, 2], [3]], {}, "equal length"),
        (np.ones(20), {"frame_rate": 0}, "`frame_rate` must be positive"),
        (np.ones(20), {"breaks": [20]}, "from 0 to 19, not 20"),
        (np.ones(20), {"breaks": [2.5]}, "whole frame numbers"),
        (np.ones(20), {"breaks": np.ones(20, bool)}, "the first frame of each"),
        (np.ones(20), {"onset_shift_s": np.nan}, "must be finite"),
        (np.ones(20), {"confidence": 90}, "between 0 and 1"),
        (np.ones(20), {"noise_std": [1, 2]}, "`noise_std` must be a number"),
        (np.ones(20), {"rise_time_s": 50}, "in seconds"),
        (np.ones(20), {"rise_time_s": 0.2, "decay_time_s": 0.1}, "not be longer"),
        (np.ones(20), {"baseline": 0, "drift_std": 1}, "either `baseline` or `drift_std`"),
    ],
)
def test_bad_arguments_are_named(traces, settings, message):
    with pytest.raises(ValueError, match=message):
        deconvolve(traces, **settings)

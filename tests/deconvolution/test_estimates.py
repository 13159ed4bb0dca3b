"""The parameters, bounds and events that `deconvolve` estimates."""

import h5py
import numpy as np
import pytest

import chomp
from chomp.deconvolution import baselines
from chomp.deconvolution.onsets import date_at_onset
from chomp.deconvolution.scores import (
    bin_activity,
    correlate_spikes,
    count_events,
    count_matches,
    coverage,
    score_spikes,
)


@pytest.mark.parametrize("transition", [0.8, 0.95])
@pytest.mark.parametrize("noise_std", [0.1, 0.3])
def test_the_transition_and_the_noise_are_recovered(calcium, transition, noise_std):
    truth = calcium(n_traces=50, transition=transition, noise_std=noise_std)
    found = chomp.deconvolve(truth.traces, frame_rate=30)
    assert np.median(found.transition) == pytest.approx(transition, abs=0.01)
    assert np.median(found.noise_std) == pytest.approx(noise_std, rel=0.03)
    assert np.median(found.rise_time_s) == 0
    assert found.converged.all()


def test_a_rise_time_is_recovered(calcium):
    found = chomp.deconvolve(
        calcium(n_traces=12, rise_time_s=0.1, noise_std=0.1).traces, frame_rate=30
    )
    assert np.median(found.rise_time_s) == pytest.approx(0.1, rel=0.15)
    assert np.median(found.decay_time_s) == pytest.approx(0.65, rel=0.1)


@pytest.mark.parametrize("flaw", [{}, {"running_mean_frames": 3}, {"noise_correlation": 0.5}])
@pytest.mark.parametrize("noise_std", [0.1, 0.4, 0.8])
def test_the_bounds_stay_honest_when_spikes_are_weak(calcium, noise_std, flaw):
    truth = calcium(n_traces=20, noise_std=noise_std, **flaw)
    found = chomp.deconvolve(truth.traces, frame_rate=30)
    assert 0.85 <= coverage(found.denoised_lower, found.denoised_upper, truth.calcium) <= 0.97


@pytest.mark.parametrize("noise_std", [0.2, 0.4])
def test_the_bounds_cover_and_are_narrow(calcium, noise_std):
    truth = calcium(n_traces=50, noise_std=noise_std)
    found = chomp.deconvolve(truth.traces, frame_rate=30)
    series = found.denoised_lower, found.denoised_upper, truth.calcium
    assert 0.85 <= coverage(*series) <= 0.97
    assert coverage(*(values[truth.spikes > 0] for values in series)) >= 0.8
    assert np.mean(found.denoised_upper - found.denoised_lower) < 0.3 * 2 * 1.645 * noise_std
    assert coverage(found.denoised_lower, found.denoised_upper, found.denoised) == 1

    events = found.events
    sizes = [
        truth.spikes[frame, trace] or truth.spikes[max(frame - 2, 0) : frame + 3, trace].sum()
        for trace, frame in zip(events["trace"], events["frame"], strict=True)
    ]
    assert coverage(events["amplitude_lower"], events["amplitude_upper"], np.array(sizes)) >= 0.8


def test_more_confidence_gives_wider_bounds(calcium):
    truth = calcium(n_traces=20)
    fits = [chomp.deconvolve(truth.traces, frame_rate=30, confidence=c) for c in (0.5, 0.9, 0.99)]
    low, usual, high = (coverage(f.denoised_lower, f.denoised_upper, truth.calcium) for f in fits)
    assert 0.45 < low < 0.8 < usual < 0.97 < high


@pytest.mark.parametrize("n_frames", [60, 3000])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.filterwarnings("ignore:.*looks transposed")
def test_pure_noise_has_almost_no_events(rng, n_frames, signed):
    noise = rng.standard_normal((60_000 // n_frames, n_frames)).T
    assert len(chomp.deconvolve(noise, frame_rate=30, signed=signed).events) <= noise.size / 1000


def test_signed_events_keep_their_signs(calcium):
    up, down = calcium(seed=1, noise_std=0.1), calcium(seed=2, noise_std=0)
    events = chomp.deconvolve(up.traces - down.calcium, frame_rate=30, signed=True).events
    true = (up.spikes - down.spikes)[events["frame"], 0]
    assert np.mean(np.abs(events["amplitude"] - true) < 0.2) > 0.9
    assert len(events) == pytest.approx(np.count_nonzero(up.spikes - down.spikes), rel=0.1)


def test_weak_events_are_not_penalised_away(calcium):
    truth = calcium(n_traces=20, noise_std=1.2)
    found = chomp.deconvolve(truth.traces, frame_rate=30)
    assert score_spikes(found.spikes, truth.spikes, 30)[:, 1].mean() > 0.6


@pytest.mark.parametrize("shift", [2.25, -3.5])
def test_dating_moves_activity_and_keeps_its_total(shift):
    innovations = np.eye(1, 40, 20)[0]
    spikes = date_at_onset(innovations, shift, smoothing=1.5)
    assert spikes.sum() == pytest.approx(1)
    assert spikes @ np.arange(40) == pytest.approx(20 - shift)
    assert date_at_onset(np.ones(12), 6 * shift, smoothing=3).sum() == pytest.approx(12)


def test_activity_is_spread_over_the_frame_before_it():
    assert bin_activity(np.array([9.0, 0, 1, 0]), 10) == pytest.approx([0, 0, 0.2, 0.4, 0.4, 0, 0])


def test_each_spike_is_matched_once():
    assert count_matches(np.array([4, 5, 6, 30]), np.array([5, 7, 20]), reach=1) == 2


@pytest.mark.parametrize("rise_time_s", [0, 0.05])
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        (baselines.template_matching, {"window": None, "threshold": 4}),
        (baselines.inverse_filtering, {"threshold": 4}),
        (baselines.nonnegative, {"penalty": 1}),
    ],
)
def test_each_baseline_finds_clear_spikes_at_their_height(calcium, rise_time_s, method, settings):
    truth = calcium(n_traces=2, noise_std=0.01, spike_rate_hz=0.1, rise_time_s=rise_time_s)
    told = {"frame_rate": 30, "decay_time_s": 0.65, "rise_time_s": rise_time_s, "noise_std": 0.01}
    spikes = method(truth.traces + 5, **told, **settings)
    assert np.median(spikes[truth.spikes == 1]) == pytest.approx(1, abs=0.05)
    assert score_spikes(spikes, truth.spikes, 30).min() > 0.9


def test_events_are_scored_against_spikes_and_bursts():
    events, spikes = np.array([1.2, 5.0, 9.0]), np.array([1.0, 1.4, 3.0, 9.25])
    counts = count_events([(events, spikes, 30), (np.array([2.0]), np.array([2.7]), 2)])
    assert counts == (4, 3, 4, 3)
    assert counts.precision == counts.recall == 0.75


def test_real_neurons_are_recovered(real_data):
    scores = []
    for path in sorted(real_data.glob("*spikes/*.h5")):
        neurons, events = {}, []
        with h5py.File(path) as file:
            for group in file.values():
                rate, true = group.attrs["frame_rate"], group["spike_times"][:]
                found = chomp.deconvolve(group["dff"], frame_rate=rate)
                neurons.setdefault(group.attrs["neuron"], []).append((found.spikes, true, rate))
                events.append((found.event_columns["time_s"], true, rate))
        fine, smooth = np.median([correlate_spikes(own) for own in neurons.values()], axis=0)
        counts = count_events(events)
        scores.append((fine, smooth, counts.precision, counts.recall))
    assert len(scores) == 11
    assert (np.mean(scores, axis=0) >= [0.57, 0.84, 0.85, 0.70]).all()

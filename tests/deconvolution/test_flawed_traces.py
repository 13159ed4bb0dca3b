"""Traces that break the model, one flaw at a time."""

import numpy as np
import pytest
from scipy import ndimage, signal

import chomp
from chomp.deconvolution.scores import relative_error

FLAWS = {
    "running mean": {"running_mean_frames": 3},
    "long running mean": {"running_mean_frames": 9},
    "Gaussian": {"smoothing_frames": 2},
    "slow noise": {"noise_correlation": 0.5},
    "interpolated": {"interpolated": True},
    "heavy tails": {"noise_tail": 0.5},
    "shot noise": {"shot_noise": 2},
    "flashes": {"flash_rate_hz": 0.1},
    "step up": {"step": 3},
    "step down": {"step": -3},
    "dips": {"dip_rate_hz": 0.1},
}
FILTERS = {
    "Savitzky-Golay": lambda traces: signal.savgol_filter(traces, 9, 2, axis=0),
    "Butterworth": lambda traces: signal.filtfilt(*signal.butter(4, 0.25), traces, axis=0),
    "median": lambda traces: ndimage.median_filter(traces, (5, 1)),
    "exponential": lambda traces: signal.lfilter([0.35], [1, -0.65], traces, axis=0),
}


def deconvolve(traces, **settings):
    return chomp.deconvolve(traces, frame_rate=30, **settings)


def assert_events_are_real(found, spikes):
    events = np.zeros(spikes.shape, bool)
    events[found.events["frame"], found.events["trace"]] = True
    near_spike, near_event = (ndimage.maximum_filter1d(x > 0, 7, axis=0) for x in (spikes, events))
    assert near_spike[events].mean() >= 0.92
    assert near_event[spikes > 0].mean() >= 0.85


@pytest.mark.parametrize("name", [*FLAWS, *FILTERS])
def test_events_are_real_and_noise_has_hardly_any(calcium, name):
    flaw, apply = FLAWS.get(name, {}), FILTERS.get(name, np.asarray)
    truth = calcium(n_traces=12, **flaw)
    found = deconvolve(apply(truth.traces))
    assert_events_are_real(found, truth.spikes)
    assert (found.status == "ok").all()
    noise = apply(calcium(n_traces=12, spike_rate_hz=0, **flaw).traces)
    assert len(deconvolve(noise).events) <= noise.size / 1000


@pytest.mark.parametrize("name", ["flashes", "step up", "step down", "dips"])
def test_artefacts_stay_out_of_the_calcium(calcium, name):
    truth = calcium(n_traces=12, **FLAWS[name])
    found = deconvolve(truth.traces)
    assert relative_error(found.denoised - found.baseline, truth.calcium) < 0.3
    assert found.spikes.sum() == pytest.approx(truth.spikes.sum(), rel=0.1)


def test_a_flaw_leaves_the_spikes_and_the_noise_as_they_were(calcium):
    plain, flawed = calcium(), calcium(flash_rate_hz=1, dip_rate_hz=1, step=2)
    np.testing.assert_array_equal(flawed.spikes, plain.spikes)
    added = flawed.traces - flawed.baseline - plain.traces
    assert set(np.round(added[:, 0], 9)) == {0, 5}


def test_sustained_firing_stays_in_the_spikes(calcium):
    truth = calcium(n_traces=12, spike_rate_hz=1, sustained_rate_hz=12, noise_std=1)
    found = deconvolve(truth.traces)
    assert found.spikes.sum() == pytest.approx(truth.spikes.sum(), rel=0.25)
    assert np.median(found.decay_time_s) == pytest.approx(0.65, rel=0.2)


@pytest.mark.parametrize("rise_time_s", [0, 0.08])
def test_a_break_invents_no_event(calcium, rng, rise_time_s):
    """Each trial is the end of a longer trace, so it starts with calcium, on its own baseline."""
    trials = calcium(300, 120, rise_time_s=rise_time_s, noise_std=0.1)
    traces, spikes = (
        values[150:].T.reshape(6, 3000).T
        for values in (trials.traces + rng.normal(0, 2, 120), trials.spikes)
    )
    found = deconvolve(traces, breaks=np.arange(150, 3000, 150), onset_shift_s=0)
    assert_events_are_real(found, spikes)
    is_at_break = (found.events["frame"] + 2) % 150 < 4
    assert is_at_break.sum() <= 2 * 4 / 150 * spikes.sum()
    assert found.spikes[150::150].sum() < 2 / 150 * spikes.sum()
    assert np.median(found.decay_time_s) == pytest.approx(0.65, rel=0.1)


def test_stretches_may_be_as_short_as_a_frame(calcium):
    found = deconvolve(calcium(200).traces, breaks=[199, 0, 1, 2, 100, 100], smoothing_s=0.1)
    assert np.isfinite([found.denoised_lower, found.denoised_upper, found.spikes]).all()


def test_inverted_and_empty_traces_are_flagged(calcium):
    traces, noise = calcium(n_traces=4).traces, calcium(n_traces=4, spike_rate_hz=0).traces
    statuses = deconvolve(np.hstack([traces, -traces, noise])).status
    assert statuses.tolist() == 4 * ["ok"] + 4 * ["inverted"] + 4 * ["no_transients"]
    assert (deconvolve(-traces, signed=True).status == "ok").all()


def test_the_signal_to_noise_ratio_is_the_peak_over_the_noise(calcium):
    for noise_std in (0.05, 0.2):
        truth = calcium(n_traces=4, noise_std=noise_std, drift=2)
        expected = truth.calcium.max(axis=0) / noise_std
        assert deconvolve(truth.traces).snr == pytest.approx(expected, rel=0.15)
    assert deconvolve(calcium(n_traces=4, spike_rate_hz=0).traces).snr.max() < 1.5


def test_a_threshold_is_a_z_score(calcium):
    events = deconvolve(calcium(noise_std=0.4).traces, event_threshold=7).events
    errors = (events["amplitude_upper"] - events["amplitude"]) / 1.645
    assert (events["amplitude"] / errors).min() == pytest.approx(7.2, abs=0.2)


@pytest.mark.parametrize("noise_std", [0.03, 0.15])
def test_a_trace_that_is_never_quiet_does_not_pass_for_a_smoothed_one(calcium, noise_std):
    truth = calcium(1000, 8, transition=0.85, spike_rate_hz=3, noise_std=noise_std)
    found = deconvolve(truth.traces)
    assert np.median(found.noise_std) == pytest.approx(noise_std, rel=0.2)
    assert_events_are_real(found, truth.spikes)


@pytest.mark.parametrize(("frame_rate", "spike_rate_hz"), [(2.5, 0.3), (5, 0.8), (10, 0.8)])
def test_busy_cells_keep_their_events_in_slow_frames(rng, frame_rate, spike_rate_hz):
    settings = {"frame_rate": 4 * frame_rate, "spike_rate_hz": spike_rate_hz}
    truth = chomp.simulate_calcium(rng, n_frames=2400, n_traces=12, **settings)
    exposed = truth.traces.reshape(600, 4, 12).mean(axis=1)  # a frame gathers light as it lasts
    found = chomp.deconvolve(exposed, frame_rate=frame_rate)
    assert set(found.status) == {"ok"}
    assert 0.7 < len(found.event_columns["frame"]) / truth.spikes.sum() < 1.15

"""Events and bounds on simulated traces.

Each row is 40 traces of 3,000 frames at 30 Hz, with spikes of height 1 at 0.6 Hz and a decay of
0.65 s. `chomp.deconvolve` is given only the frame rate. An event is real, and a spike found, if one
of the other kind lies within three frames. False events are counted in the same traces without
spikes. The bounds and the amplitudes' intervals are nominally 90%, and the bounds' width is a share
of that of the trace ± 1.645σ. The noise is 0.2 unless the row says otherwise. Sustained firing
alternates between 1 and 12 Hz every 20 s. Smoothing lowers a spike's peak, and with it the sum.

    python benchmarks/deconvolution_calibration.py [SEED]
"""

import sys

import numpy as np
from record import record
from scipy.ndimage import maximum_filter1d

import chomp
from chomp.deconvolution.result import half_width
from chomp.deconvolution.scores import coverage, relative_error

SEED, FRAME_RATE, REACH = int(sys.argv[1]) if sys.argv[1:] else 0, 30.0, 3
FLAWS = {
    "None": {},
    "Running mean of 3 frames": {"running_mean_frames": 3},
    "Running mean of 9 frames": {"running_mean_frames": 9},
    "Gaussian smoothing, σ = 2 frames": {"smoothing_frames": 2},
    "Noise correlated by 0.5": {"noise_correlation": 0.5},
    "Every other frame interpolated": {"interpolated": True},
    "Heavy tails": {"noise_tail": 0.5},
    "Shot noise": {"shot_noise": 2},
    "Flashes": {"flash_rate_hz": 0.1},
    "A step up": {"step": 3},
    "A step down": {"step": -3},
    "Dips": {"dip_rate_hz": 0.1},
    "Sustained firing, noise 1": {"spike_rate_hz": 1, "sustained_rate_hz": 12, "noise_std": 1},
    "Firing at 4.5 Hz throughout": {"spike_rate_hz": 4.5},
}


def deconvolve(**settings):
    rng = np.random.default_rng(SEED)
    truth = chomp.simulate_calcium(rng, n_frames=3000, n_traces=40, **settings)
    return truth, chomp.deconvolve(truth.traces, frame_rate=FRAME_RATE)


def frames_covered(truth, found):
    return coverage(found.denoised_lower, found.denoised_upper, truth.baseline + truth.calcium)


def amplitudes_covered(events, true, reach):
    """Compare each event with the true innovations near it; a false event misses."""
    places = zip(events["trace"], events["frame"], strict=True)
    sizes = [true[t, i] or true[max(t - reach, 0) : t + reach + 1, i].sum() for i, t in places]
    return coverage(events["amplitude_lower"], events["amplitude_upper"], np.array(sizes))


def flaw_row(name, settings):
    truth, found = deconvolve(**settings)
    _, silent = deconvolve(**settings | {"spike_rate_hz": 0, "sustained_rate_hz": 0})
    is_event, is_spike = np.zeros(truth.spikes.shape, bool), truth.spikes > 0
    is_event[found.events["frame"], found.events["trace"]] = True
    near_event, near_spike = (maximum_filter1d(x, 2 * REACH + 1, 0) for x in (is_event, is_spike))
    return {
        "Flaw": name,
        "Events real": f"{near_spike[is_event].mean():.0%}",
        "Spikes found": f"{near_event[is_spike].mean():.0%}",
        "False events in 1,000 frames": f"{1000 * len(silent.events) / is_event.size:.2f}",
        "Sum of `spikes`": f"{found.spikes.sum() / truth.spikes.sum():.0%}",
        "Frames covered": f"{frames_covered(truth, found):.0%}",
    }


def noise_row(noise_std):
    truth, found = deconvolve(noise_std=noise_std)
    at_spikes = (x[truth.spikes > 0] for x in (found.denoised_lower, found.denoised_upper))
    width = np.mean(found.denoised_upper - found.denoised_lower) / (2 * half_width(0.9) * noise_std)
    shares = {
        "Frames covered": frames_covered(truth, found),
        "After smoothing, σ = 2": frames_covered(
            *deconvolve(noise_std=noise_std, smoothing_frames=2)
        ),
        "Spike frames covered": coverage(*at_spikes, truth.calcium[truth.spikes > 0]),
        "Amplitudes covered": amplitudes_covered(found.event_columns, truth.spikes, reach=2),
        "Width": width,
    }
    row = {"Noise": noise_std, "Median decay (s)": f"{np.median(found.decay_time_s):.2f}"}
    return row | {name: f"{share:.0%}" for name, share in shares.items()}


def compressive_row(n_measurements):
    scene = chomp.simulate_compressive(np.random.default_rng(SEED), n_measurements=n_measurements)
    found = chomp.deconvolve_compressed(scene.measurements, scene.matrices)
    covered = coverage(found.denoised_lower, found.denoised_upper, scene.states)
    amplitudes = amplitudes_covered(found.event_columns, scene.innovations, reach=0)
    return {
        "Measurements a frame": n_measurements,
        "Relative error": f"{relative_error(found.denoised, scene.states):.3f}",
        "States covered": f"{covered:.0%}",
        "Amplitudes covered": f"{amplitudes:.0%}",
    }


if __name__ == "__main__":
    record(__file__, [flaw_row(*flaw) for flaw in FLAWS.items()], "One flaw at a time")
    record(__file__, [noise_row(noise) for noise in (0.1, 0.2, 0.4, 0.6, 0.8)], "Weak spikes")
    record(__file__, map(compressive_row, (15, 30)), "The compressive example, given nothing")

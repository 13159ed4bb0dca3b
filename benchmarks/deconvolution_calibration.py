"""Measure how well the estimated Θ, the bounds and the event test do on simulated traces.

    python benchmarks/deconvolution_calibration.py [SEED]

Each row is 50 traces of 3,000 frames at 30 Hz, with spikes of height 1 at 0.02 a frame.
"""

import sys

import numpy as np

import chomp
from chomp.deconvolution.response import time_constant
from chomp.deconvolution.result import half_width
from chomp.deconvolution.scores import coverage, relative_error
from chomp.simulation.calcium import simulate_calcium
from chomp.simulation.compressive import simulate_compressive

FRAME_RATE, SHAPE = 30.0, {"n_frames": 3000, "n_traces": 50}
CASES = [(0.8, 0.1), (0.8, 0.3), *((0.95, noise) for noise in (0.1, 0.2, 0.3, 0.4, 0.8))]


def amplitude_coverage(events, true, reach):
    """Compare each event with the true innovations near it; a false event misses."""
    traces, frames = events["trace"], events["frame"]
    nearby = np.array(
        [
            true[max(t - reach, 0) : t + reach + 1, i].sum()
            for i, t in zip(traces, frames, strict=True)
        ]
    )
    exact = true[frames, traces]
    sizes = np.where(exact != 0, exact, nearby)
    return coverage(events["amplitude_lower"], events["amplitude_upper"], sizes)


def trace_row(rng, transition, noise_std):
    decay_time_s = time_constant(transition, FRAME_RATE)
    truth = simulate_calcium(rng, **SHAPE, decay_time_s=decay_time_s, noise_std=noise_std)
    found = chomp.deconvolve(truth.traces, frame_rate=FRAME_RATE)
    series = found.denoised_lower, found.denoised_upper, truth.calcium
    shares = (
        coverage(*series),
        coverage(*(values[truth.spikes > 0] for values in series)),
        np.mean(found.denoised_upper - found.denoised_lower) / (2 * half_width(0.9) * noise_std),
        amplitude_coverage(found.event_columns, truth.spikes, reach=2),
    )
    cells = " | ".join(f"{share:.1%}" for share in shares)
    return f"| {transition} | {noise_std} | {np.median(found.transition):.4f} | {cells} |"


def compressive_line(rng, n_measurements, **told):
    scene = simulate_compressive(rng, n_measurements=n_measurements)
    found = chomp.deconvolve_compressed(scene.measurements, scene.matrices, **told)
    return (
        f"n_t = {n_measurements}, {'told Θ and σ' if told else 'told nothing'}: "
        f"relative error {relative_error(found.denoised, scene.states):.3f}, bounds cover "
        f"{coverage(found.denoised_lower, found.denoised_upper, scene.states):.1%}, amplitudes "
        f"{amplitude_coverage(found.event_columns, scene.innovations, reach=0):.1%}"
    )


if __name__ == "__main__":
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    print("| Θ | Noise | Median Θ | Frames | Spike frames | Width | Amplitudes |")
    print("| --- " * 7 + "|")
    for case in CASES:
        print(trace_row(rng, *case))
    for n_frames in (300, 3000, 30_000):
        noise = rng.standard_normal((n_frames, 600_000 // n_frames // 2))
        events = chomp.deconvolve(noise, frame_rate=FRAME_RATE).event_columns["frame"]
        print(
            f"Noise of {n_frames:,} frames: {1000 * len(events) / noise.size:.2f} events in 1,000"
        )
    for n_measurements in (15, 30):
        print(compressive_line(rng, n_measurements, transition=0.95, noise_std=0.01))
        print(compressive_line(rng, n_measurements))

"""Calcium traces driven by Poisson spikes."""

from dataclasses import dataclass

import numpy as np

from chomp.deconvolution.response import Response


@dataclass(frozen=True)
class CalciumTraces:
    """Simulated traces and their truth, each shaped ``(n_frames, n_traces)``."""

    traces: np.ndarray
    """``baseline + calcium`` plus white Gaussian noise."""
    calcium: np.ndarray
    """The response to the spikes; one spike alone peaks at 1."""
    spikes: np.ndarray
    """Spike counts; ``spikes[k]`` first shows in ``calcium[k]``."""
    baseline: np.ndarray


def simulate_calcium(
    rng: np.random.Generator,
    *,
    n_frames: int,
    n_traces: int = 1,
    frame_rate: float = 30.0,
    spike_rate_hz: float | np.ndarray = 0.6,
    decay_time_s: float = 0.65,
    rise_time_s: float = 0.0,
    noise_std: float = 0.2,
    drift: float = 0.0,
) -> CalciumTraces:
    """Simulate independent calcium traces.

    Parameters
    ----------
    rng
        The source of randomness.
    n_frames, n_traces
        The shape of the traces.
    frame_rate
        Frames per second.
    spike_rate_hz
        Mean firing rate: a number, or an array that broadcasts to ``(n_frames, n_traces)``.
    decay_time_s, rise_time_s
        Time constants of the response. With no rise time it is AR(1), otherwise AR(2).
    noise_std
        Standard deviation of the noise, as a fraction of one spike's peak.
    drift
        Amplitude of the baseline, a sinusoid of random phase with a period of 2 to 4 minutes.
    """
    response = Response.from_times(frame_rate, decay_time_s, rise_time_s)
    shape = (n_frames, n_traces)
    spikes = rng.poisson(np.asarray(spike_rate_hz) / frame_rate, shape).astype(float)
    calcium = response.convolve(spikes)
    noise = noise_std * rng.standard_normal(shape)
    cycles = np.arange(n_frames)[:, None] / (frame_rate * rng.uniform(120, 240, n_traces))
    baseline = drift * np.sin(2 * np.pi * (cycles + rng.random(n_traces)))
    return CalciumTraces(baseline + calcium + noise, calcium, spikes, baseline)

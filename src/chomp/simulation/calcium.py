"""Calcium traces driven by Poisson spikes."""

from dataclasses import dataclass

import numpy as np

from chomp.deconvolution.response import Response

_DRIFT_PERIODS_S = 120, 240
_FLASH_HEIGHT, _DIP_DEPTH = 5.0, 2.0  # in spikes
_SUSTAINED_S = 20.0


@dataclass(frozen=True)
class CalciumTraces:
    """Simulated traces and their truth, each shaped ``(n_frames, n_traces)``."""

    traces: np.ndarray
    """``baseline + calcium`` plus noise and flashes."""
    calcium: np.ndarray
    """The response to the spikes; one spike alone peaks at 1. It is filtered as the traces are."""
    spikes: np.ndarray
    """Spike counts; ``spikes[k]`` first shows in ``calcium[k]``."""
    baseline: np.ndarray
    """The drift, the step and the dips."""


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
    sustained_rate_hz: float = 0.0,
    noise_correlation: float = 0.0,
    noise_tail: float = 0.0,
    shot_noise: float = 0.0,
    flash_rate_hz: float = 0.0,
    step: float = 0.0,
    dip_rate_hz: float = 0.0,
    running_mean_frames: int = 1,
    smoothing_frames: float = 0.0,
    interpolated: bool = False,
) -> CalciumTraces:
    """Simulate independent calcium traces.

    The settings after ``drift`` add the flaws that real traces have. By default there are none.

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
    sustained_rate_hz
        The firing rate in every other 20 s, as of an interneuron, if it is higher.
    noise_correlation
        The correlation of the noise in neighbouring frames, which is then AR(1).
    noise_tail
        Makes the noise heavy-tailed: each frame's is scaled by a log-normal factor of this σ.
    shot_noise
        The variance that the calcium of one spike adds to the noise, in units of ``noise_std``².
    flash_rate_hz
        The rate of flashes, which last one frame and are as high as five spikes.
    step
        How far the baseline jumps in the middle of the recording, up or down.
    dip_rate_hz
        The rate of negative transients as deep as two spikes, as from an oversubtracted neighbour.
    running_mean_frames, smoothing_frames
        Filter the finished traces with a running mean of this length, or a Gaussian of this σ.
    interpolated
        Replace every other frame by the mean of its neighbours, as if recorded at half the rate.
    """
    from scipy import ndimage  # slow to import

    if not 0 <= noise_correlation < 1:
        raise ValueError(f"`noise_correlation` must be from 0 to below 1, not {noise_correlation}")
    response = Response.from_times(frame_rate, decay_time_s, rise_time_s)
    shape, frames = (n_frames, n_traces), np.arange(n_frames)[:, None]
    is_sustained = frames // (_SUSTAINED_S * frame_rate) % 2
    rates = np.maximum(spike_rate_hz, sustained_rate_hz * is_sustained)
    spikes = rng.poisson(rates / frame_rate, shape).astype(float)
    calcium = response.convolve(spikes)
    noise = noise_std * rng.standard_normal(shape)
    cycles = frames / (frame_rate * rng.uniform(*_DRIFT_PERIODS_S, n_traces))
    baseline = drift * np.sin(2 * np.pi * (cycles + rng.random(n_traces)))

    # Flaws draw their numbers last, so a seed gives the same spikes and noise with and without.
    if noise_tail:
        noise *= rng.lognormal(-(noise_tail**2), noise_tail, shape)  # which keeps the variance
    if noise_correlation:
        noise = Response(noise_correlation, 0.0).convolve(noise) * (1 - noise_correlation**2) ** 0.5
    if shot_noise:
        noise *= np.sqrt(1 + shot_noise * calcium)
    if flash_rate_hz:
        noise += _FLASH_HEIGHT * (rng.random(shape) < flash_rate_hz / frame_rate)
    if dip_rate_hz:
        baseline -= _DIP_DEPTH * response.convolve(rng.poisson(dip_rate_hz / frame_rate, shape))
    baseline[n_frames // 2 :] += step

    for part in (baseline, calcium, noise):
        if interpolated:
            part[1:-1:2] = (part[:-2:2] + part[2::2]) / 2
        if running_mean_frames > 1:
            part[:] = ndimage.uniform_filter1d(part, running_mean_frames, axis=0)
        if smoothing_frames:
            part[:] = ndimage.gaussian_filter1d(part, smoothing_frames, axis=0)
    return CalciumTraces(baseline + calcium + noise, calcium, spikes, baseline)

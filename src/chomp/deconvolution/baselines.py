"""The simpler methods that FCSS is compared with. Each is told the kernel.

Each takes ``(n_frames, n_traces)`` traces and returns activity of that shape, in which an event
has the height of its response.
"""

import math
from typing import Any

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter1d

from chomp.deconvolution.response import Response
from chomp.deconvolution.traces.deconvolve import deconvolve


def template_matching(
    traces: np.ndarray,
    *,
    frame_rate: float,
    decay_time_s: float,
    rise_time_s: float,
    noise_std: float,
    window: float | None,
    threshold: float,
) -> np.ndarray:
    """Fit the kernel and an offset around each frame, and keep the peaks of its amplitude.

    The fit reaches ``window`` decay times either way; for events of height 1, ``noise_std`` of them
    do best. A peak needs the z-score ``threshold``.
    """
    window = window or min(noise_std, 1.0)
    response = Response.from_times(frame_rate, decay_time_s, rise_time_s)
    reach = math.ceil((window * decay_time_s + 2 * rise_time_s) * frame_rate)
    template = response.convolve(np.eye(1, 2 * reach + 1, reach)[0])
    template -= template.mean()
    weights = template / (template @ template)
    amplitudes = correlate1d(traces, weights, axis=0, mode="nearest")
    is_peak = amplitudes == maximum_filter1d(amplitudes, 3, axis=0)
    return amplitudes * is_peak * (amplitudes > threshold * noise_std * np.linalg.norm(weights))


def inverse_filtering(
    traces: np.ndarray,
    *,
    frame_rate: float,
    decay_time_s: float,
    rise_time_s: float,
    noise_std: float,
    threshold: float | None,
) -> np.ndarray:
    """Undo the kernel, which amplifies the noise; perhaps keep only z-scores over ``threshold``."""
    response = Response.from_times(frame_rate, decay_time_s, rise_time_s)
    taps = response.peak * np.poly([response.decay, response.rise])
    innovations = correlate1d(traces, taps[::-1], axis=0, mode="nearest", origin=1)
    innovations -= np.median(innovations, axis=0)
    if threshold is None:
        return innovations
    return innovations * (innovations > threshold * noise_std * np.linalg.norm(taps))


def nonnegative(traces: np.ndarray, *, penalty: float, **told: Any) -> np.ndarray:
    """Solve the non-negative ℓ1 problem with a constant baseline, as fast-oopsi and OASIS do.

    That is the special case of `deconvolve` in which nothing else is learnt.
    """
    return deconvolve(traces, penalty=penalty, drift_std=0, **told).innovations

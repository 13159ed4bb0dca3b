"""Count how many independent frames a series is worth when its noise is slow."""

import math

import numpy as np

from chomp.localisation.levels import densest_value

_FEWEST_FRAMES = 16
_SIGNIFICANT_Z = 4.0
_NEGLIGIBLE = 0.04  # from one frame to the next
_CLUSTER_RADIUS = 3.0  # in standard errors


def slowness(series: np.ndarray) -> tuple[float, float]:
    """Return the frames that are worth one independent frame, to a covariance and to a mean.

    ``series`` holds some pixels, ``(n_frames, n_pixels)``. Sources may be slow too, so only
    the pixels whose correlation from frame to frame is the commonest are used. With their
    autocorrelation ρ, the answers are ``Σ ρ²`` and ``Σ ρ`` over all lags.
    """
    n_frames = len(series)
    centred = series - series.mean(axis=0)
    energy = np.einsum("tp,tp->p", centred, centred)
    live = np.flatnonzero(energy > 0)
    if n_frames < _FEWEST_FRAMES or not live.size:
        return 1.0, 1.0
    lag_one = (np.einsum("tp,tp->p", centred[1:], centred[:-1])[live] / energy[live]).astype(float)
    error = n_frames**-0.5
    common = densest_value(lag_one, error)
    distances = np.abs(lag_one - common)
    typical = live[distances <= max(_CLUSTER_RADIUS * error, distances.min())]
    if common < max(_NEGLIGIBLE, _SIGNIFICANT_Z * error / math.sqrt(len(typical))):
        return 1.0, 1.0

    spectra = np.abs(np.fft.rfft(centred[:, typical], 2 * n_frames, axis=0)) ** 2
    measured = np.fft.irfft(np.mean(spectra / energy[typical], axis=1))[1 : n_frames // 2]
    for_mean = 1.0
    for _ in range(3):  # taking out the mean lowered every lag, by the share that the mean held
        rho = measured + (1 - measured) * min(for_mean / n_frames, 0.5)
        rho = rho[: np.argmax(np.append(measured, 0) <= 0)]
        for_mean = 1 + 2 * float(rho.sum())
    return 1 + 2 * float(rho @ rho), for_mean

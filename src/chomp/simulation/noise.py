"""Noise that is white and Gaussian, or uneven, correlated or heavy-tailed."""

import math

import numpy as np

_UNEVENNESS_LENGTH = 6.0
_CACHED_SAMPLES = 2**15


def draw_noise_map(
    rng: np.random.Generator, field_shape: tuple[int, ...], unevenness: float
) -> np.ndarray:
    """Draw each pixel's relative noise level, ``exp(unevenness · g)`` for a smooth unit ``g``."""
    if unevenness == 0:
        return np.ones(field_shape)
    smooth = _smooth(rng.standard_normal((1, *field_shape)), _UNEVENNESS_LENGTH)[0]
    return np.exp(unevenness * smooth / smooth.std())


def draw_noise(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    correlation_length: float,
    excess_kurtosis: float,
    time_correlation: float,
) -> np.ndarray:
    """Draw float32 frames of unit variance; heavy tails are those of Student's t."""
    if excess_kurtosis == 0:
        noise = _draw_gaussian(rng, math.prod(shape)).reshape(shape)
    else:
        freedom = 4 + 6 / excess_kurtosis
        noise = (rng.standard_t(freedom, shape) * np.sqrt(1 - 2 / freedom)).astype(np.float32)
    for t in range(1, len(noise) if time_correlation else 1):
        noise[t] = time_correlation * noise[t - 1] + math.sqrt(1 - time_correlation**2) * noise[t]
    return _smooth(noise, correlation_length) if correlation_length else noise


def _draw_gaussian(rng: np.random.Generator, size: int) -> np.ndarray:
    """Draw by Box and Muller's transform, which vectorises: four times as fast as NumPy's own."""
    values = np.empty(size + size % 2, np.float32)
    for start in range(0, size, _CACHED_SAMPLES):
        block = values[start : start + _CACHED_SAMPLES].reshape(2, -1)
        bits = rng.bit_generator.random_raw(block.shape[1]).view(np.uint32)
        uniform = bits.astype(np.float32).reshape(2, -1)
        uniform += 0.5
        uniform *= 2.0**-32
        angle = 2 * math.pi * uniform[1]
        np.cos(angle, out=block[0])
        np.sin(angle, out=block[1])
        block *= np.sqrt(-2 * np.log(uniform[0]))
    return values[:size]


def _smooth(frames: np.ndarray, length: float) -> np.ndarray:
    """Blur each frame, keeping the variance of white noise."""
    from scipy.ndimage import gaussian_filter  # slow to import, and plain noise does not need it

    impulse = np.zeros((1, *frames.shape[1:]))
    impulse.flat[0] = 1
    sigma = (0, *[length] * (frames.ndim - 1))
    gain = float(np.linalg.norm(gaussian_filter(impulse, sigma, mode="wrap")))
    return gaussian_filter(frames, sigma, mode="wrap") / gain

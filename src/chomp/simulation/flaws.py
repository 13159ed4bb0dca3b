"""What a camera and its light source do to a series of frames."""

from dataclasses import dataclass

import numpy as np

_FLASH_HEIGHT = 50.0  # in standard deviations of the noise, like the next
_HOT_PIXEL_HEIGHTS = (100.0, 500.0)


@dataclass(frozen=True)
class Flaws:
    """The settings of `simulate` that go beyond the paper's model. None is on by default."""

    background: float = 0.0
    background_ramp: float = 0.0
    shot_noise: float = 0.0
    bleaching: float = 0.0
    flicker: float = 0.0
    running_mean: int = 1
    enlargement: int = 1
    n_hot_pixels: int = 0
    n_flashes: int = 0
    n_dropped_frames: int = 0

    def spoil(
        self, rng: np.random.Generator, light: np.ndarray, noise: np.ndarray, noise_std: float
    ) -> np.ndarray:
        """Return the frames that a camera makes of the sources' light and its own noise."""
        n_frames, *field_shape = light.shape
        ramp = np.maximum(np.linspace(-1, 1, field_shape[-1]), 0)
        gain = np.linspace(1, 1 - self.bleaching, n_frames)
        gain *= 1 + self.flicker * rng.standard_normal(n_frames)
        light = light + self.background + self.background_ramp * ramp
        light *= gain.reshape(-1, *[1] * len(field_shape))
        if self.shot_noise:
            photons = np.maximum(light, 0) / self.shot_noise
            light += self.shot_noise * (rng.poisson(photons) - photons)
        frames = _enlarged(_running_mean(light + noise, self.running_mean), self.enlargement)

        hot = rng.integers(field_shape, size=(self.n_hot_pixels, len(field_shape)))
        frames[:, *hot.T] += noise_std * rng.uniform(*_HOT_PIXEL_HEIGHTS, len(hot))
        shuffled = rng.permutation(n_frames)
        frames[shuffled[: self.n_flashes]] += noise_std * _FLASH_HEIGHT
        frames[shuffled[n_frames - self.n_dropped_frames :]] = 0
        return frames.astype(np.float32)


def _running_mean(frames: np.ndarray, length: int) -> np.ndarray:
    from scipy.ndimage import uniform_filter1d  # slow to import, and flawless scenes do not need it

    return uniform_filter1d(frames, length, axis=0) if length > 1 else frames


def _enlarged(frames: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks of pixels and repeat them, as if a coarser image had been enlarged."""
    for axis in range(1, frames.ndim if factor > 1 else 1):
        block = np.arange(frames.shape[axis]) // factor
        sums = np.add.reduceat(frames, np.arange(0, len(block), factor), axis)
        frames = (sums.swapaxes(axis, -1) / np.bincount(block))[..., block].swapaxes(axis, -1)
    return np.ascontiguousarray(frames)

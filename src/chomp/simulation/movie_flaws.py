"""What a microscope, and the programs after it, do to a movie's frames."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_FLASH_ROWS = (1 / 4, 5 / 8)  # the band that photostimulation floods, as shares of the height
_FLASH_BRIGHTNESS = 8  # times the frame's mean
_SATURATED = np.iinfo(np.uint16).max
_WARP_KNOTS = (33, 9)
_WARP_FRAMES = 2  # the time over which a warp changes
_WARP_WAVES = (0.4, 0.9)  # the range of periods, from the first row to the last


@dataclass(frozen=True)
class MovieFlaws:
    """The flaws that come after the photons are counted. `simulate_movie` describes each."""

    scan_offset: int
    flash_interval: int
    saturated_frames: int
    gain_step: float
    dark_level: float
    missing_border: int

    def __post_init__(self) -> None:
        if min(self.flash_interval, self.saturated_frames, self.missing_border) < 0:
            raise ValueError(
                "`flash_interval`, `saturated_frames` and `missing_border` cannot be negative"
            )
        if not self.gain_step > 0:
            raise ValueError(f"`gain_step` must be positive, not {self.gain_step}")

    @property
    def dtype(self) -> np.dtype:
        """Photon counts stay whole numbers unless a flaw changes their values."""
        changed = self.flash_interval or self.gain_step != 1 or self.dark_level
        return np.dtype(np.float32 if changed or self.missing_border else np.uint16)

    def apply(self, frame: np.ndarray, t: int, n_frames: int, rng: np.random.Generator) -> None:
        """Change frame ``t``, which has the type `dtype`, in place."""
        frame[0::2] = np.roll(frame[0::2], -(self.scan_offset // 2), axis=1)
        frame[1::2] = np.roll(frame[1::2], self.scan_offset - self.scan_offset // 2, axis=1)
        if self.flash_interval and t % self.flash_interval == self.flash_interval // 2:
            top, bottom = (round(share * len(frame)) for share in _FLASH_ROWS)
            frame[top:bottom] += _FLASH_BRIGHTNESS * frame.mean()
        frame[:] = self.dark_level + frame * (self.gain_step if t >= n_frames // 2 else 1)
        if t in np.linspace(0, n_frames, self.saturated_frames + 2).astype(int)[1:-1]:
            frame[:] = _SATURATED
        if self.missing_border:
            rows, columns = rng.integers(self.missing_border + 1, size=2)
            frame[:rows] = frame[:, :columns] = np.nan


def random_warps(rng: np.random.Generator, n_frames: int) -> np.ndarray:
    """Draw non-rigid motion, shaped as ``Registration.local_shifts``.

    The brain moves while the frame is scanned, which makes a wave down the rows along each axis,
    and it stretches and shears. Each of those four has a size of unit spread.
    """
    down, across = np.meshgrid(*(np.linspace(0, 1, n) for n in _WARP_KNOTS), indexing="ij")
    waves = np.sin(
        2 * np.pi * (rng.uniform(*_WARP_WAVES, (2, 1, 1)) * down + rng.random((2, 1, 1)))
    )
    slopes = np.stack([across, down]) - 0.5
    sizes = ndimage.gaussian_filter1d(rng.standard_normal((2, n_frames, 2)), _WARP_FRAMES, axis=1)
    sizes /= np.sqrt(np.mean(sizes**2, axis=1, keepdims=True))
    return np.einsum("kta,karc->tarc", sizes, [waves, slopes]).astype(np.float32)

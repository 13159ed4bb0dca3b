"""The response of a calcium indicator to one spike."""

import math
from typing import Any, NamedTuple

import numpy as np


class Response(NamedTuple):
    """The kernel of ``x[t] = (decay + rise) x[t-1] - decay rise x[t-2] + w[t]``.

    ``0 <= rise <= decay < 1``, and no rise gives AR(1). Each pole is a number, or one per trace.
    """

    decay: Any
    rise: Any

    @classmethod
    def from_times(cls, frame_rate: float, decay_time_s: Any, rise_time_s: Any = 0.0) -> "Response":
        """Return the response with these time constants."""
        return cls(pole(decay_time_s, frame_rate), pole(rise_time_s, frame_rate))

    @classmethod
    def from_frames(cls, decay_frames: float, rise_frames: float) -> "Response":
        """Return one response, given its time constants in frames."""
        return cls(math.exp(-1 / decay_frames), math.exp(-1 / rise_frames) if rise_frames else 0.0)

    @property
    def time_constants(self) -> tuple[float, float]:
        """Those of one response, in frames."""
        return -1 / math.log(self.decay), -1 / math.log(self.rise) if self.rise else 0.0

    @property
    def norm(self) -> Any:
        """The kernel's Euclidean norm."""
        decay, rise = self
        both = decay * rise
        return ((1 + both) / ((1 - both) * (1 - decay * decay) * (1 - rise * rise))) ** 0.5

    @property
    def frames_to_peak(self) -> float:
        """The time from onset to peak of the continuous response with one pair of poles."""
        if self.rise == 0:
            return 0.0
        slow, fast = -math.log(self.decay), -math.log(self.rise)
        return math.log(fast / slow) / (fast - slow) if fast > slow else 1 / slow

    @property
    def peak(self) -> float:
        """The largest value of one kernel. Its first value is 1."""
        ratio, before = min(self.rise / self.decay, 1 - 1e-9), max(int(self.frames_to_peak), 1)
        return max(
            self.decay ** (k - 1) * (1 - ratio**k) / (1 - ratio) for k in (before, before + 1)
        )

    def convolve(self, innovations: np.ndarray) -> np.ndarray:
        """Apply one kernel, scaled to peak at 1, along the first axis."""
        from scipy.linalg import solve_banded  # slow to import, and the solver does not need it

        bands = np.outer(np.poly([self.decay, self.rise]), np.full(len(innovations), self.peak))
        return solve_banded((2, 0), bands, innovations)


def pole(time_s: Any, frame_rate: float) -> Any:
    """Return the factor per frame of an exponential with this time constant."""
    with np.errstate(divide="ignore"):
        return np.exp(-1 / (np.asarray(time_s, float) * frame_rate))


def time_constant(factor: Any, frame_rate: float) -> Any:
    """Return the time constant, in seconds, of an exponential with this factor per frame."""
    with np.errstate(divide="ignore"):
        return -1 / (np.log(factor) * frame_rate)

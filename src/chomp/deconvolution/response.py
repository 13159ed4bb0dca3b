"""The response of a calcium indicator to one spike."""

import math
from typing import Any, NamedTuple

import numpy as np


class Response(NamedTuple):
    """The kernel of ``x[t] = (decay + rise) x[t-1] - decay rise x[t-2] + w[t]``.

    Both poles lie in [0, 1), and ``rise = 0`` gives AR(1). Each is a number, or one per trace.
    """

    decay: Any
    rise: Any

    @classmethod
    def from_times(cls, frame_rate: float, decay_time_s: Any, rise_time_s: Any = 0.0) -> "Response":
        """Return the response with these time constants."""
        return cls(pole(decay_time_s, frame_rate), pole(rise_time_s, frame_rate))

    @property
    def norm(self) -> Any:
        """The kernel's Euclidean norm."""
        product = self.decay * self.rise
        return np.sqrt((1 + product) / ((1 - product) * (1 - self.decay**2) * (1 - self.rise**2)))

    @property
    def peak(self) -> float:
        """The kernel's largest value. Its first value is 1."""
        longest_rise = math.ceil(1 / (1 - max(self.decay, self.rise)))
        return float(self.convolve(np.eye(1, longest_rise + 1)[0]).max())

    def convolve(self, innovations: np.ndarray) -> np.ndarray:
        """Apply one kernel along the first axis."""
        from scipy.signal import lfilter  # slow to import, and the solver does not need it

        return lfilter([1.0], np.poly([self.decay, self.rise]), innovations, axis=0)


def pole(time_s: Any, frame_rate: float) -> Any:
    """Return the factor per frame of an exponential with this time constant."""
    with np.errstate(divide="ignore"):
        return np.exp(-1 / (np.asarray(time_s, float) * frame_rate))


def time_constant(factor: Any, frame_rate: float) -> Any:
    """Return the time constant, in seconds, of an exponential with this factor per frame."""
    with np.errstate(divide="ignore"):
        return -1 / (np.log(factor) * frame_rate)

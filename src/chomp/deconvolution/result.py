"""What a deconvolution returns."""

from dataclasses import dataclass, fields
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from chomp.deconvolution.response import Response, pole

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Deconvolution:
    """Series shaped like the traces, their events, and one value per trace of the rest.

    For a single one-dimensional trace, the values per trace are scalars.
    """

    denoised: np.ndarray
    """``baseline`` plus the response to ``innovations``."""
    denoised_lower: np.ndarray
    denoised_upper: np.ndarray
    """Bounds that hold the noise-free trace at each frame with probability ``confidence``."""
    baseline: np.ndarray
    innovations: np.ndarray
    """The sparse minimiser of the objective. Each is the peak height of its own response."""
    spikes: np.ndarray
    """The innovations dated at their onset: ``spikes[k]`` is the activity in frames (k-1, k]."""
    event_columns: dict[str, np.ndarray]
    """The columns of ``events``, for use without pandas."""
    frame_rate: float
    confidence: float
    status: np.ndarray
    """``ok``, or why the trace was skipped: ``constant``, ``all_nan`` or ``too_few_frames``."""
    converged: np.ndarray
    n_iterations: np.ndarray
    gap: np.ndarray
    """The estimated duality gap, as a fraction of the objective."""
    noise_std: np.ndarray
    penalty: np.ndarray
    transition: np.ndarray
    """Θ, the factor by which the signal decays in one frame."""
    decay_time_s: np.ndarray
    rise_time_s: np.ndarray
    drift_std: np.ndarray
    """The standard deviation of the baseline's change over one second."""
    onset_shift_s: np.ndarray
    smoothing_s: np.ndarray

    @cached_property
    def events(self) -> "pd.DataFrame":
        """One row per tested event, sorted by trace and time.

        The columns are ``trace, frame, time_s, amplitude, amplitude_lower, amplitude_upper``.
        """
        import pandas as pd  # slow to import, and many callers never ask

        return pd.DataFrame(self.event_columns)

    @property
    def per_trace(self) -> dict[str, np.ndarray]:
        """The status and the parameters by name, each shaped ``(n_traces,)``."""
        return {name: np.atleast_1d(getattr(self, name)) for name in PER_TRACE}

    def kernel(self, n_frames: int, trace: int = 0) -> np.ndarray:
        """Return the start of one trace's response to an innovation of 1. It peaks at 1."""
        parameters = self.per_trace
        rise = pole(parameters["rise_time_s"][trace], self.frame_rate)
        return Response(parameters["transition"][trace], rise).convolve(np.eye(1, n_frames)[0])

    def __repr__(self) -> str:
        n_events = len(self.event_columns["frame"])
        return f"Deconvolution(shape={self.denoised.shape}, n_events={n_events})"


_FIELDS = tuple(entry.name for entry in fields(Deconvolution))
SERIES = _FIELDS[: _FIELDS.index("event_columns")]
PER_TRACE = _FIELDS[_FIELDS.index("status") :]


def half_width(confidence: float) -> float:
    """Return the standard deviations either side of a normal interval with this confidence."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def event_columns(
    events: np.ndarray, frame_rate: float, confidence: float
) -> dict[str, np.ndarray]:
    """Return the table of events, given the rows trace, frame, amplitude and standard error."""
    traces, frames, amplitudes, errors = events
    margins = half_width(confidence) * errors
    return {
        "trace": traces.astype(np.int64),
        "frame": frames.astype(np.int64),
        "time_s": frames / frame_rate,
        "amplitude": amplitudes,
        "amplitude_lower": amplitudes - margins,
        "amplitude_upper": amplitudes + margins,
    }

"""What a deconvolution returns."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from chomp.deconvolution.response import Response, pole
from chomp.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Deconvolution(Result):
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
    """``ok``; a doubt, ``inverted`` or ``no_transients``; or why the trace was skipped:
    ``constant``, ``all_nan`` or ``too_few_frames``."""
    snr: np.ndarray
    """The highest calcium, ``denoised - baseline``, in units of ``noise_std``. It is 0 for a trace
    that was skipped."""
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
    names: list[str] | None = None
    """The traces' names, if the result was read from a file."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The options of the command, if that wrote the file."""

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

    @property
    def parameter_columns(self) -> dict[str, np.ndarray]:
        """The columns of `to_frame`, for use without pandas. Unnamed traces are numbered."""
        numbers = np.arange(np.size(self.status))
        return {
            "trace": numbers,
            "name": np.array(self.names or numbers.astype(str).tolist(), object),
            "n_events": np.bincount(self.event_columns["trace"], minlength=len(numbers)),
            **self.per_trace,
        }

    def kernel(self, n_frames: int, trace: int = 0) -> np.ndarray:
        """Return the start of one trace's response to an innovation of 1. It peaks at 1."""
        parameters = self.per_trace
        rise = pole(parameters["rise_time_s"][trace], self.frame_rate)
        return Response(parameters["transition"][trace], rise).convolve(np.eye(1, n_frames)[0])

    def to_frame(self) -> "pd.DataFrame":
        """Return one row for each trace: its name, number of events, status and parameters."""
        import pandas as pd

        return pd.DataFrame(self.parameter_columns)

    def save(self, path: str | Path) -> None:
        """Write an HDF5 file that `chomp.load` opens."""
        from chomp.io.deconvolution_file import save_deconvolution

        save_deconvolution(path, self)

    def plot(self, traces: ArrayLike | None = None) -> "Figure":
        """Draw the start of a few fits and their spikes, over the ``traces`` if they are given."""
        from chomp.plots.traces import draw_deconvolution

        return draw_deconvolution(traces, self, self.names)

    def _headline(self) -> str:
        events, traces = len(self.event_columns["frame"]), np.size(self.status)
        frames = counted(len(self.denoised), "frame")
        return f"{counted(events, 'event')} in {counted(traces, 'trace')} of {frames}"


EVENT_COLUMNS = "trace", "frame", "time_s", "amplitude", "amplitude_lower", "amplitude_upper"
_FIELDS = tuple(entry.name for entry in fields(Deconvolution))
SERIES = _FIELDS[: _FIELDS.index("event_columns")]
PER_TRACE = _FIELDS[_FIELDS.index("status") : _FIELDS.index("names")]


def peak_over_noise(calcium: np.ndarray, noise_std: np.ndarray | float) -> np.ndarray:
    """Return `Deconvolution.snr`, given the calcium with frames along the first axis."""
    return np.nan_to_num(np.maximum(calcium.max(axis=0), -calcium.min(axis=0)) / noise_std)


def half_width(confidence: float) -> float:
    """Return the standard deviations either side of a normal interval with this confidence."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def event_columns(
    events: np.ndarray, frame_rate: float, confidence: float
) -> dict[str, np.ndarray]:
    """Return the table of events, given the rows trace, frame, amplitude and standard error."""
    traces, frames, amplitudes, errors = events
    margins = half_width(confidence) * errors
    places = traces.astype(np.int64), frames.astype(np.int64), frames / frame_rate
    sizes = amplitudes, amplitudes - margins, amplitudes + margins
    return dict(zip(EVENT_COLUMNS, places + sizes, strict=True))

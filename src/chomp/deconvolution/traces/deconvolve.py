"""Recover the events behind noisy traces with FCSS."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chomp.compiled import map_threads
from chomp.deconvolution import checks
from chomp.deconvolution.newton import Limits
from chomp.deconvolution.result import PER_TRACE, SERIES, Deconvolution, event_columns
from chomp.deconvolution.traces.group import GroupSolver
from chomp.deconvolution.traces.model import Modeller
from chomp.deconvolution.traces.observations import LANES

_MAY_BE_ZERO = {"rise_time_s", "drift_std", "smoothing_s"}
_SHORTEST_DECAY_FRAMES, _LONGEST_DECAY_FRAMES = 0.01, 1e6


def deconvolve(
    traces: ArrayLike,
    *,
    frame_rate: float,
    breaks: ArrayLike = (),
    confidence: float = 0.9,
    decay_time_s: ArrayLike | None = None,
    rise_time_s: ArrayLike | None = None,
    noise_std: ArrayLike | None = None,
    baseline: ArrayLike | None = None,
    drift_std: ArrayLike | None = None,
    penalty: ArrayLike | None = None,
    signed: bool = False,
    event_threshold: float | None = None,
    onset_shift_s: ArrayLike | None = None,
    smoothing_s: ArrayLike | None = None,
    tolerance: float = 1e-4,
    max_iterations: int = 100,
) -> Deconvolution:
    """Denoise traces, and find the sparse innovations and the tested events behind them.

    For each trace y on its own, with σ the noise, h the AR(1) or AR(2) kernel (its peak is 1) and b
    the baseline, the innovations w minimise::

        ‖y - b - h ∗ w‖² / (2σ²) + penalty ‖h‖₂ ‖w‖₁ / σ + frame_rate ‖Δb‖² / (2 drift_std²)

    Each parameter left at ``None`` is estimated. Each can be one number, or one per trace.

    Flashes of one frame count as missing. Unless ``baseline`` or ``drift_std`` is given, a sudden
    and lasting step counts as a break, and negative transients are added to the baseline.

    Parameters
    ----------
    traces
        ``(n_frames,)`` or ``(n_frames, n_traces)``, in any units. NaN and infinite values are
        missing observations.
    frame_rate
        Frames per second.
    breaks
        The first frame of each new stretch, if the recording was interrupted, as between trials.
        Calcium and baseline start afresh there.
    confidence
        The nominal coverage of the bounds and of the events' amplitude intervals.
    decay_time_s, rise_time_s
        The kernel's time constants. ``rise_time_s=0`` gives AR(1).
    noise_std
        σ, in the units of the traces. For smoothed noise, it is that of white noise with the same
        power at low frequencies.
    baseline
        A known baseline; it may also be shaped like ``traces``.
    drift_std
        The standard deviation of the baseline's change over one second; 0 fits a constant.
    penalty
        The z-score that the residual must reach for an innovation to be non-zero. By default it
        runs from 0.5 for a busy trace to 3 for a silent one.
    signed
        Allow negative innovations.
    event_threshold
        The z-score that an event's amplitude must reach. By default each trace gets the lowest at
        which noise explains only a small share of its events: about 3 if busy, and 4 if silent.
    onset_shift_s, smoothing_s
        How much earlier than the innovations ``spikes`` are dated, and the standard deviation of
        their Gaussian smoothing. By default both follow from the kernel's time to peak and the
        noise. The shift is negative for a trace that was smoothed.
    tolerance, max_iterations
        The solver stops at this relative duality gap, or after this many steps.

    Returns
    -------
    Deconvolution
        ``status`` flags a trace that is constant, empty, inverted or without transients.

    Raises
    ------
    ValueError
        If a parameter is out of range, or the traces are shorter than 10 frames.

    References
    ----------
    Kazemipour, Liu, Wu, Kanold and Babadi, "Compressible state-space models: observability,
    estimation and application to signal deconvolution", IEEE GlobalSIP, 2016.
    """
    traces = checks.real_array("traces", traces)
    table = _as_table(traces)
    n_frames, n_traces = table.shape
    frame_rate = checks.positive_number("frame_rate", frame_rate)
    checks.check_solver_options(confidence, event_threshold, tolerance, max_iterations)
    given = _check_given(
        table.shape,
        frame_rate,
        decay_time_s=decay_time_s,
        rise_time_s=rise_time_s,
        noise_std=noise_std,
        drift_std=drift_std,
        penalty=penalty,
        onset_shift_s=onset_shift_s,
        smoothing_s=smoothing_s,
    )
    if baseline is not None and drift_std is not None:
        raise ValueError("give either `baseline` or `drift_std`: a known baseline is not fitted")
    known = None if baseline is None else _check_baseline(baseline, traces.shape)
    modeller = Modeller(
        n_frames,
        frame_rate,
        checks.breaks(breaks, n_frames),
        confidence=confidence,
        threshold=event_threshold,
        signed=bool(signed),
        fit_baseline=known is None,
    )
    fields = _blank_fields(n_frames, n_traces)
    solver = GroupSolver(table, known, given, modeller, Limits(tolerance, max_iterations), fields)
    groups = map_threads(solver.solve, range(0, n_traces, LANES))
    found = [events for group in groups for events in group]
    events = event_columns(np.hstack([np.empty((4, 0)), *found]), frame_rate, confidence)
    fields["status"] = fields["status"].astype(str)
    if traces.ndim == 1:
        fields = {name: values.T[0] for name, values in fields.items()}
    return Deconvolution(
        event_columns=events, frame_rate=frame_rate, confidence=confidence, **fields
    )


def _as_table(traces: np.ndarray) -> np.ndarray:
    layout = "traces must be shaped (n_frames,) or (n_frames, n_traces)"
    if traces.ndim not in (1, 2):
        raise ValueError(f"{layout}, not {traces.shape}")
    table = traces[:, None] if traces.ndim == 1 else traces
    wide = table.shape[1] > len(table)
    if len(table) < checks.MIN_FRAMES:
        hint = ", which looks transposed" if wide and len(table) else ""
        raise ValueError(
            f"{layout} with at least {checks.MIN_FRAMES} frames, not {traces.shape}{hint}"
        )
    if wide and checks.looks_transposed(table):
        warnings.warn(f"{layout}, and {traces.shape} looks transposed", stacklevel=3)
    return table


def _check_given(shape: tuple[int, ...], frame_rate: float, **values: Any) -> dict[str, np.ndarray]:
    given = {
        name: checks.finite(name, value, shape[1])
        if name == "onset_shift_s"
        else checks.positive(name, value, shape[1], or_zero=name in _MAY_BE_ZERO)
        for name, value in values.items()
        if value is not None
    }
    if not given:
        return given
    if np.any(given.get("rise_time_s", 0) > given.get("decay_time_s", np.inf)):
        raise ValueError("`rise_time_s` must not be longer than `decay_time_s`")
    if np.any(given.get("decay_time_s", np.inf) * frame_rate < _SHORTEST_DECAY_FRAMES):
        raise ValueError("`decay_time_s` must be at least a hundredth of a frame")
    for name in given:
        limit = _LONGEST_DECAY_FRAMES if name == "decay_time_s" else shape[0]
        if name.endswith("_s") and np.any(np.abs(given[name]) * frame_rate > limit):
            raise ValueError(f"`{name}` is longer than the traces; it is in seconds")
    return given


def _check_baseline(baseline: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    known = checks.real_array("baseline", baseline)
    if known.shape not in {(), shape[1:], shape} or not np.isfinite(known).all():
        raise ValueError(
            "`baseline` must be finite: a number, one per trace, or shaped like the traces"
        )
    return np.broadcast_to(known, shape).reshape(shape[0], -1)


def _blank_fields(n_frames: int, n_traces: int) -> dict[str, Any]:
    fields: dict[str, Any] = {name: np.zeros((n_frames, n_traces), order="F") for name in SERIES}
    fields |= {name: np.full(n_traces, np.nan) for name in PER_TRACE}
    fields["status"] = np.full(n_traces, "ok", object)
    fields["converged"], fields["n_iterations"] = np.zeros(n_traces, bool), np.zeros(n_traces, int)
    return fields

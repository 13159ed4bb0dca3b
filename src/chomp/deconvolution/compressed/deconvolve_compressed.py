"""Recover states with sparse innovations from fewer measurements than states."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from chomp.deconvolution import checks
from chomp.deconvolution.compressed.kalman import JointSmoother, Transition
from chomp.deconvolution.compressed.learning import Learner
from chomp.deconvolution.compressed.problem import JointProblem
from chomp.deconvolution.newton import Limits
from chomp.deconvolution.response import time_constant
from chomp.deconvolution.result import Deconvolution, event_columns, peak_over_noise

MOST_STATES = 5000
MOST_WORK = 1e12
"""The sum over the frames of ``n[t] (n_states + n[t])²``. This much takes about ten minutes."""
_FEWEST_STATES_FOR_THREADS = 1000


def deconvolve_compressed(
    measurements: Sequence[ArrayLike] | np.ndarray,
    matrices: Sequence[ArrayLike] | np.ndarray,
    *,
    transition: ArrayLike | Literal["diagonal"] | None = None,
    noise_std: float | None = None,
    penalty: float | None = None,
    sparsity: ArrayLike = 1.0,
    signed: bool = True,
    frame_rate: float = 1.0,
    confidence: float = 0.9,
    event_threshold: float = 3.5,
    tolerance: float = 1e-4,
    max_iterations: int = 100,
) -> Deconvolution:
    """Recover the states ``x[t] = Θ x[t-1] + w[t]`` from ``y[t] = A[t] x[t] + noise``.

    With ``x[-1] = 0``, σ the noise and ``n[t]`` the height of ``A[t]``, the states minimise::

        penalty Σ ‖x[t] - Θ x[t-1]‖₁ / √sparsity[t] + Σ ‖y[t] - A[t] x[t]‖² / (2σ² n[t])

    Parameters
    ----------
    measurements
        For each frame, ``(n_t,)`` values. NaN is a missing value, and a frame may have none.
    matrices
        For each frame, an ``(n_t, n_states)`` matrix.
    transition
        Θ: a number, its diagonal, or a matrix. ``None`` estimates one number, and ``"diagonal"``
        one for each state.
    noise_std
        σ; estimated by default.
    penalty
        By default it follows from the noise and the matrices, so that results scale with the data.
    sparsity
        The expected number of non-zero innovations: a number, or one for each frame.
    signed
        Allow negative innovations.
    frame_rate
        Frames per second, for the times in the result.
    confidence
        The nominal coverage of the bounds and of the events' amplitude intervals. It holds only
        if there are enough measurements to recover the events.
    event_threshold
        The z-score that an event's amplitude must exceed.
    tolerance, max_iterations
        The solver stops at this relative duality gap, or after this many steps.

    Returns
    -------
    Deconvolution
        Shaped ``(n_frames, n_states)``, with no baseline. ``transition`` is the diagonal of Θ.

    Raises
    ------
    ValueError
        If the shapes disagree, a parameter is out of range, or the problem is too large: more than
        5,000 states, or ``Σ n[t] (n_states + n[t])²`` above 10¹².
    """
    ys, mixers, heights = _check_frames(measurements, matrices)
    checks.check_solver_options(confidence, event_threshold, tolerance, max_iterations)
    frame_rate = checks.positive_number("frame_rate", frame_rate)
    noise_std = None if noise_std is None else checks.positive_number("noise_std", noise_std)
    penalty = None if penalty is None else checks.positive_number("penalty", penalty)
    n_states = mixers[0].shape[1]
    per_state = isinstance(transition, str) and transition == "diagonal"
    known = transition is not None and not per_state
    first = _check_transition(transition if known else _guess_transition(ys, mixers), n_states)
    smoother = JointSmoother(ys, mixers, first)
    sparsities = checks.positive("sparsity", sparsity, len(ys))
    problem = JointProblem(smoother, heights, sparsities, signed=bool(signed))

    with threadpool_limits(1 if n_states < _FEWEST_STATES_FOR_THREADS else None):
        learner = Learner(
            problem, noise_std, event_threshold, fit_transition=not known, per_state=per_state
        )
        solution = learner.solve(penalty, Limits(tolerance, max_iterations))
        innovations, progress, noise_std, penalty, fit = solution
        (lower, upper), events = fit.conclude(confidence, event_threshold)

    states, decay = smoother.transition.integrate(innovations), smoother.transition.diagonal
    shared = {
        "status": "ok",
        "snr": peak_over_noise(states, noise_std),
        "converged": progress.relative_gap <= tolerance,
        "n_iterations": progress.n_steps,
        "gap": progress.relative_gap,
        "noise_std": noise_std,
        "penalty": penalty,
        "transition": decay,
        "decay_time_s": np.abs(time_constant(np.abs(decay), frame_rate)),
    } | dict.fromkeys(("rise_time_s", "drift_std", "onset_shift_s", "smoothing_s"), 0.0)
    per_state_fields: dict[str, Any] = {name: np.full(n_states, v) for name, v in shared.items()}
    return Deconvolution(
        denoised=states,
        denoised_lower=np.minimum(lower, states),
        denoised_upper=np.maximum(upper, states),
        baseline=np.zeros_like(states),
        innovations=innovations,
        spikes=innovations.copy(),
        event_columns=event_columns(events, frame_rate, confidence),
        frame_rate=frame_rate,
        confidence=confidence,
        **per_state_fields,
    )


def _check_frames(
    measurements: Any, matrices: Any
) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """Return each frame's measurements and matrix without the missing rows, and their number."""
    if len(measurements) != len(matrices) or len(matrices) == 0:
        raise ValueError(
            f"give one matrix for each frame, and at least one frame: "
            f"there are {len(measurements)} frames and {len(matrices)} matrices"
        )
    _check_size([np.shape(matrix) for matrix in matrices])
    ys: list[np.ndarray] = []
    mixers: list[np.ndarray] = []
    heights = np.empty(len(matrices), int)
    for t, (values, rows) in enumerate(zip(measurements, matrices, strict=True)):
        y = checks.real_array(f"measurements[{t}]", values).astype(float)
        matrix = np.ascontiguousarray(checks.real_array(f"matrices[{t}]", rows), float)
        n_states = mixers[0].shape[1] if mixers else matrix.shape[-1]
        if y.ndim != 1 or matrix.shape != (len(y), n_states):
            raise ValueError(
                f"measurements[{t}] and matrices[{t}] must be shaped (n,) and (n, {n_states}), "
                f"not {y.shape} and {matrix.shape}"
            )
        if not np.isfinite(matrix).all():
            raise ValueError(f"matrices[{t}] holds NaN or infinite values")
        seen = np.isfinite(y)
        heights[t] = seen.sum()
        if heights[t] == 0:
            y, matrix = np.zeros(1), np.zeros((1, n_states))  # a measurement that says nothing
        elif not seen.all():
            y, matrix = y[seen], matrix[seen]
        ys.append(y)
        mixers.append(matrix)
    if not any(matrix.any() for matrix in mixers):
        raise ValueError("nothing was measured: every value is missing or every matrix is zero")
    return ys, mixers, heights


def _check_size(shapes: list[tuple[int, ...]]) -> None:
    sizes = [shape for shape in shapes if len(shape) == 2]
    n_states = max((columns for _, columns in sizes), default=0)
    work = sum(rows * (rows + columns) ** 2 for rows, columns in sizes)
    if n_states > MOST_STATES:
        raise ValueError(f"`matrices` have {n_states:,} states, and the limit is {MOST_STATES:,}")
    if work > MOST_WORK:
        raise ValueError(
            f"the problem is {work / MOST_WORK:.2g} times the limit on its size, which is "
            f"{MOST_WORK:.0e} for the sum over frames of n (n_states + n)², with n measurements "
            f"in a frame: solve fewer frames at a time"
        )


def _check_transition(transition: Any, n_states: int) -> Transition:
    if isinstance(transition, str):
        raise ValueError(f"`transition` must be numbers, None or 'diagonal', not {transition!r}")
    values = checks.real_array("transition", transition).astype(float)
    if values.shape not in {(), (n_states,), (n_states, n_states)} or not np.isfinite(values).all():
        raise ValueError(
            f"`transition` must be finite, and a number or shaped ({n_states},) or "
            f"({n_states}, {n_states}); it is shaped {values.shape}"
        )
    if values.ndim == 2 and np.array_equal(values, np.diag(values.diagonal())):
        values = values.diagonal()
    if np.abs(np.linalg.eigvals(values) if values.ndim == 2 else values).max() > 1 + 1e-9:
        raise ValueError(
            "`transition` must not grow: its eigenvalues must lie within the unit circle"
        )
    return Transition(values if values.ndim == 2 else np.full(n_states, values))


def _guess_transition(measurements: list[np.ndarray], matrices: list[np.ndarray]) -> float:
    """Compare the back-projections' autocovariance at two lags; the mixing adds to neither."""
    rough = np.array([y @ a / len(y) for y, a in zip(measurements, matrices, strict=True)])
    lag = min(max(len(rough) // 20, 1), 5)
    near = np.vdot(rough[1 : len(rough) - lag], rough[: -1 - lag])
    far = np.vdot(rough[1 + lag :], rough[: -1 - lag])
    return min((far / near) ** (1 / lag), 0.98) if min(near, far) > 0 else 0.5

"""The array that the kernels work on: one ``(n_frames, LANES)`` plane for each quantity."""

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution.lanes import LANES

# The innovations' Gaussian prior, and minus the misfit's gradient by them.
MEAN, VARIANCE, SCORE = range(3)
# The trace in noise units, and 1 or 0 for whether each frame was observed.
TRACE, SEEN = range(3, 5)
# From the Kalman filter: the state's covariances with the trace, the precision of its prediction,
# and the error of that prediction times the precision.
CY, SY, BY, PRECISION, SURPRISE = range(5, 10)
# From the smoother: the residuals' pull on the baseline, and the variances of SCORE and FIT.
PULL, INFORMATION, FIT_VARIANCE = range(10, 13)
# Results take the place of what is no longer needed.
FIT, BASELINE, LOWER, UPPER = CY, SY, BY, PRECISION


def new_planes(n_frames: int) -> np.ndarray:
    """Return uninitialised planes."""
    return np.empty((FIT_VARIANCE + 1, n_frames, LANES))


@lean_kernel
def fill_lanes(planes: np.ndarray, traces: np.ndarray, sources: np.ndarray, lead_in: int) -> None:
    """Copy ``(trace - level) / unit`` into each lane, after ``lead_in`` unseen frames.

    Each lane's row of ``sources`` is its row of ``traces``, first frame, level and unit.
    """
    for lane in range(LANES):
        row, first = int(sources[lane, 0]), int(sources[lane, 1])
        level, scale = sources[lane, 2], 1 / sources[lane, 3]
        for t in range(planes.shape[1]):
            value = traces[row, first + t - lead_in] if t >= lead_in else np.nan
            seen = abs(value) < np.inf
            planes[TRACE, t, lane] = (value - level) * scale if seen else 0.0
            planes[SEEN, t, lane] = seen

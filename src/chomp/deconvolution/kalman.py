"""The Kalman smoother of a trace, for four traces at once.

In units of the noise, a trace is ``y = c + b + noise`` with the state::

    s[t] = rise * s[t-1] + w[t] / norm      the rising part of the response
    c[t] = decay * c[t-1] + s[t]            calcium
    b[t] = b[t-1] + step[t]                 the baseline, a random walk

The innovations ``w[t]`` are Gaussian, each with its own mean and variance. The backward passes are
the disturbance smoother of state-space analysis, which inverts no matrix.
"""

from typing import Any

import numpy as np

from chomp.compiled import kernel
from chomp.deconvolution.lanes import LANES, load, splat, store, total
from chomp.deconvolution.response import Response

_UNKNOWN_LEVEL_VARIANCE = 1e5


class TraceSmoother:
    """Smooths ``(n_frames, LANES)`` traces in noise units, given 1 or 0 for each frame seen."""

    def __init__(
        self,
        traces: np.ndarray,
        seen: np.ndarray,
        response: Response,
        drift: Any,
        *,
        fit_level: bool,
    ) -> None:
        self.traces, self.seen = traces, seen
        self._model = np.empty((5, LANES))
        self._model[4] = _UNKNOWN_LEVEL_VARIANCE * fit_level
        self.set_model(response, drift)
        self._filtered = np.empty((5, *traces.shape))
        self._scores, self._pull = np.empty_like(traces), np.empty_like(traces)
        self._sums = np.empty((2, LANES))  # the misfit, and the baseline's roughness

    def set_model(self, response: Response, drift: Any) -> None:
        """Set the response, and the variance of the baseline's steps."""
        self.response, self.norm, self.drift = response, response.norm, drift
        for row, value in enumerate((*response, 1 / self.norm, drift)):
            self._model[row] = value

    def smooth(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores and the misfit under this prior on the innovations.

        The posterior mean of the innovations is ``mean + variance * scores``. The misfit is half
        the squared residuals and baseline steps there, and the scores are minus its gradient.
        The methods below describe the latest call of this one.
        """
        _filter(self.traces, self.seen, self._model, mean, variance, self._filtered)
        _score(self._model, self._filtered, self._scores, self._pull, self._sums)
        return self._scores, self._sums[0]

    def uncertainty(self, information: np.ndarray, fit_variance: np.ndarray) -> float:
        """Write the variances of the scores and of the fit; return the baseline's roughness.

        The roughness, of all lanes together, is above 1 if more drift would be more likely.
        """
        expected = _inform(self._model, self._filtered, self.seen, information, fit_variance)
        return sum(self._sums[1].tolist()) / max(expected, 1e-100)

    def pole_equations(self, innovations: np.ndarray) -> tuple[float, ...]:
        """Return the Gauss-Newton equations for poles that all lanes share.

        They are the gradient (decay, rise) and the curvature (decay, mixed, rise), with the
        innovations and the baseline refitted.
        """
        return _sense_poles(self._model, self._filtered, innovations)

    def fit(self, innovations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fitted trace and its baseline, given the innovations' posterior mean."""
        fit, baseline = np.empty_like(innovations), np.empty_like(innovations)
        _integrate(self._model, innovations, self._pull, fit, baseline)
        return fit, baseline


@kernel
def _filter(
    y: np.ndarray,
    seen: np.ndarray,
    model: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    filtered: np.ndarray,
) -> None:
    """Store the state's covariance with y, the precision of y, and the weighted surprise."""
    decay, rise, scale, drift = load(model, 0), load(model, 1), load(model, 2), load(model, 3)
    n = len(y)
    c = s = b = cc = cs = cb = ss = sb = splat(0.0)  # pairs of letters are covariances
    bb = load(model, 4)
    for t in range(n):
        s = rise * s + scale * load(mean, t)
        c = decay * c + s
        ss = rise * rise * ss + scale * scale * load(variance, t)
        cc = decay * decay * cc + (2 * decay * rise * cs + ss)
        cs = decay * rise * cs + ss
        cb = decay * cb + rise * sb
        sb, bb = rise * sb, bb + drift
        cy, sy, by = cc + cb, cs + sb, cb + bb
        precision = load(seen, t) / (cy + (cb + (bb + 1)))
        surprise = (load(y, t) - c - b) * precision
        c, s, b = c + cy * surprise, s + sy * surprise, b + by * surprise
        cc, cs, cb = cc - cy * cy * precision, cs - cy * sy * precision, cb - cy * by * precision
        ss, sb, bb = ss - sy * sy * precision, sb - sy * by * precision, bb - by * by * precision
        store(filtered, t, cy)
        store(filtered, n + t, sy)
        store(filtered, 2 * n + t, by)
        store(filtered, 3 * n + t, precision)
        store(filtered, 4 * n + t, surprise)


@kernel
def _recall(filtered: np.ndarray, t: int) -> tuple:
    """Return what ``_filter`` stored for frame t."""
    n = filtered.shape[1]
    cy, sy, by = load(filtered, t), load(filtered, n + t), load(filtered, 2 * n + t)
    return cy, sy, by, load(filtered, 3 * n + t), load(filtered, 4 * n + t)


@kernel
def _score(
    model: np.ndarray, filtered: np.ndarray, scores: np.ndarray, pull: np.ndarray, sums: np.ndarray
) -> None:
    """Carry the residuals backwards: c, s and b are their pull on each part of the state."""
    decay, rise, scale = load(model, 0), load(model, 1), load(model, 2)
    c = s = b = squares = roughness = splat(0.0)
    for t in range(len(scores) - 1, -1, -1):
        cy, sy, by, precision, surprise = _recall(filtered, t)
        residual = surprise - by * precision * b - cy * precision * c - sy * precision * s
        c, s, b = c + residual, (s + c) + residual, b + residual
        store(scores, t, scale * s)
        store(pull, t, b)
        squares, roughness = squares + residual * residual, roughness + b * b
        c, s = decay * c, rise * s
    store(sums, 0, (squares + load(model, 3) * roughness) / 2)
    store(sums, 1, roughness)


@kernel
def _inform(
    model: np.ndarray,
    filtered: np.ndarray,
    seen: np.ndarray,
    information: np.ndarray,
    fit_variance: np.ndarray,
) -> float:
    """Carry the covariances of ``_score``'s c, s and b backwards; return the sum of b's."""
    decay, rise, scale = load(model, 0), load(model, 1), load(model, 2)
    cc = cs = cb = ss = sb = bb = roughness = splat(0.0)
    for t in range(len(information) - 1, -1, -1):
        cy, sy, by, precision, _ = _recall(filtered, t)
        c = cc * cy + cs * sy + cb * by
        s = cs * cy + ss * sy + sb * by
        b = cb * cy + sb * sy + bb * by
        learnt_later = c * cy + s * sy + b * by
        unexplained = precision + (1 - load(seen, t))
        store(fit_variance, t, max(unexplained * (cy + by - unexplained * learnt_later), 0))
        residual = precision + precision * precision * learnt_later
        c, s, b = c * precision, s * precision, b * precision
        cc, cb, bb = cc - 2 * c + residual, cb - c - b + residual, bb - 2 * b + residual
        cs, sb = cs - s, sb - s
        ss, cs, sb = ss + 2 * cs + cc, cs + cc, sb + cb
        store(information, t, scale * scale * ss)
        roughness = roughness + bb
        cc, cs, ss = decay * decay * cc, decay * rise * cs, rise * rise * ss
        cb, sb = decay * cb, rise * sb
    return total(roughness)


@kernel
def _sense_poles(model: np.ndarray, filtered: np.ndarray, w: np.ndarray) -> tuple[float, ...]:
    """Filter the derivatives of the fit by the decay (d) and the rise (r) as if they were data."""
    decay, rise, scale = load(model, 0), load(model, 1), load(model, 2)
    c = s = dc = ds = db = rc = rs = rb = dy = ry = dd = dr = rr = splat(0.0)
    for t in range(len(w)):
        ds, rs = rise * ds, rise * rs + s
        dc, rc = decay * dc + (ds + c), decay * rc + rs
        s = rise * s + scale * load(w, t)
        c = decay * c + s
        cy, sy, by, precision, surprise = _recall(filtered, t)
        d, r = dc + db, rc + rb
        dy, ry = dy + d * surprise, ry + r * surprise
        d_weighted, r_weighted = d * precision, r * precision
        dd, dr, rr = dd + d * d_weighted, dr + d * r_weighted, rr + r * r_weighted
        dc, ds, db = dc - cy * d_weighted, ds - sy * d_weighted, db - by * d_weighted
        rc, rs, rb = rc - cy * r_weighted, rs - sy * r_weighted, rb - by * r_weighted
    return total(dy), total(ry), total(dd), total(dr), total(rr)


@kernel
def _integrate(
    model: np.ndarray, w: np.ndarray, pull: np.ndarray, fit: np.ndarray, baseline: np.ndarray
) -> None:
    decay, rise, scale, drift = load(model, 0), load(model, 1), load(model, 2), load(model, 3)
    c = s = splat(0.0)
    b = load(model, 4) * load(pull, 0)
    for t in range(len(w)):
        s = rise * s + scale * load(w, t)
        c, b = decay * c + s, b + drift * load(pull, t)
        store(fit, t, c + b)
        store(baseline, t, b)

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

from chomp.compiled import lean_kernel, subroutine
from chomp.deconvolution import planes as at
from chomp.deconvolution.lanes import LANES, load, splat, store, total
from chomp.deconvolution.response import Response

DECAY, RISE, SCALE, DRIFT, _LEVEL_VARIANCE = range(5)
_UNKNOWN_LEVEL_VARIANCE = 1e5


def new_model(response: Response, drift: Any, *, fit_level: bool) -> np.ndarray:
    """Return the rows of a model. Parameters are numbers, or one for each lane.

    ``drift`` is the variance of the baseline's steps.
    """
    model = np.empty((_LEVEL_VARIANCE + 1, LANES))
    model[DECAY], model[RISE], model[SCALE], model[DRIFT] = *response, 1 / response.norm, drift
    model[_LEVEL_VARIANCE] = _UNKNOWN_LEVEL_VARIANCE * fit_level
    return model


@subroutine
def _parameters(model: np.ndarray) -> tuple:
    return load(model, DECAY), load(model, RISE), load(model, SCALE), load(model, DRIFT)


@subroutine
def _recall(planes: np.ndarray, t: int) -> tuple:
    """Return what the filter stored for frame t."""
    cy, sy, by = load(planes, (at.CY, t)), load(planes, (at.SY, t)), load(planes, (at.BY, t))
    return cy, sy, by, load(planes, (at.PRECISION, t)), load(planes, (at.SURPRISE, t))


@lean_kernel
def smooth(planes: np.ndarray, model: np.ndarray, misfit: np.ndarray) -> float:
    """Write SCORE and each lane's ``misfit``, and move MEAN to the posterior mean.

    The misfit is half the squared residuals and baseline steps. Return the sum of the squared pulls
    on the baseline. The functions below describe the latest call of this one.
    """
    decay, rise, scale, drift = _parameters(model)
    c = s = b = cc = cs = cb = ss = sb = cy = sy = by = precision = surprise = splat(0.0)
    bb = load(model, _LEVEL_VARIANCE)  # pairs of letters are covariances
    for t in range(planes.shape[1]):
        # Predicting before correcting for the last frame keeps the processor busy as it divides.
        sy = rise * sy
        cy = decay * cy + sy
        s = rise * s + scale * load(planes, (at.MEAN, t))
        c, s, b = decay * c + s + cy * surprise, s + sy * surprise, b + by * surprise
        ss = rise * rise * ss + scale * scale * load(planes, (at.VARIANCE, t))
        cs, sb = decay * rise * cs, rise * sb
        cc, cs = decay * decay * cc + (2 * cs + ss), cs + ss
        cb, bb = decay * cb + sb, bb + drift
        yy = (cc + 2 * cb) + (bb + 1) - (cy + by) * (cy + by) * precision  # the next divisor
        cc, cs, cb = cc - cy * cy * precision, cs - cy * sy * precision, cb - cy * by * precision
        ss, sb, bb = ss - sy * sy * precision, sb - sy * by * precision, bb - by * by * precision
        cy, sy, by = cc + cb, cs + sb, cb + bb
        precision = load(planes, (at.SEEN, t)) / yy
        surprise = (load(planes, (at.TRACE, t)) - c - b) * precision
        store(planes, (at.CY, t), cy)
        store(planes, (at.SY, t), sy)
        store(planes, (at.BY, t), by)
        store(planes, (at.PRECISION, t), precision)
        store(planes, (at.SURPRISE, t), surprise)

    # Carry backwards the residuals' pull on c, s and b.
    c = s = b = squares = roughness = splat(0.0)
    for t in range(planes.shape[1] - 1, -1, -1):
        cy, sy, by, precision, surprise = _recall(planes, t)
        gain_c, gain_s = decay * cy * precision, rise * sy * precision
        residual = (surprise - by * precision * b) - (gain_c * c + gain_s * s)
        c, s, b = decay * c + residual, (decay * c + rise * s) + residual, b + residual
        squares, roughness = squares + residual * residual, roughness + b * b
        mean = load(planes, (at.MEAN, t)) + load(planes, (at.VARIANCE, t)) * (scale * s)
        store(planes, (at.MEAN, t), mean)
        store(planes, (at.SCORE, t), scale * s)
        store(planes, (at.PULL, t), b)
    store(misfit, 0, (squares + drift * roughness) / 2)
    return total(roughness)


@lean_kernel
def inform(planes: np.ndarray, model: np.ndarray) -> float:
    """Carry backwards the covariances of the pulls, and write INFORMATION and FIT_VARIANCE.

    Return what `smooth` would return on average: more than this, and more drift is more likely.
    """
    decay, rise, scale, _ = _parameters(model)
    cc = cs = cb = ss = sb = bb = roughness = splat(0.0)
    for t in range(planes.shape[1] - 1, -1, -1):
        cy, sy, by, precision, _ = _recall(planes, t)
        c = cc * cy + cs * sy + cb * by
        s = cs * cy + ss * sy + sb * by
        b = cb * cy + sb * sy + bb * by
        learnt_later = c * cy + s * sy + b * by
        left = precision + (1 - load(planes, (at.SEEN, t)))  # of the variance, after this frame
        store(planes, (at.FIT_VARIANCE, t), max(left * (cy + by - left * learnt_later), 0))
        residual = precision + precision * precision * learnt_later
        c, s, b = c * precision, s * precision, b * precision
        cc, cb, bb = cc - 2 * c + residual, cb - c - b + residual, bb - 2 * b + residual
        cs, sb = cs - s, sb - s
        ss, cs, sb = ss + 2 * cs + cc, cs + cc, sb + cb
        store(planes, (at.INFORMATION, t), scale * scale * ss)
        roughness = roughness + bb
        cc, cs, ss = decay * decay * cc, decay * rise * cs, rise * rise * ss
        cb, sb = decay * cb, rise * sb
    return total(roughness)


@subroutine
def pole_equations(planes: np.ndarray, model: np.ndarray) -> tuple[float, ...]:
    """Return the Gauss-Newton gradient (d, r) and curvature (dd, dr, rr) for the lanes' poles.

    The derivatives of the fit by the decay (d) and the rise (r) are filtered as if they were data,
    which refits the innovations and the baseline.
    """
    decay, rise, scale, _ = _parameters(model)
    c = s = dc = ds = db = rc = rs = rb = dy = ry = dd = dr = rr = splat(0.0)
    for t in range(planes.shape[1]):
        ds, rs = rise * ds, rise * rs + s
        dc, rc = decay * dc + (ds + c), decay * rc + rs
        s = rise * s + scale * load(planes, (at.MEAN, t))
        c = decay * c + s
        cy, sy, by, precision, surprise = _recall(planes, t)
        d, r = dc + db, rc + rb
        dy, ry = dy + d * surprise, ry + r * surprise
        d_weighted, r_weighted = d * precision, r * precision
        dd, dr, rr = dd + d * d_weighted, dr + d * r_weighted, rr + r * r_weighted
        dc, ds, db = dc - cy * d_weighted, ds - sy * d_weighted, db - by * d_weighted
        rc, rs, rb = rc - cy * r_weighted, rs - sy * r_weighted, rb - by * r_weighted
    return total(dy), total(ry), total(dd), total(dr), total(rr)


@lean_kernel
def integrate(planes: np.ndarray, model: np.ndarray) -> None:
    """Write FIT and BASELINE, over what the filter stored."""
    decay, rise, scale, drift = _parameters(model)
    c = s = splat(0.0)
    b = load(model, _LEVEL_VARIANCE) * load(planes, (at.PULL, 0))
    for t in range(planes.shape[1]):
        s = rise * s + scale * load(planes, (at.MEAN, t))
        c, b = decay * c + s, b + drift * load(planes, (at.PULL, t))
        store(planes, (at.FIT, t), c + b)
        store(planes, (at.BASELINE, t), b)

"""The Kalman smoother of a trace, for ``LANES`` traces at once.

In units of the noise, a trace is ``y = c + b + noise`` with the state::

    s[t] = rise * s[t-1] + scale * w[t]     the rising part of the response
    c[t] = decay * c[t-1] + s[t]            calcium
    b[t] = b[t-1] + step[t]                 the baseline, a random walk

The innovations ``w[t]`` are Gaussian, each with its own mean and variance. Where a stretch starts,
the state before it counts as zero and the baseline's step is as good as unknown. The kernels
multiply the state by ``on``, which is 0 in a lane that starts a stretch and 1 in the others.

The backward passes are the disturbance smoother, which inverts no matrix. It carries the *pulls*,
the gradients of the log-likelihood by the state. In the kernels a pair of letters is a covariance:
``cb`` is that of c and b, or of their pulls. ``tests/deconvolution/test_smoother.py`` has the same
algorithm with matrices.
"""

from typing import Any, NamedTuple

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.deconvolution.response import Response
from chomp.deconvolution.traces.observations import (
    LANES,
    Observations,
    load,
    new_arrays,
    splat,
    store,
)
from chomp.lanes import total

_UNKNOWN_LEVEL_VARIANCE = 1e5
_NO_WEIGHT = 1e-30  # stands for 0 in a divisor


class Model(NamedTuple):
    """The parameters, each shaped ``(LANES,)``."""

    decay: np.ndarray
    rise: np.ndarray
    scale: np.ndarray
    """Gives the response to an innovation of 1 a Euclidean norm of 1."""
    drift: np.ndarray
    """The variance of the baseline's steps."""
    level_variance: np.ndarray
    """The variance of the baseline where a stretch starts."""


class Prior(NamedTuple):
    """The innovations' Gaussian prior. Their posterior mean is ``mean + variance * score``."""

    mean: np.ndarray
    variance: np.ndarray


class _Filtered(NamedTuple):
    """What the forward pass keeps of each frame's prediction."""

    cy: np.ndarray
    sy: np.ndarray
    by: np.ndarray
    precision: np.ndarray
    """One over the variance of the predicted y, or 0 if the frame is missing."""
    surprise: np.ndarray
    """The error of the predicted y, times the precision."""


class Smoother(NamedTuple):
    """The arrays, ``(n_frames, LANES)`` unless they say otherwise.

    Set the model's lanes, fill in ``prior``, and call `filter_forwards`. The other functions
    describe that call, and `integrate` needs the scores.
    """

    observed: Observations
    model: Model
    prior: Prior
    filtered: _Filtered
    score: np.ndarray
    """The gradient of the log-likelihood by each innovation's prior mean."""
    baseline_score: np.ndarray
    """The same by each of the baseline's steps."""
    information: np.ndarray
    """The variance of ``score``."""
    squares: np.ndarray
    """For each lane, the sum of the squared errors of prediction over their variances."""


class Squares(NamedTuple):
    """Sums over all frames and lanes of the squared scores, and what the model expects of them."""

    scores: float
    expected_scores: float
    baseline_scores: float
    expected_baseline_scores: float


def new_smoother(observed: Observations, *, fit_level: bool) -> Smoother:
    """Allocate the arrays. Without ``fit_level``, each stretch's baseline starts at 0."""
    arrays, model = new_arrays(10, len(observed.values)), Model(*np.empty((5, LANES)))
    model.level_variance.fill(_UNKNOWN_LEVEL_VARIANCE * fit_level)
    prior, filtered = Prior(*arrays[:2]), _Filtered(*arrays[2:7])
    score, baseline_score, information = arrays[7:]
    squares = np.empty(LANES)
    return Smoother(observed, model, prior, filtered, score, baseline_score, information, squares)


_norm = subroutine(Response.norm.fget)  # type: ignore[attr-defined]


@subroutine
def set_lane(model: Model, lane: int, response: Response, drift: float) -> None:
    """Set one lane's parameters."""
    model.decay[lane], model.rise[lane] = response
    model.scale[lane], model.drift[lane] = 1 / _norm(response), drift


@subroutine
def _parameters(model: Model) -> tuple:
    return load(model.decay, 0), load(model.rise, 0), load(model.scale, 0), load(model.drift, 0)


@subroutine
def _recall(filtered: _Filtered, t: int) -> tuple:
    cy, sy, by, precision, surprise = filtered
    return load(cy, t), load(sy, t), load(by, t), load(precision, t), load(surprise, t)


@lean_kernel
def filter_forwards(smoother: Smoother) -> float:
    """Write ``filtered`` and ``squares``, and return the total of those."""
    (values, weights, age), model, prior, filtered = smoother[:4]
    decay, rise, scale, drift = _parameters(model)
    c = s = b = cc = cs = cb = ss = sb = bb = splat(0.0)
    cy = sy = by = precision = surprise = summed = splat(0.0)
    for t in range(len(values)):
        on = min(load(age, t), 1)
        if total(on) < LANES:
            c, s, b, cy, sy, by = on * c, on * s, on * b, on * cy, on * sy, on * by
            cc, cs, cb, ss, sb = on * cc, on * cs, on * cb, on * ss, on * sb
            bb = on * bb + (1 - on) * (load(model.level_variance, 0) - drift)

        # Predict. The last frame's correction is carried along and made afterwards, so that this
        # need not wait for the division in its precision.
        s = rise * s + scale * load(prior.mean, t)
        c = decay * c + s
        ss = rise * rise * ss + scale * scale * load(prior.variance, t)
        cs, sb = decay * rise * cs, rise * sb
        cc, cs = decay * decay * cc + (2 * cs + ss), cs + ss
        cb, bb = decay * cb + sb, bb + drift
        cy, sy = decay * cy + rise * sy, rise * sy

        # Correct for the last frame.
        weight = load(weights, t)
        noise = 1 / max(weight, _NO_WEIGHT)
        yy = (cc + 2 * cb) + (bb + noise) - (cy + by) * (cy + by) * precision
        c, s, b = c + cy * surprise, s + sy * surprise, b + by * surprise
        cc, cs, cb = cc - cy * cy * precision, cs - cy * sy * precision, cb - cy * by * precision
        ss, sb, bb = ss - sy * sy * precision, sb - sy * by * precision, bb - by * by * precision

        # Compare with this frame.
        cy, sy, by, precision = cc + cb, cs + sb, cb + bb, (weight > 0) / yy
        error = load(values, t) - c - b
        surprise = error * precision
        summed = summed + error * surprise
        store(filtered.cy, t, cy)
        store(filtered.sy, t, sy)
        store(filtered.by, t, by)
        store(filtered.precision, t, precision)
        store(filtered.surprise, t, surprise)
    store(smoother.squares, 0, summed)
    return total(summed)


@subroutine
def _pull_through(pulls: tuple, recalled: tuple, decay: Any, rise: Any) -> tuple:
    """Return the pulls on c, s and b in a frame, given those in the next."""
    (c, s, b), (cy, sy, by, precision, surprise) = pulls, recalled
    gain_c, gain_s = decay * cy * precision, rise * sy * precision
    residual = (surprise - by * precision * b) - (gain_c * c + gain_s * s)
    return decay * c + residual, (decay * c + rise * s) + residual, b + residual


@lean_kernel
def pull_back(smoother: Smoother) -> None:
    """Write ``score`` and ``baseline_score``."""
    decay, rise, scale, _ = _parameters(smoother.model)
    c = s = b = splat(0.0)
    for t in range(len(smoother.score) - 1, -1, -1):
        c, s, b = _pull_through((c, s, b), _recall(smoother.filtered, t), decay, rise)
        store(smoother.score, t, scale * s)
        store(smoother.baseline_score, t, b)
        on = min(load(smoother.observed.age, t), 1)
        if total(on) < LANES:
            c, s, b = on * c, on * s, on * b


@subroutine
def inform(smoother: Smoother, fit_variance: np.ndarray) -> Squares:
    """Do what `pull_back` does, and write ``information`` and the posterior variance of c + b."""
    age, filtered, information = smoother.observed.age, smoother.filtered, smoother.information
    decay, rise, scale, _ = _parameters(smoother.model)
    pull_c = pull_s = pull_b = cc = cs = cb = ss = sb = bb = splat(0.0)
    found_ss = found_bb = sum_ss = sum_bb = splat(0.0)
    for t in range(len(information) - 1, -1, -1):
        recalled = _recall(filtered, t)
        pull_c, pull_s, pull_b = _pull_through((pull_c, pull_s, pull_b), recalled, decay, rise)
        store(smoother.score, t, scale * pull_s)
        store(smoother.baseline_score, t, pull_b)
        found_ss, found_bb = found_ss + pull_s * pull_s, found_bb + pull_b * pull_b

        # The same steps for the pulls' covariance.
        cy, sy, by, precision, _ = recalled
        c = cc * cy + cs * sy + cb * by
        s = cs * cy + ss * sy + sb * by
        b = cb * cy + sb * sy + bb * by
        learnt_later = c * cy + s * sy + b * by
        left = 1 - precision * (cy + by)  # of the variance, after this frame
        store(fit_variance, t, max(left * (cy + by - left * learnt_later), 0))
        residual = precision + precision * precision * learnt_later
        c, s, b = c * precision, s * precision, b * precision
        cc, cb, bb = cc - 2 * c + residual, cb - c - b + residual, bb - 2 * b + residual
        cs, sb = cs - s, sb - s
        ss, cs, sb = ss + 2 * cs + cc, cs + cc, sb + cb
        store(information, t, scale * scale * ss)
        sum_ss, sum_bb = sum_ss + ss, sum_bb + bb
        cc, cs, ss = decay * decay * cc, decay * rise * cs, rise * rise * ss
        cb, sb = decay * cb, rise * sb
        on = min(load(age, t), 1)
        if total(on) < LANES:
            cc, cs, cb, ss, sb, bb = on * cc, on * cs, on * cb, on * ss, on * sb, on * bb
            pull_c, pull_s, pull_b = on * pull_c, on * pull_s, on * pull_b
    found_ss, sum_ss = scale * scale * found_ss, scale * scale * sum_ss
    return Squares(total(found_ss), total(sum_ss), total(found_bb), total(sum_bb))


@lean_kernel
def integrate(
    smoother: Smoother, calcium: np.ndarray, baseline: np.ndarray, variance: float
) -> None:
    """Write the smoothed calcium and baseline, for innovations of ``mean + variance * score``."""
    age, model = smoother.observed.age, smoother.model
    decay, rise, scale, drift = _parameters(model)
    c = s = b = splat(0.0)
    for t in range(len(age)):
        goes_on = min(load(age, t), 1)
        step_variance = goes_on * drift + (1 - goes_on) * load(model.level_variance, 0)
        innovation = load(smoother.prior.mean, t) + variance * load(smoother.score, t)
        s = goes_on * rise * s + scale * innovation
        c = goes_on * decay * c + s
        b = goes_on * b + step_variance * load(smoother.baseline_score, t)
        store(calcium, t, c)
        store(baseline, t, b)


@subroutine
def pole_equations(smoother: Smoother) -> tuple[float, ...]:
    """Return the Gauss-Newton equations for poles that all lanes share, at the prior's mean.

    They are the gradients by the decay (d) and the rise (r), then the curvatures dd, dr and rr. The
    state's derivatives are filtered as if they were data, which refits all else that is free:
    ``dc`` is the derivative of c by the decay, less its prediction, and ``rc`` that by the rise.
    """
    age, filtered, innovations = smoother.observed.age, smoother.filtered, smoother.prior.mean
    decay, rise, scale, _ = _parameters(smoother.model)
    c = s = dc = ds = db = rc = rs = rb = dy = ry = dd = dr = rr = splat(0.0)
    for t in range(len(innovations)):
        on = min(load(age, t), 1)
        if total(on) < LANES:
            c, s, dc, ds, db = on * c, on * s, on * dc, on * ds, on * db
            rc, rs, rb = on * rc, on * rs, on * rb
        ds, rs = rise * ds, rise * rs + s
        dc, rc = decay * dc + (ds + c), decay * rc + rs
        s = rise * s + scale * load(innovations, t)
        c = decay * c + s
        cy, sy, by, precision, surprise = _recall(filtered, t)
        d, r = dc + db, rc + rb
        dy, ry = dy + d * surprise, ry + r * surprise
        d_weighted, r_weighted = d * precision, r * precision
        dd, dr, rr = dd + d * d_weighted, dr + d * r_weighted, rr + r * r_weighted
        dc, ds, db = dc - cy * d_weighted, ds - sy * d_weighted, db - by * d_weighted
        rc, rs, rb = rc - cy * r_weighted, rs - sy * r_weighted, rb - by * r_weighted
    return total(dy), total(ry), total(dd), total(dr), total(rr)

"""The Kalman smoother of a trace, for ``LANES`` traces at once.

In units of the noise, a trace is ``y = c + b + noise`` with the state::

    s[t] = rise * s[t-1] + scale * w[t]     the rising part of the response
    c[t] = decay * c[t-1] + s[t]            calcium
    b[t] = b[t-1] + step[t]                 the baseline, a random walk

The innovations ``w[t]`` are Gaussian, each with its own mean and variance. Where a stretch starts,
the state before it counts as zero and the baseline's step is as good as unknown.

The backward passes are the disturbance smoother, which inverts no matrix. It carries the *pulls*,
the gradients of the log-likelihood by the state. In the kernels a pair of letters is a covariance:
``cb`` is that of c and b, or of their pulls. ``tests/deconvolution/test_smoother.py`` has the same
algorithm with matrices.
"""

from typing import Any, NamedTuple

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.deconvolution.response import Response
from chomp.deconvolution.traces.observations import LANES, Observations, load, new_arrays, splat, store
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


class Starts(NamedTuple):
    """Where stretches start."""

    in_any_lane: np.ndarray
    """One flag for each frame, so that the kernels seldom have to look at the ages."""
    age: np.ndarray


class _Filtered(NamedTuple):
    """What the forward pass keeps of each frame's prediction."""

    cy: np.ndarray
    sy: np.ndarray
    by: np.ndarray
    precision: np.ndarray
    """One over the variance of the predicted y, or 0 if the frame is missing."""
    surprise: np.ndarray
    """The error of the predicted y, times the precision."""


class Sums(NamedTuple):
    """Sums over all frames and lanes, of the innovations' scores and of the baseline's."""

    innovations: float
    baseline: float


class Smoother:
    """Holds the ``(n_frames, LANES)`` arrays. Set the model, fill in ``prior``, and `smooth`.

    The other methods describe the latest call of `filter`, which is the first half of `smooth`.
    """

    def __init__(self, observed: Observations, *, fit_level: bool) -> None:
        self.observed = observed
        self._starts = Starts(np.zeros(len(observed.age), bool), observed.age)
        self._starts.in_any_lane[np.flatnonzero(observed.age == 0) // LANES] = True
        arrays = new_arrays(10, len(observed.values))
        self.prior, self._filtered = Prior(*arrays[:2]), _Filtered(*arrays[2:7])
        self.score = arrays[7]
        """The gradient of the log-likelihood by each innovation's prior mean."""
        self.baseline_score = arrays[8]
        """The same by each of the baseline's steps."""
        self.information = arrays[9]
        """The variance of ``score``, which `inform` writes."""
        self.squares = np.empty(LANES)
        """The sum of the squared errors of prediction, each in units of its variance."""
        self._parameters = np.empty((len(Model._fields), LANES))
        self.model = Model(*self._parameters)
        self._level_variance = _UNKNOWN_LEVEL_VARIANCE * fit_level

    def set_model(self, response: Response, drift: float, lanes: int | slice = slice(None)) -> None:
        """Set the parameters of some lanes, or of all."""
        self._parameters.T[lanes] = *response, 1 / response.norm, drift, self._level_variance

    def filter(self) -> None:
        """Pass forwards, and write ``squares``."""
        values, weights, _ = self.observed
        _filter(values, weights, self._starts, self.model, self.prior, self._filtered, self.squares)

    def smooth(self) -> Sums:
        """Filter, write ``score`` and ``baseline_score``, and return the sums of their squares."""
        self.filter()
        scores = self.score, self.baseline_score
        return Sums(*_pull_back(self._starts, self.model, self._filtered, *scores))

    def inform(self, fit_variance: np.ndarray | None = None) -> Sums:
        """Write ``information``, and the posterior variance of ``c + b`` if given an array for it.

        Return what `smooth` would return on average.
        """
        wanted = self.score[:0] if fit_variance is None else fit_variance
        return Sums(*_inform(self._starts, self.model, self._filtered, self.information, wanted))

    def integrate(self, innovations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the calcium that these innovations cause, and the smoothed baseline."""
        calcium, baseline = new_arrays(2, len(innovations))
        _integrate(self._starts, self.model, innovations, self.baseline_score, calcium, baseline)
        return calcium, baseline

    def pole_equations(self) -> tuple[float, ...]:
        """Return the Gauss-Newton equations for poles that all lanes share.

        They are the gradients by the decay (d) and the rise (r), then the curvatures dd, dr and rr,
        for the response to the prior's mean.
        """
        return _pole_equations(self._starts, self.model, self.prior.mean, self._filtered)


@subroutine
def _parameters(model: Model) -> tuple:
    return load(model.decay, 0), load(model.rise, 0), load(model.scale, 0), load(model.drift, 0)


@subroutine
def _goes_on(starts: Starts, t: int) -> Any:
    """Return 1 for the lanes that carry their state into frame t, and 0 for those that restart."""
    return min(load(starts.age, t), 1)


@subroutine
def _recall(filtered: _Filtered, t: int) -> tuple:
    cy, sy, by, precision, surprise = filtered
    return load(cy, t), load(sy, t), load(by, t), load(precision, t), load(surprise, t)


@lean_kernel
def _filter(
    values: np.ndarray,
    weights: np.ndarray,
    starts: Starts,
    model: Model,
    prior: Prior,
    filtered: _Filtered,
    squares: np.ndarray,
) -> None:
    decay, rise, scale, drift = _parameters(model)
    c = s = b = cc = cs = cb = ss = sb = bb = splat(0.0)
    cy = sy = by = precision = surprise = summed = splat(0.0)
    for t in range(len(values)):
        if starts.in_any_lane[t]:
            on = _goes_on(starts, t)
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
    store(squares, 0, summed)


@lean_kernel
def _pull_back(
    starts: Starts,
    model: Model,
    filtered: _Filtered,
    score: np.ndarray,
    baseline_score: np.ndarray,
) -> tuple[float, float]:
    decay, rise, scale, _ = _parameters(model)
    c = s = b = squares = baseline_squares = splat(0.0)  # c, s and b are the pulls
    for t in range(len(score) - 1, -1, -1):
        cy, sy, by, precision, surprise = _recall(filtered, t)
        gain_c, gain_s = decay * cy * precision, rise * sy * precision
        residual = (surprise - by * precision * b) - (gain_c * c + gain_s * s)
        c, s, b = decay * c + residual, (decay * c + rise * s) + residual, b + residual
        store(score, t, scale * s)
        store(baseline_score, t, b)
        squares, baseline_squares = squares + s * s, baseline_squares + b * b
        if starts.in_any_lane[t]:
            on = _goes_on(starts, t)
            c, s, b = on * c, on * s, on * b
    return total(scale * scale * squares), total(baseline_squares)


@lean_kernel
def _inform(
    starts: Starts,
    model: Model,
    filtered: _Filtered,
    information: np.ndarray,
    fit_variance: np.ndarray,
) -> tuple[float, float]:
    decay, rise, scale, _ = _parameters(model)
    cc = cs = cb = ss = sb = bb = sum_ss = sum_bb = splat(0.0)  # of the pulls
    for t in range(len(information) - 1, -1, -1):
        cy, sy, by, precision, _ = _recall(filtered, t)
        c = cc * cy + cs * sy + cb * by
        s = cs * cy + ss * sy + sb * by
        b = cb * cy + sb * sy + bb * by
        learnt_later = c * cy + s * sy + b * by
        if len(fit_variance):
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
        if starts.in_any_lane[t]:
            on = _goes_on(starts, t)
            cc, cs, cb, ss, sb, bb = on * cc, on * cs, on * cb, on * ss, on * sb, on * bb
    return total(scale * scale * sum_ss), total(sum_bb)


@lean_kernel
def _integrate(
    starts: Starts,
    model: Model,
    innovations: np.ndarray,
    baseline_score: np.ndarray,
    calcium: np.ndarray,
    baseline: np.ndarray,
) -> None:
    decay, rise, scale, drift = _parameters(model)
    c = s = b = splat(0.0)
    for t in range(len(innovations)):
        if starts.in_any_lane[t]:
            on, level_variance = _goes_on(starts, t), load(model.level_variance, 0)
            c, s = on * c, on * s
            b = on * b + (1 - on) * (level_variance - drift) * load(baseline_score, t)
        s = rise * s + scale * load(innovations, t)
        c, b = decay * c + s, b + drift * load(baseline_score, t)
        store(calcium, t, c)
        store(baseline, t, b)


@lean_kernel
def _pole_equations(
    starts: Starts, model: Model, innovations: np.ndarray, filtered: _Filtered
) -> tuple[float, ...]:
    """Filter the state's derivatives as if they were data, which refits all else that is free.

    ``dc`` is the derivative of c by the decay, less its prediction, and ``rc`` that by the rise.
    """
    decay, rise, scale, _ = _parameters(model)
    c = s = dc = ds = db = rc = rs = rb = dy = ry = dd = dr = rr = splat(0.0)
    for t in range(len(innovations)):
        if starts.in_any_lane[t]:
            on = _goes_on(starts, t)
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

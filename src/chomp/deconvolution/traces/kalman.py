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

from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.deconvolution.response import Response
from chomp.deconvolution.traces.observations import LANES, Observations, load, splat, store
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
        arrays = iter(np.empty((10, *observed.values.shape)))  # one allocation is much quicker
        self.prior = Prior(next(arrays), next(arrays))
        self._filtered = _Filtered(*(next(arrays) for _ in _Filtered._fields))
        self.score = next(arrays)
        """The gradient of the log-likelihood by each innovation's prior mean."""
        self.baseline_score = next(arrays)
        """The same by each of the baseline's steps."""
        self.information = next(arrays)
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
        _filter(self.observed, self.model, self.prior, self._filtered, self.squares)

    def smooth(self) -> Sums:
        """Filter, write ``score`` and ``baseline_score``, and return the sums of their squares."""
        self.filter()
        age, scores = self.observed.age, (self.score, self.baseline_score)
        return Sums(*_pull_back(age, self.model, self._filtered, *scores))

    def inform(self, fit_variance: np.ndarray | None = None) -> Sums:
        """Write ``information``, and the posterior variance of ``c + b`` if given an array for it.

        Return what `smooth` would return on average.
        """
        age, wanted = self.observed.age, self.score[:0] if fit_variance is None else fit_variance
        return Sums(*_inform(age, self.model, self._filtered, self.information, wanted))

    def integrate(self, innovations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the calcium that these innovations cause, and the smoothed baseline."""
        calcium, baseline = np.empty((2, *innovations.shape))
        _integrate(
            self.observed.age, self.model, innovations, self.baseline_score, calcium, baseline
        )
        return calcium, baseline

    def pole_equations(self) -> tuple[float, ...]:
        """Return the Gauss-Newton equations for poles that all lanes share.

        They are the gradients by the decay (d) and the rise (r), then the curvatures dd, dr and rr,
        for the response to the prior's mean.
        """
        return _pole_equations(self.observed.age, self.model, self.prior.mean, self._filtered)


@subroutine
def _transition(model: Model, age: np.ndarray, t: int) -> tuple:
    """Return what is left of c, s and b on the way into frame t, and the variance of b's step."""
    goes_on = min(load(age, t), 1)
    step_variance = goes_on * load(model.drift, 0) + (1 - goes_on) * load(model.level_variance, 0)
    return goes_on * load(model.decay, 0), goes_on * load(model.rise, 0), goes_on, step_variance


@subroutine
def _recall(filtered: _Filtered, t: int) -> tuple:
    cy, sy, by, precision, surprise = filtered
    return load(cy, t), load(sy, t), load(by, t), load(precision, t), load(surprise, t)


@lean_kernel
def _filter(
    observed: Observations, model: Model, prior: Prior, filtered: _Filtered, squares: np.ndarray
) -> None:
    scale = load(model.scale, 0)
    c = s = b = cc = cs = cb = ss = sb = bb = splat(0.0)
    cy = sy = by = precision = surprise = summed = splat(0.0)
    for t in range(len(observed.values)):
        # Predict. The last frame's correction is carried along and made afterwards, so that this
        # need not wait for the division in its precision.
        decay, rise, stay, step_variance = _transition(model, observed.age, t)
        s = rise * s + scale * load(prior.mean, t)
        c, b = decay * c + s, stay * b
        ss = rise * rise * ss + scale * scale * load(prior.variance, t)
        cs, sb = decay * rise * cs, rise * sb
        cc, cs = decay * decay * cc + (2 * cs + ss), cs + ss
        cb, bb = decay * cb + sb, stay * bb + step_variance
        cy, sy, by = decay * cy + rise * sy, rise * sy, stay * by

        # Correct for the last frame.
        weight = load(observed.weights, t)
        noise = 1 / max(weight, _NO_WEIGHT)
        yy = (cc + 2 * cb) + (bb + noise) - (cy + by) * (cy + by) * precision
        c, s, b = c + cy * surprise, s + sy * surprise, b + by * surprise
        cc, cs, cb = cc - cy * cy * precision, cs - cy * sy * precision, cb - cy * by * precision
        ss, sb, bb = ss - sy * sy * precision, sb - sy * by * precision, bb - by * by * precision

        # Compare with this frame.
        cy, sy, by, precision = cc + cb, cs + sb, cb + bb, (weight > 0) / yy
        error = load(observed.values, t) - c - b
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
    age: np.ndarray,
    model: Model,
    filtered: _Filtered,
    score: np.ndarray,
    baseline_score: np.ndarray,
) -> tuple[float, float]:
    scale = load(model.scale, 0)
    c = s = b = decay = rise = stay = squares = baseline_squares = splat(0.0)  # c, s, b: the pulls
    for t in range(len(age) - 1, -1, -1):
        cy, sy, by, precision, surprise = _recall(filtered, t)
        gain_c, gain_s, gain_b = (
            decay * cy * precision,
            rise * sy * precision,
            stay * by * precision,
        )
        residual = (surprise - gain_b * b) - (gain_c * c + gain_s * s)
        c, s, b = decay * c + residual, (decay * c + rise * s) + residual, stay * b + residual
        store(score, t, scale * s)
        store(baseline_score, t, b)
        squares, baseline_squares = squares + s * s, baseline_squares + b * b
        decay, rise, stay, _ = _transition(model, age, t)
    return total(scale * scale * squares), total(baseline_squares)


@lean_kernel
def _inform(
    age: np.ndarray,
    model: Model,
    filtered: _Filtered,
    information: np.ndarray,
    fit_variance: np.ndarray,
) -> tuple[float, float]:
    scale = load(model.scale, 0)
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
        decay, rise, stay, _ = _transition(model, age, t)
        cc, cs, ss = decay * decay * cc, decay * rise * cs, rise * rise * ss
        cb, sb, bb = decay * cb, rise * sb, stay * bb
    return total(scale * scale * sum_ss), total(sum_bb)


@lean_kernel
def _integrate(
    age: np.ndarray,
    model: Model,
    innovations: np.ndarray,
    baseline_score: np.ndarray,
    calcium: np.ndarray,
    baseline: np.ndarray,
) -> None:
    c = s = b = splat(0.0)
    for t in range(len(age)):
        decay, rise, stay, step_variance = _transition(model, age, t)
        s = rise * s + load(model.scale, 0) * load(innovations, t)
        c, b = decay * c + s, stay * b + step_variance * load(baseline_score, t)
        store(calcium, t, c)
        store(baseline, t, b)


@lean_kernel
def _pole_equations(
    age: np.ndarray, model: Model, innovations: np.ndarray, filtered: _Filtered
) -> tuple[float, ...]:
    """Filter the state's derivatives as if they were data, which refits all else that is free.

    ``dc`` is the derivative of c by the decay, less its prediction, and ``rc`` that by the rise.
    """
    c = s = dc = ds = db = rc = rs = rb = dy = ry = dd = dr = rr = splat(0.0)
    for t in range(len(age)):
        decay, rise, stay, _ = _transition(model, age, t)
        ds, rs = rise * ds, rise * rs + stay * s
        dc, rc = decay * dc + (ds + stay * c), decay * rc + rs
        db, rb = stay * db, stay * rb
        s = rise * s + load(model.scale, 0) * load(innovations, t)
        c = decay * c + s
        cy, sy, by, precision, surprise = _recall(filtered, t)
        d, r = dc + db, rc + rb
        dy, ry = dy + d * surprise, ry + r * surprise
        d_weighted, r_weighted = d * precision, r * precision
        dd, dr, rr = dd + d * d_weighted, dr + d * r_weighted, rr + r * r_weighted
        dc, ds, db = dc - cy * d_weighted, ds - sy * d_weighted, db - by * d_weighted
        rc, rs, rb = rc - cy * r_weighted, rs - sy * r_weighted, rb - by * r_weighted
    return total(dy), total(ry), total(dd), total(dr), total(rr)

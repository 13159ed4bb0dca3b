"""Estimate the background and each pixel's noise from what the chosen sources leave."""

import math

import numpy as np

from chomp.localisation.covariance import LocalMoments
from chomp.localisation.levels import noise_level
from chomp.localisation.patches import PatchOperator
from chomp.localisation.refit.noise_correlation import noise_correlation
from chomp.localisation.refit.search import Search
from chomp.localisation.refit.texture import texture

_ROUNDING = 1e-6  # the share of a pixel's variance that single precision leaves in doubt
_OUTLIER_Z = 3.5
_UNEXPLAINED_Z = 8.0  # of a pixel's mean
_CAUTION = 2.0  # times the relative variance of an estimated noise variance
# Tuned on the paper's fields with sources of variance 0.1 and no mean.
_FAINT_Z = 2.5  # in standard errors of a variance
_LEAST_SHARE = 0.8
_FAINTEST_MEAN = 0.02  # a coefficient's squared mean, in standard errors
_TELLING_MEAN = 2.0  # likewise; above it, the test's own score ranks as well
_SMALL_SHIFT = 0.05  # in standard errors of a pixel's mean


class Calibration:
    """The background and noise that a `Search` assumes, and their refinement."""

    def __init__(
        self, moments: LocalMoments, operator: PatchOperator, noise_std: float | np.ndarray | None
    ) -> None:
        self._moments, self._operator = moments, operator
        self.correlation = noise_correlation(moments, operator)
        self.background = 0.0  # screening took the level out; this corrects it
        energy = moments.variance + moments.mean**2
        self._floor = _ROUNDING * (energy + energy.max() / 100) + np.finfo(np.float32).tiny
        still = not moments.variance.any()
        if noise_std is None and still:
            noise_std = noise_level(moments.mean, moments.variance, moments.n_frames)
        self._noise_is_known = noise_std is not None
        self._is_rough = noise_std is None
        # Among pixels that change, one that never does is dead or set aside, and tells nothing.
        if noise_std is None or np.median(moments.variance) > 0:
            self._floor[moments.variance <= 0] = np.inf
        if noise_std is None:
            # Whole variances overstate the noise under sources, so the first search is cautious.
            self.variance = self._pool(moments.variance, np.ones(len(energy)))
        else:
            self.variance = np.maximum(np.ravel(noise_std) ** 2, self._floor)
        self.texture = self._texture(moments.mean)

    def apply(self, search: Search, least: float = 0.0) -> None:
        """Score ``search`` under the present estimates, from the score ``least`` up."""
        search.assume(self.background, self.texture, self.variance, self.correlation)
        search.rescore(least)

    def apply_to_faint(self, search: Search, n_coefficients: int) -> None:
        """Score ``search`` for ranking sources that are known to be there, but too faint to test.

        Means count as far as the field has any. Variances count from somewhat under the noise,
        since chance takes a faint source's below it in some directions.
        """
        moments = self._moments
        squares = (moments.mean - self.background) ** 2 * moments.n_mean_samples / self.variance
        excess = squares.sum() - len(squares) - math.sqrt(2 * len(squares))
        strength = max(excess / n_coefficients, _FAINTEST_MEAN)
        if strength > _TELLING_MEAN:
            return
        share = max(1 - _FAINT_Z * math.sqrt(2 / moments.n_samples), _LEAST_SHARE)
        texture = self.texture * (1 + 1 / strength) / share
        search.assume(self.background, texture, share * self.variance, self.correlation)
        search.rescore()

    def refine(self, search: Search) -> bool:
        """Improve the estimates, unless they would hardly move; return whether they did."""
        assumed = self.variance
        if self._is_rough and not self.correlation.size:
            # Even weights take the sources' own variance out in one step, if noise is white.
            assumed = np.where(np.isinf(self._floor), np.inf, self.variance.min())
            self._is_rough = False
        search.assume(self.background, self.texture, assumed, self.correlation)
        left = search.residuals()
        # What no source explains must not drag the level of a flat background with it.
        limit = _UNEXPLAINED_Z / math.sqrt(self._moments.n_mean_samples)
        share = left.share * ((np.abs(left.mean) < limit) | (self.texture > 1))
        information = share @ left.flat**2
        shift = share @ (left.flat * left.mean) / information if information > 1e-9 else 0.0
        is_small = shift**2 * self._moments.n_mean_samples <= _SMALL_SHIFT**2 * self.variance.min()
        if self._noise_is_known and is_small and self.texture == 1 and not self.correlation.size:
            return False

        seen = (left.share > 0) & left.is_measured
        self.background += shift
        if not self._noise_is_known:
            self.variance = self._pool(left.variance, left.share)
        if self.texture > 1:
            scale = np.sqrt(np.where(seen, assumed, np.nan))
            self.texture = self._texture((left.mean - shift * left.flat) * scale)
        if self.correlation.size:
            self.correlation = noise_correlation(self._moments, self._operator, left.share > 0.9999)
        return True

    def _texture(self, means: np.ndarray) -> float:
        errors = np.sqrt(self.variance / self._moments.n_mean_samples)
        return texture(np.where(np.isfinite(errors), means / errors, np.nan), self._operator)

    def _pool(self, variance: np.ndarray, share: np.ndarray) -> np.ndarray:
        """Shrink pixels' variances towards their mean, as far as they agree within their error.

        Even noise so gets one level, as good as the true one, and uneven noise keeps its map.
        """
        seen = (variance > 0) & np.isfinite(self._floor)
        if not seen.any():
            return np.maximum(self._moments.variance, self._floor)
        roots = np.cbrt(variance[seen])  # close to Gaussian, as in `noise_level`
        bias = 2 / (9 * max(self._moments.n_samples - 1, 1))
        precision = share[seen] ** 2
        centre = np.average(roots, weights=precision)
        error = bias * centre**2 / precision
        deviation = roots - centre
        spread = max(np.average(deviation**2 - error, weights=precision**2), 0.0)
        kept = spread / (spread + error)
        kept[deviation > _OUTLIER_Z * np.sqrt(spread + error)] = 1
        pooled, doubt = np.full(len(variance), centre), np.full(len(variance), spread)
        pooled[seen] += kept * deviation
        doubt[seen] = kept * error
        # With few frames the level is uncertain, and an understated one would raise false alarms.
        caution = 1 + _CAUTION * 9 * doubt / centre**2
        return np.maximum((pooled / (1 - bias)) ** 3 * caution, self._floor)

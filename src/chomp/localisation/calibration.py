"""Estimate the background and each pixel's noise from what the chosen sources leave."""

import numpy as np

from chomp.localisation.covariance import LocalMoments
from chomp.localisation.levels import MAD_TO_STD, background_level, densest_value, noise_level
from chomp.localisation.noise_correlation import noise_correlation
from chomp.localisation.patches import PatchOperator
from chomp.localisation.search import Search

_ROUNDING = 1e-6  # the share of a pixel's variance that single precision leaves in doubt
_OUTLIER_Z = 3.5
_CAUTION = 2.0  # times the relative variance of an estimated noise variance
_SMALL_SHIFT = 0.05  # in standard errors of a pixel's mean, as is the radius below
_CLUSTER_RADIUS = 6.0
_LEAST_CLUSTER_SHARE = 0.1
_FEWEST_PIXELS = 32
_LEAST_TEXTURE = 2.5  # sources too weak to find can pass for this much
_MOST_TEXTURE = 10.0  # beyond it, the cluster fills its radius


class Calibration:
    """The background and noise that a `Search` assumes, and their refinement.

    ``texture`` is how many times more the mean image varies, between sources, than noise alone
    would make it. Above 1 the background is not flat, and a source's mean counts that much less.
    """

    def __init__(
        self, moments: LocalMoments, operator: PatchOperator, noise_std: float | np.ndarray | None
    ) -> None:
        self._moments, self._operator = moments, operator
        self.correlation = noise_correlation(moments, operator)
        self.background = background_level(moments.mean, moments.variance, moments.n_frames)
        energy = moments.variance + (moments.mean - self.background) ** 2
        self._floor = _ROUNDING * (energy + energy.max() / 100) + np.finfo(np.float32).tiny
        still = not moments.variance.any()
        if noise_std is None and still:
            noise_std = noise_level(moments.mean, moments.variance, moments.n_frames)
        self._noise_is_known = noise_std is not None
        self._is_rough = noise_std is None
        if noise_std is None:
            # A pixel that never changes is dead, and tells nothing.
            self._floor[moments.variance <= 0] = np.inf
            # Whole variances overstate the noise under sources, so the first search is cautious.
            self.variance = self._pool(moments.variance, np.ones(len(energy)))
        else:
            self.variance = np.maximum(np.ravel(noise_std) ** 2, self._floor)
        self.texture = self._texture(moments.mean - self.background, self.variance)

    def apply(self, search: Search) -> None:
        """Score ``search`` under the present estimates."""
        search.assume(self.background, self.texture, self.variance, self.correlation)
        search.rescore()

    def refine(self, search: Search) -> bool:
        """Improve the estimates, unless they would hardly move; return whether they did."""
        assumed = self.variance
        if self._is_rough:
            # Even weights take the sources' own variance out in one step.
            assumed = np.where(np.isinf(self._floor), np.inf, self.variance.min())
            self._is_rough = False
        search.assume(self.background, self.texture, assumed, self.correlation)
        left = search.residuals()
        information = left.share @ left.flat**2
        shift = left.share @ (left.flat * left.mean) / information if information > 1e-9 else 0.0
        is_small = shift**2 * self._moments.n_frames <= _SMALL_SHIFT**2 * self.variance.min()
        if self._noise_is_known and is_small and self.texture == 1 and not self.correlation.size:
            return False

        seen = left.share > 0
        self.background += shift
        if not self._noise_is_known:
            self.variance = self._pool(np.where(seen, assumed, 0) * left.variance, left.share)
        if self.texture > 1:
            means = (left.mean - shift * left.flat)[seen] * np.sqrt(assumed[seen])
            self.texture = self._texture(means, self.variance[seen])
        if self.correlation.size:
            self.correlation = noise_correlation(self._moments, self._operator, left.share > 0.9999)
        return True

    def _texture(self, means: np.ndarray, variance: np.ndarray) -> float:
        """Judge the background by how sharply the pixels' means cluster; sources add outliers."""
        z = (means * np.sqrt(self._moments.n_frames / variance))[np.isfinite(variance)]
        if len(z) < _FEWEST_PIXELS:
            return 1.0
        distances = np.abs(z - densest_value(z, 1.0))
        near = distances[distances < _CLUSTER_RADIUS]
        is_cluster = len(near) > _LEAST_CLUSTER_SHARE * len(z)
        texture = (MAD_TO_STD * np.median(near)) ** 2 if is_cluster else np.inf
        if texture > _MOST_TEXTURE:
            # No flat part is left to go by, so allow for the worst: texture shaped like an atom.
            return float(np.mean(distances**2) * len(self._operator.taps))
        return float(texture) if texture > _LEAST_TEXTURE else 1.0

    def _pool(self, variance: np.ndarray, share: np.ndarray) -> np.ndarray:
        """Shrink pixels' variances towards their mean, as far as they agree within their error.

        Even noise so gets one level, as good as the true one, and uneven noise keeps its map.
        """
        seen = (variance > 0) & np.isfinite(self._floor)
        if not seen.any():
            return np.maximum(self._moments.variance, self._floor)
        roots = np.cbrt(variance[seen])  # close to Gaussian, as in `noise_level`
        bias = 2 / (9 * (self._moments.n_frames - 1))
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

"""Find the sources that change, by pursuit of the second and third cumulants."""

import numpy as np
from scipy.spatial import KDTree

from chomp.compiled import map_threads
from chomp.imaging import shapes
from chomp.imaging.footprints import Footprint, as_matrix, distances, window_at
from chomp.imaging.frames import shrink
from chomp.imaging.residual import Residual, Source
from chomp.localisation.greedy import Pursuit
from chomp.localisation.kstatistics import cumulants
from chomp.localisation.patches import PatchOperator
from chomp.localisation.symmetric import entries

_ORDER = 3
_MAX_LATER_ROUNDS = 3
_SEARCH_DIAMETER = 5  # pixels are pooled until a cell is about this wide
_MIN_EVIDENCE = 8.0  # in standard deviations of the cumulants of the background
_UNEVENNESS = 1 / 300  # neuropil differs from place to place, however long it is watched
_LOWER_QUARTILE = -0.6745  # of a standard Gaussian


class ActivitySearch:
    """Proposes places by CHOMP, and fits and takes out the source at each.

    Cells differ too much in shape and brightness for the basis alone to take them out, so
    each round starts from the cumulants of what the fitted sources leave.
    """

    def __init__(self, residual: Residual, threshold: float) -> None:
        self.residual = residual
        self.sources: list[Source] = []
        self._threshold = threshold * _MIN_EVIDENCE
        self.pool = max(1, round(residual.diameter / _SEARCH_DIAMETER))
        self._spread = 1 / len(residual.bins) + _UNEVENNESS
        self.unit = 1.0
        self._tried = np.zeros(residual.precision.shape, bool)

    def grow(self, basis: np.ndarray) -> np.ndarray:
        """Run one round, and return its images of orders 2 and 3."""
        centres, evidence, images = self._propose(basis)
        n_before = len(self.sources)
        claimed = self._tried.copy()
        diameter, field_shape = self.residual.diameter, claimed.shape
        for centre, strength in zip(centres, evidence, strict=True):
            pixel = tuple(np.rint(centre).astype(int))
            if claimed[pixel]:
                continue
            window = window_at(centre, 1.1 * diameter, field_shape)
            distance = distances(window, centre) / diameter
            claimed[window] |= distance < 0.9  # the rest of this place waits for the next round
            self._tried[window] |= distance < 0.25
            guess = Footprint(window, shapes.soma(distance, 0.3).astype(np.float32), distance < 0.5)
            source = Source(guess, self.residual.read(guess), strength / self._threshold)
            if self.residual.fit(source, n_steps=3):
                self.sources.append(source)
        if len(self.sources) > n_before:
            self.settle()
        return images

    def finish(self, basis: np.ndarray) -> None:
        """Run rounds until they add next to nothing."""
        for _ in range(_MAX_LATER_ROUNDS):
            n_before = len(self.sources)
            self.grow(basis)
            if len(self.sources) <= 1.05 * n_before:
                break

    def mean_activity(self) -> np.ndarray:
        """Return the light that the sources' activity adds to the mean image."""
        field_shape = self.residual.precision.shape
        above_rest = np.array([-np.percentile(source.trace, 20) for source in self.sources])
        footprints = as_matrix([source.footprint for source in self.sources], field_shape)
        return (above_rest @ footprints).reshape(field_shape)

    def settle(self) -> None:
        """Refit the background, drop second copies, and refit each source given all the others."""
        self.residual.remove_background()
        copies = self._copies()
        for index in copies:
            self.residual.put_back(self.sources[index])
        kept = []
        for index, source in enumerate(self.sources):
            if index not in copies:
                self.residual.put_back(source)
                if self.residual.fit(source, n_steps=2):
                    kept.append(source)
        self.sources = kept

    def _copies(self) -> set[int]:
        """Find the later sources that share an earlier one's place or, nearby, its trace."""
        diameter = self.residual.diameter
        centres = np.reshape([source.footprint.centre for source in self.sources], (-1, 2))
        copies: set[int] = set()
        for first, second in sorted(KDTree(centres).query_pairs(0.75 * diameter)):
            one, other = self.sources[first].trace, self.sources[second].trace
            alike = one @ other > 0.8 * np.linalg.norm(one) * np.linalg.norm(other)
            close = np.hypot(*(centres[first] - centres[second])) < 0.25 * diameter
            if first not in copies and (alike or close):
                copies.add(second)
        return copies

    def _propose(self, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        atoms = shapes.independent(shapes.rescale(basis, 1 / self.pool))
        scale = np.sqrt(self.residual.precision)
        pooled_shape = shrink(scale, self.pool).shape
        padded_shape = shapes.pad_for(np.empty(pooled_shape), atoms).shape
        frames = np.empty((len(self.residual.bins), *padded_shape), np.float32)

        def whiten(t: int) -> None:
            frames[t] = shapes.pad_for(shrink(self.residual.bins[t] * scale, self.pool), atoms)

        map_threads(whiten, range(len(frames)))
        statistics = cumulants(frames, atoms, order=_ORDER, keep_covariance=False).statistics
        live = shrink(scale, self.pool).ravel() > 0
        self._standardise(statistics, len(atoms), live)
        operator = PatchOperator(atoms, padded_shape)
        pursuit = Pursuit(statistics, operator, _ORDER)
        weights = np.array([0, 1 / 2, 1 / 6]) / self._spread
        images = np.sqrt(weights[:, None] * pursuit.order_gains())[1:].reshape(2, *pooled_shape)
        limit = int(4 * scale.size / self.residual.diameter**2) + 1
        positions, gains = pursuit.take(limit, weights, self._threshold**2)
        # A pick can leave a dent beside it, which then wins although nothing was there.
        gains = np.minimum(gains, (images**2).sum(axis=0).flat[positions])
        positions, gains = positions[gains > self._threshold**2], gains[gains > self._threshold**2]
        blocks = np.column_stack(np.unravel_index(positions, pooled_shape))
        return (blocks + 0.5) * self.pool - 0.5, np.sqrt(gains), images

    def _standardise(self, statistics: np.ndarray, n_atoms: int, live: np.ndarray) -> None:
        """Take the background's covariance out of order 2, and make its variance the unit.

        It is read from the quiet positions, as noise is seldom independent between pixels.
        """
        number = entries(n_atoms, _ORDER)
        variance = statistics[number[0, 0]].copy()
        if not variance[live].any():
            statistics[:] = 0
            return
        free = np.ones(self._tried.shape, np.float32)
        for source in self.sources:  # a fit takes out some noise too
            free[source.footprint.window] *= source.footprint.weights == 0
        free = live & (shrink(free, self.pool).ravel() == 1)
        if free.sum() > 0.1 * live.sum():
            quartile = np.percentile(variance[free], 25)
            self.unit = quartile / (1 + _LOWER_QUARTILE * np.sqrt(2 / len(self.residual.bins)))
        unit = self.unit
        quiet = live & (variance <= np.median(variance[live]))
        lit = live & (variance > unit) & (statistics[number[0, 0, 0]] > 0)  # cells add light
        for indices, entry in number.items():
            if len(indices) == 2:
                statistics[entry] -= unit if indices == (0, 0) else statistics[entry, quiet].mean()
            statistics[entry] *= lit / unit ** (len(indices) / 2)

    def evidence_at(self, footprint: Footprint) -> float:
        """Score the activity that is left under a given footprint, on the scale of the search."""
        trace = self.residual.read(footprint)
        precision = (footprint.weights**2 * self.residual.precision[footprint.window]).sum()
        trace = trace * np.sqrt(precision / (self.unit * self.pool**2))
        excess, skew = max(np.mean(trace**2) - 1, 0), max(np.mean(trace**3), 0)
        return float(np.sqrt((excess**2 / 2 + skew**2 / 6) / self._spread) / self._threshold)

"""Find the sources that change, by pursuit of the second and third cumulants."""

from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from chomp.compiled import map_threads
from chomp.imaging import shapes, tuning
from chomp.imaging.footprints import Footprint, distances, window_at
from chomp.imaging.frames import shrink
from chomp.imaging.residual import Residual, Source
from chomp.localisation.patches import PatchOperator
from chomp.localisation.pursuit.cumulants import cumulants
from chomp.localisation.pursuit.greedy import Pursuit
from chomp.localisation.symmetric import entries

_ORDER, _N_ATOMS = 3, 2
_MAX_LATER_ROUNDS = 3
_SEARCH_DIAMETER = 5  # pixels are pooled until a cell is about this wide
_LOWER_QUARTILE = -0.6745  # of a standard Gaussian
_MIN_SHARE_OF_NEIGHBOUR = 0.1  # a place with less gain waits until its neighbour is taken out
_NOISE_LEFT = 0.75  # the share of white noise that the background's fit leaves under an atom
_EDGE = 0.6  # in diameters
_QUIET_PLACES = 100
_MIN_GROWTH = 1.05  # a round that multiplies the sources by less is the last
_GUESS_NUCLEUS = 0.3  # how dark the nucleus of a first guess is
# Distances from a source's centre, in diameters.
_SAME_PLACE, _GUESS_CORE, _COPY_REACH, _CLAIM_REACH, _NEIGHBOUR_REACH = 0.25, 0.6, 0.75, 0.9, 1.2
_MIN_SAMPLE = 0.1  # the least share of the field from which the background is judged


class ActivitySearch:
    """Proposes places by CHOMP, and fits and takes out the source at each.

    Cells differ too much in shape and brightness for the basis alone to take them out, so
    each round starts from the cumulants of what the fitted sources leave.

    Attributes
    ----------
    sources
        All that has been found, cells or not.
    pool
        The side of the blocks of pixels that are searched.
    """

    def __init__(self, residual: Residual, threshold: float) -> None:
        self.sources: list[Source] = []
        self.pool = max(1, round(residual.diameter / _SEARCH_DIAMETER))
        self._residual = residual
        self._tried = np.zeros(residual.precision.shape, bool)
        self._unit = np.inf
        # A Gaussian's k-statistic of order r has variance r!/n; a gain of 1 is the least accepted.
        spread = (1 / len(residual.bins) + tuning.UNEVENNESS) * (
            threshold * tuning.MIN_EVIDENCE
        ) ** 2
        self._weights = np.array([0, 1 / 2, 1 / 6]) / spread

    def grow(self, basis: np.ndarray) -> np.ndarray:
        """Run one round, and return its images of the evidence of orders 2 and 3."""
        centres, evidence, images = self._propose(basis)
        n_before = len(self.sources)
        claimed = self._tried.copy()
        diameter = self._residual.diameter
        for centre, strength in zip(centres, evidence, strict=True):
            if claimed[int(centre[0]), int(centre[1])]:
                continue
            window = window_at(centre, diameter, claimed.shape)
            distance = distances(window, centre) / diameter
            claimed[window] |= distance < _CLAIM_REACH  # the rest waits for the next round
            self._tried[window] |= distance < _SAME_PLACE
            guess = self._guess(centre)
            if source := self._residual.take_out(guess, self._residual.read(guess), strength):
                self.sources.append(source)
        if len(self.sources) > n_before:
            self._settle(n_before)
        return images

    def finish(self, basis: np.ndarray) -> None:
        """Run rounds until they add next to nothing."""
        for _ in range(_MAX_LATER_ROUNDS):
            n_before = len(self.sources)
            self.grow(basis)
            if len(self.sources) <= _MIN_GROWTH * n_before:
                break
        if self.sources:
            self._settle(0)
        self.sources = [source for source in self.sources if not self._was_echo(source)]

    def _was_echo(self, source: Source) -> bool:
        """Tell whether a source vanished with a bright one, which the background's fit spread."""
        guess = self._guess(source.footprint.centre, source.footprint.window)
        trace = self._residual.read_standardised(guess, source) / self._quiet_std
        excess = np.maximum([0, np.mean(trace**2) - 1, np.mean(trace**3)], 0)
        return bool(np.sqrt(self._weights @ excess**2) < tuning.MIN_EVIDENCE_LEFT)

    @cached_property
    def _quiet_std(self) -> float:
        """The spread of the trace at a typical place, once the search is over."""
        live = np.argwhere(self._residual.precision > 0)
        places = np.random.default_rng(0).permutation(live)[:_QUIET_PLACES]
        spreads = [self._residual.read_standardised(self._guess(at)).std() for at in places]
        return float(np.median(spreads or [0])) or np.inf

    def _guess(self, centre: np.ndarray, window: tuple[slice, slice] | None = None) -> Footprint:
        window = window or window_at(centre, self._residual.diameter, self._tried.shape)
        distance = distances(window, centre) / self._residual.diameter
        weights = shapes.soma(distance, _GUESS_NUCLEUS).astype(np.float32)
        return Footprint(window, weights, distance < _GUESS_CORE)

    def _centres(self) -> np.ndarray:
        return np.reshape([source.footprint.centre for source in self.sources], (-1, 2))

    def _settle(self, first_new: int) -> None:
        """Drop second copies, and refit the background, the new sources and their neighbours."""
        residual, centres = self._residual, self._centres()
        residual.remove_background()
        stale = KDTree(centres[first_new:]).query(centres)[0] < _NEIGHBOUR_REACH * residual.diameter
        copies = self._copies(centres)
        for index in copies:
            residual.put_back(self.sources[index])
        settled = [
            residual.refit(source) if stale[index] else source
            for index, source in enumerate(self.sources)
            if index not in copies
        ]
        self.sources = [source for source in settled if source]

    def _copies(self, centres: np.ndarray) -> set[int]:
        """Find the later sources that share an earlier one's place or, close by, its trace."""
        diameter = self._residual.diameter
        copies: set[int] = set()
        for first, second in sorted(KDTree(centres).query_pairs(_COPY_REACH * diameter)):
            one, other = self.sources[first].trace, self.sources[second].trace
            alike = one @ other > tuning.SAME_TRACE * np.linalg.norm(one) * np.linalg.norm(other)
            close = np.hypot(*(centres[first] - centres[second])) < _SAME_PLACE * diameter
            if first not in copies and (alike or close):
                copies.add(second)
        return copies

    def _propose(self, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the pursuit's centres and their evidence, best first, and the orders' images."""
        atoms = shapes.independent(shapes.rescale(basis[:_N_ATOMS], 1 / self.pool))
        scale = np.sqrt(self._residual.precision)
        live = shrink(scale, self.pool) > 0
        frames = np.empty((len(self._residual.bins), *shapes.pad_for(live, atoms).shape), "f4")

        def whiten(t: int) -> None:
            frames[t] = shapes.pad_for(shrink(self._residual.bins[t] * scale, self.pool), atoms)

        map_threads(whiten, range(len(frames)))
        statistics = cumulants(
            frames, atoms, order=_ORDER, keep_covariance=False, screened=False
        ).statistics
        adds_light = self._standardise(statistics, len(atoms), live)
        pursuit = Pursuit(statistics, PatchOperator(atoms, frames.shape[1:]), _ORDER)
        gains = adds_light * self._weights[:, None] * pursuit.order_gains()
        total = gains.sum(axis=0)
        strongest = ndimage.maximum_filter(total.reshape(live.shape), atoms.shape[1:]).ravel()
        least = np.maximum(_MIN_SHARE_OF_NEIGHBOUR * strongest, 1)
        limit = 2 * int(scale.size / self._residual.diameter**2) + 1
        picks, _ = pursuit.take(limit, np.outer(self._weights, (total > least) / least), 1)
        picks = picks[np.argsort(-total[picks], kind="stable")]
        centres = (np.column_stack(np.unravel_index(picks, live.shape)) + 0.5) * self.pool - 0.5
        return centres, np.sqrt(total[picks]), np.sqrt(gains[1:]).reshape(-1, *live.shape)

    def _standardise(self, statistics: np.ndarray, n_atoms: int, live: np.ndarray) -> np.ndarray:
        """Take out the background's covariance, and make its variance the unit.

        It is read from the quiet positions, since noise is seldom independent between pixels.
        Return the positions that vary more than it does, and upwards, as cells do.
        """
        number = entries(n_atoms, _ORDER)
        variance = statistics[number[0, 0]].copy()
        # At an edge the atoms are cut and the background fits more freely, so there is less noise.
        margin = round(_EDGE * self._residual.diameter / self.pool)
        inner = ndimage.minimum_filter(live, 2 * margin + 1, mode="constant").ravel()
        live = live.ravel()
        inner = inner if inner.sum() > _MIN_SAMPLE * live.sum() else live
        if not variance[inner].any():
            return np.zeros_like(live)
        untouched = np.ones(self._tried.shape, np.float32)
        for source in self.sources:  # a fit takes out some noise too
            untouched[source.footprint.window] *= source.footprint.weights == 0
        free = inner & (shrink(untouched, self.pool).ravel() == 1)
        if free.sum() > _MIN_SAMPLE * inner.sum():
            scatter = np.sqrt(2 / len(self._residual.bins))
            typical = np.percentile(variance[free], 25) / (1 + _LOWER_QUARTILE * scatter)
            self._unit = max(typical, _NOISE_LEFT / self.pool**2)
        quiet = inner & (variance <= np.median(variance[inner]))
        for indices, entry in number.items():
            if len(indices) == 2:
                statistics[entry] -= statistics[entry, quiet].mean() if any(indices) else self._unit
            statistics[entry] /= self._unit ** (len(indices) / 2)
        return live & (variance > self._unit) & (statistics[number[0, 0, 0]] > 0)

"""A set of sources that grows, shrinks and shifts by the score of each given the others."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chomp.compiled import map_threads, thread_count
from chomp.localisation import tuning
from chomp.localisation.covariance import LAG_STEP, LocalMoments, lag_shape, window_shape
from chomp.localisation.patches import PatchOperator, box_offsets, centred_offsets
from chomp.localisation.refit import _score_kernels, _search_kernels
from chomp.localisation.refit._tables import Data, Geometry, Scratch, State
from chomp.localisation.refit.noise_correlation import INDEPENDENT
from chomp.localisation.sums import PRODUCTS_WORTH_A_THREAD, round_up

# Each score has its own window, so there is no common objective to rule out a cycle.
_MAX_ROUNDS = 80
_MAX_MOVE_ROUNDS = 4
_ROUNDS_PER_GHOST_CHECK = 12
_FEWEST_SAMPLES_FOR_GHOSTS = 50
_GHOST_FACTOR = 3.0  # by which a ghost passes the threshold, and by which its discount fails it
_MISFIT_FROM = 6.0  # a score that is under any threshold needs no discount
_MOST_PRODUCTS_PER_PIXEL = 2e5  # of scoring every position on watch
_RESIDUAL_PRODUCTS_PER_SOURCE = 3e6


class Residuals(NamedTuple):
    """By pixel, what the chosen sources leave; see `_score_kernels.residuals`.

    ``variance`` is in the frames' units. Under large patches only some pixels are measured, and
    it is interpolated between them.
    """

    share: np.ndarray
    variance: np.ndarray
    mean: np.ndarray
    flat: np.ndarray
    is_measured: np.ndarray


def is_costly(operator: PatchOperator) -> bool:
    """Say whether a score for every position on the lattice would take too long."""
    products = operator.n_atoms * len(operator.taps) ** 2
    return products > _MOST_PRODUCTS_PER_PIXEL * math.prod(_strides(operator)) ** 0.5


def _strides(operator: PatchOperator) -> list[int]:
    """Return the steps between watched positions: broad atoms need not be tried at every pixel."""
    if not operator.is_smooth:
        return [1] * len(operator.field_shape)
    # A Gaussian's overlap falls with the square of the step, and a source is half a step off.
    falls = np.log(np.clip(operator.step_overlaps, 1e-9, 1 - 1e-9))
    steps = np.minimum(2 * np.sqrt(math.log(tuning.LATTICE_OVERLAP) / falls), operator.patch_shape)
    return np.maximum(steps.astype(int), 1).tolist()


class Search:
    """The chosen sources, and the up-to-date score of every position on watch.

    Those are the ``candidates``, or by default a lattice. Sources of smooth atoms may move off
    the lattice, and off the candidates if ``may_move``.
    """

    def __init__(
        self,
        moments: LocalMoments,
        operator: PatchOperator,
        candidates: np.ndarray | None = None,
        may_move: bool = False,
    ) -> None:
        climbs = operator.is_smooth and (may_move or candidates is None)
        self._geometry, self._pixel_slots, self._slots, n_slots = _layout(
            operator.field_shape, operator.patch_shape, climbs
        )
        if candidates is None:
            grid = np.arange(operator.n_positions).reshape(operator.position_shape)
            candidates = grid[*(slice(None, None, step) for step in _strides(operator))].ravel()
        self._moments = moments
        self._data = Data(
            operator.atoms,
            moments.n_samples,
            moments.n_mean_samples,
            _MISFIT_FROM if operator.is_smooth else math.inf,
            INDEPENDENT,
            np.zeros(n_slots),
            np.zeros(n_slots),
            np.full(n_slots, -1),
            moments.covariance,
        )
        self._data.row[self._pixel_slots] = np.arange(len(self._pixel_slots))
        self._state = State(np.zeros(n_slots), *np.zeros((5, n_slots), bool))
        self._state.watched[self._slots[candidates]] = True
        self._state.allowed[self._slots if climbs else self._slots[candidates]] = True
        self._scratch = self._new_scratch()

    def assume(
        self, background: float, texture: float, noise_variance: np.ndarray, correlation: np.ndarray
    ) -> None:
        """Take the estimates of a `Calibration`; the scores are stale until `rescore`."""
        mean_frames = self._moments.n_mean_samples / texture
        self._data = self._data._replace(mean_frames=mean_frames, correlation=correlation)
        self._data.mean[self._pixel_slots] = self._moments.mean - background
        self._data.weight[self._pixel_slots] = noise_variance**-0.5

    def rescore(self, least: float = 0.0) -> None:
        """Score afresh the sources, and the positions on watch that had at least this score."""
        self._state.stale[:] = ~(self._state.score < least) | self._state.chosen
        self._refresh()

    def energies(self, positions: np.ndarray, alternatives: np.ndarray) -> np.ndarray:
        """Return the energy that each source would explain at each of its row of alternatives."""
        # The discounts for misfit differ between alternatives, and would bias a position.
        energies, data = np.empty(alternatives.shape), self._data._replace(misfit_from=math.inf)
        for slot, others, row in zip(self._slots[positions], alternatives, energies, strict=True):
            was_chosen, self._state.chosen[slot] = self._state.chosen[slot], False
            row[:] = self._assess(self._slots[others], data)[:, 1]
            self._state.chosen[slot] = was_chosen
        return energies

    def choose(self, positions: np.ndarray) -> None:
        """Take these as the sources; the scores are stale until `rescore`."""
        self._state.chosen[:] = False
        self._state.chosen[self._slots[positions]] = True

    def chosen(self) -> np.ndarray:
        """Return the sources' positions, in the field's order."""
        return np.flatnonzero(self._state.chosen[self._slots])

    def scores(self) -> np.ndarray:
        """Return every position's score, given the sources other than itself."""
        return self._state.score[self._slots]

    def residuals(self) -> Residuals:
        geometry, data = self._geometry, self._data
        weight = data.weight[self._pixel_slots]
        out = np.array([weight > 0, self._moments.variance, data.mean[self._pixel_slots], weight])
        out[2] *= weight
        sources = np.flatnonzero(self._state.chosen)
        covered = np.unique(data.row[sources[:, None] + geometry.patch])
        covered = covered[weight[covered] > 0]
        cost = len(geometry.patch) * len(data.atoms) * len(geometry.window) ** 2
        measured = covered[:: math.ceil(cost / _RESIDUAL_PRODUCTS_PER_SOURCE)]
        is_measured = np.ones(len(weight), bool)
        if measured.size:
            left = np.zeros((4, len(measured)))
            _score_kernels.residuals(*self._tables, self._pixel_slots[measured], left)
            left[1] /= weight[measured] ** 2
            out[:, covered], is_measured[covered] = 0, False
            if cost <= _MOST_PRODUCTS_PER_PIXEL * len(geometry.patch):
                out[:2, covered] = [np.interp(covered, measured, row) for row in left[:2]]
            out[:, measured], is_measured[measured] = left, True
        return Residuals(out[0], out[1], out[2], out[3], is_measured)

    def settle(self, threshold: float) -> None:
        """Add, move, drop and merge until the sources are those that reach ``threshold``."""
        visited: set[bytes] = set()
        while len(visited) < _MAX_ROUNDS and (state := self.chosen().tobytes()) not in visited:
            visited.add(state)
            changes = self._toggle(True, threshold) + self._move() + self._toggle(False, threshold)
            is_settled = not changes and not self._merge(threshold)
            is_due = is_settled or len(visited) % _ROUNDS_PER_GHOST_CHECK == 0
            if is_due and self._has_ghosts(threshold):
                self._data = self._data._replace(misfit_from=_MISFIT_FROM)
                self.rescore()
                visited.clear()
            elif is_settled:
                return
        while self._toggle(False, threshold):
            pass

    def resize(self, n_sources: int) -> None:
        """Add the strongest positions or drop the weakest sources, until there are so many."""
        if n_sources > np.count_nonzero(self._state.watched):
            self._state.watched[:] = self._state.allowed[:] = False
            self._state.watched[self._slots] = self._state.allowed[self._slots] = True
            self.rescore()
        while missing := n_sources - int(self._state.chosen.sum()):
            adding = missing > 0
            scores = np.sort(self._state.score[self._pool(adding)])
            self._toggle(adding, scores[-missing if adding else -missing - 1], abs(missing))
        for _ in range(_MAX_MOVE_ROUNDS):
            if not self._move():
                return

    def _has_ghosts(self, threshold: float) -> bool:
        """Say whether, with no misfit allowed for, many sources only echo their neighbours."""
        if self._data.misfit_from < math.inf or self._data.n_frames < _FEWEST_SAMPLES_FOR_GHOSTS:
            return False
        sources, by_variance = self._pool(False), self._data._replace(mean_frames=0.0)
        discounted = self._assess(sources, by_variance._replace(misfit_from=0.0))[:, 0]
        plain = self._assess(sources[discounted < threshold / _GHOST_FACTOR], by_variance)[:, 0]
        n_ghosts = int(np.count_nonzero(plain > _GHOST_FACTOR * threshold))
        return n_ghosts > max(1, tuning.GHOST_SHARE * len(sources))

    def _assess(self, slots: np.ndarray, data: Data) -> np.ndarray:
        """Return each slot's score and energy, on threads if they repay it."""
        out = np.empty((len(slots), 2))
        if len(slots) * len(self._geometry.window) ** 2 < PRODUCTS_WORTH_A_THREAD:
            _score_kernels.assess_each(self._geometry, data, self._state, self._scratch, slots, out)
            return out
        parts = (np.array_split(each, thread_count()) for each in (slots, out))
        map_threads(
            lambda part: _score_kernels.assess_each(
                self._geometry, data, self._state, self._new_scratch(), *part
            ),
            zip(*parts, strict=True),
        )
        return out

    def _pool(self, adding: bool) -> np.ndarray:
        """Return the slots that could be added, or those that could be dropped."""
        state = self._state
        return np.flatnonzero(state.watched & ~state.chosen if adding else state.chosen)

    def _toggle(self, adding: bool, cutoff: float, limit: int | None = None) -> int:
        sign, pool = 1 if adding else -1, self._pool(adding)
        merit = sign * self._state.score[pool]
        due = merit >= sign * cutoff
        slots = pool[due][np.argsort(-merit[due], kind="stable")]
        if not slots.size:
            return 0
        limit = limit or len(slots)
        n_toggled = _search_kernels.toggle_extremes(
            self._geometry.reach, self._state, slots, adding, limit
        )
        self._refresh()
        return n_toggled

    def _move(self) -> int:
        slots = np.flatnonzero(self._state.chosen & self._state.unsettled)
        return self._replace(slots.repeat(2).reshape(-1, 2), 0.0)

    def _merge(self, cutoff: float) -> int:
        slots, rivals = self._pool(False), self._geometry.rivals
        source, step = np.nonzero(self._state.chosen[slots[:, None] + rivals[: len(rivals) // 2]])
        return self._replace(np.column_stack([slots[source], slots[source] + rivals[step]]), cutoff)

    def _replace(self, pairs: np.ndarray, cutoff: float) -> int:
        if n_changed := len(pairs) and _search_kernels.replace(*self._tables, pairs, cutoff):
            self._refresh()
        return n_changed

    def _refresh(self) -> None:
        state = self._state
        slots = np.flatnonzero(state.stale & (state.watched | state.chosen))
        state.score[slots] = self._assess(slots, self._data)[:, 0]
        state.stale[:] = False

    @property
    def _tables(self) -> tuple[Geometry, Data, State, Scratch]:
        return self._geometry, self._data, self._state, self._scratch

    def _new_scratch(self) -> Scratch:
        size = len(self._geometry.window)
        return Scratch(
            np.zeros(size),
            np.zeros((size + 2, round_up(size, LAG_STEP))),
            np.zeros((size + 2, self._geometry.lag_of[-1] + 1 + LAG_STEP)),
            np.zeros((size + 2, size + 2)),
            np.zeros(size + 2),
        )


@lru_cache(maxsize=4)
def _layout(
    field_shape: tuple[int, ...], patch_shape: tuple[int, ...], climbs: bool
) -> tuple[Geometry, np.ndarray, np.ndarray, int]:
    """Return the steps, the pixels' and positions' slots, and the size of the padded grid."""
    field, patch = np.array(field_shape), np.array(patch_shape)
    window = window_shape(patch_shape)
    reach = window + patch - 1
    grid = tuple((field + reach - 1).tolist())

    def steps(box: np.ndarray | tuple[int, ...]) -> np.ndarray:
        return centred_offsets(tuple(map(int, box)), grid)

    farthest = steps(reach)[-1] + steps(patch)[-1]
    window_index = np.full(2 * farthest + 1, -1)
    window_index[farthest + steps(window)] = np.arange(math.prod(window))
    geometry = Geometry(
        window=steps(window),
        lag_of=box_offsets(window, lag_shape(patch_shape)).copy(),
        patch=steps(patch),
        reach=steps(reach),
        rivals=steps(2 * patch - 1),
        moves=steps(np.minimum(2 * patch - 1, 3) if climbs else 2 * patch - 1),
        window_index=window_index,
    )
    pixel_slots = box_offsets(field_shape, grid) + steps(reach)[-1]
    slots = box_offsets(tuple((field - patch + 1).tolist()), grid) + farthest
    return geometry, pixel_slots, slots, math.prod(grid)

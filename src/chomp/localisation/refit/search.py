"""A set of sources that grows, shrinks and shifts by the score of each given the others."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chomp.compiled import map_threads, thread_count
from chomp.localisation.covariance import LAG_STEP, LocalMoments, lag_shape, window_shape
from chomp.localisation.patches import PatchOperator, box_offsets, centred_offsets
from chomp.localisation.refit import _kernels as kernels
from chomp.localisation.refit.noise_correlation import INDEPENDENT
from chomp.localisation.sums import PRODUCTS_WORTH_A_THREAD, round_up

# Each score has its own window, so there is no common objective to rule out a cycle.
_MAX_ROUNDS = 40
_MAX_MOVE_ROUNDS = 4


class Residuals(NamedTuple):
    """By pixel, what the chosen sources leave; see `_kernels.residuals`."""

    share: np.ndarray
    variance: np.ndarray
    mean: np.ndarray
    flat: np.ndarray


class Search:
    """The chosen sources, and the up-to-date score of every allowed position."""

    def __init__(
        self, moments: LocalMoments, operator: PatchOperator, allowed: np.ndarray | None = None
    ) -> None:
        self._geometry, self._pixel_slots, self._slots, n_slots = _layout(
            operator.field_shape, operator.patch_shape
        )
        self._moments = moments
        self._data = kernels.Data(
            operator.atoms,
            moments.n_frames,
            float(moments.n_frames),
            INDEPENDENT,
            np.zeros(n_slots),
            np.zeros(n_slots),
            np.full(n_slots, -1),
            moments.covariance,
        )
        self._data.row[self._pixel_slots] = np.arange(len(self._pixel_slots))
        self._state = kernels.State(np.zeros(n_slots), *np.zeros((3, n_slots), bool))
        self._allowed = self._slots if allowed is None else self._slots[allowed]
        self._state.allowed[self._allowed] = True
        self._scratch = self._new_scratch()

    def assume(
        self, background: float, texture: float, noise_variance: np.ndarray, correlation: np.ndarray
    ) -> None:
        """Take the estimates of a `Calibration`; the scores are stale until `rescore`."""
        mean_frames = self._moments.n_frames / texture
        self._data = self._data._replace(mean_frames=mean_frames, correlation=correlation)
        self._data.mean[self._pixel_slots] = self._moments.mean - background
        self._data.weight[self._pixel_slots] = noise_variance**-0.5

    def rescore(self) -> None:
        """Score every allowed position afresh."""
        cost = len(self._allowed) * len(self._geometry.window) ** 2
        n_parts = thread_count() if cost > PRODUCTS_WORTH_A_THREAD else 1
        map_threads(
            lambda slots: kernels.rescore(*self._tables[:3], self._new_scratch(), slots),
            np.array_split(self._allowed, n_parts),
        )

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
        out = np.zeros((4, len(self._pixel_slots)))
        kernels.residuals(*self._tables, self._pixel_slots, out)
        return Residuals(*out)

    def settle(self, threshold: float) -> None:
        """Add, move, drop and merge until the sources are those that reach ``threshold``."""
        visited: set[bytes] = set()
        while len(visited) < _MAX_ROUNDS and (state := self.chosen().tobytes()) not in visited:
            visited.add(state)
            changes = self._toggle(True, threshold) + self._move() + self._toggle(False, threshold)
            if not changes and not self._merge(threshold):
                return
        while self._toggle(False, threshold):
            pass

    def resize(self, n_sources: int) -> None:
        """Add the strongest positions or drop the weakest sources, until there are so many."""
        while missing := n_sources - int(self._state.chosen.sum()):
            adding = missing > 0
            pool = self._allowed[self._state.chosen[self._allowed] != adding]
            scores = np.sort(self._state.score[pool])
            self._toggle(adding, scores[-missing if adding else -missing - 1], abs(missing))
        for _ in range(_MAX_MOVE_ROUNDS):
            if not self._move():
                return

    def _toggle(self, adding: bool, cutoff: float, limit: int | None = None) -> int:
        merit = self._state.score[self._allowed] * (1 if adding else -1)
        due = (self._state.chosen[self._allowed] != adding) & (
            merit >= (cutoff if adding else -cutoff)
        )
        slots = self._allowed[due][np.argsort(-merit[due], kind="stable")]
        if not slots.size:
            return 0
        return kernels.toggle_extremes(*self._tables, slots, adding, cutoff, limit or len(slots))

    def _move(self) -> int:
        slots = np.flatnonzero(self._state.chosen & self._state.unsettled)
        return kernels.move(*self._tables, slots) if slots.size else 0

    def _merge(self, cutoff: float) -> int:
        return kernels.merge(*self._tables, np.flatnonzero(self._state.chosen), cutoff)

    @property
    def _tables(self) -> tuple[kernels.Geometry, kernels.Data, kernels.State, kernels.Scratch]:
        return self._geometry, self._data, self._state, self._scratch

    def _new_scratch(self) -> kernels.Scratch:
        size, n_atoms = len(self._geometry.window), len(self._data.atoms)
        return kernels.Scratch(
            np.zeros(size),
            np.zeros((size + 2, round_up(size, LAG_STEP))),
            np.zeros((n_atoms, self._geometry.lag_of[-1] + 1 + LAG_STEP)),
            np.zeros((n_atoms, n_atoms)),
        )


@lru_cache(maxsize=4)
def _layout(
    field_shape: tuple[int, ...], patch_shape: tuple[int, ...]
) -> tuple[kernels.Geometry, np.ndarray, np.ndarray, int]:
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
    geometry = kernels.Geometry(
        window=steps(window),
        lag_of=box_offsets(window, lag_shape(patch_shape)).copy(),
        patch=steps(patch),
        reach=steps(reach),
        rivals=steps(2 * patch - 1),
        window_index=window_index,
    )
    pixel_slots = box_offsets(field_shape, grid) + steps(reach)[-1]
    slots = box_offsets(tuple((field - patch + 1).tolist()), grid) + farthest
    return geometry, pixel_slots, slots, math.prod(grid)

"""Kernels that add, drop, move and merge sources by their scores."""

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.localisation.refit._score_kernels import assess
from chomp.localisation.refit._tables import Data, Geometry, Scratch, State

_TIE = 1e-9


@subroutine
def _score(geometry: Geometry, data: Data, state: State, scratch: Scratch, slot: int) -> float:
    return assess(geometry, data, state, scratch, slot)[0]


@subroutine
def _announce(geometry: Geometry, data: Data, state: State, scratch: Scratch, slot: int) -> None:
    """Bring the neighbours of a source that came or went up to date."""
    for step in geometry.reach:
        state.unsettled[slot + step] = step != 0
        if state.watched[slot + step] or state.chosen[slot + step]:
            state.score[slot + step] = _score(geometry, data, state, scratch, slot + step)


@lean_kernel
def toggle_extremes(
    geometry: Geometry,
    data: Data,
    state: State,
    scratch: Scratch,
    slots: np.ndarray,
    adding: bool,
    cutoff: float,
    limit: int,
) -> int:
    """Add the slots that are strongest in their reach, or drop the weakest; return how many."""
    sign, n_toggled = 1 if adding else -1, 0
    for slot in slots:
        merit = sign * state.score[slot]
        extreme = n_toggled < limit and merit >= sign * cutoff
        for d in range(len(geometry.reach)):
            other = slot + geometry.reach[d]
            if state.watched[other] and not state.chosen[other] if adding else state.chosen[other]:
                extreme &= sign * state.score[other] <= merit
        if extreme:
            n_toggled += 1
            state.chosen[slot] = adding
            _announce(geometry, data, state, scratch, slot)
    return n_toggled


@subroutine
def _best_rival(geometry: Geometry, data: Data, state: State, scratch: Scratch, slot: int) -> int:
    """Return the free slot that scores most, a move from ``slot`` or, by small moves, uphill."""
    best, to_beat = slot, _score(geometry, data, state, scratch, slot) * (1 + _TIE)
    while True:
        start = best
        for step in geometry.moves:
            rival = start + step
            if step != 0 and state.allowed[rival] and not state.chosen[rival]:
                score = _score(geometry, data, state, scratch, rival)
                if score > to_beat:
                    best, to_beat = rival, score * (1 + _TIE)
        if best == start or len(geometry.moves) == len(geometry.rivals):
            return best


@lean_kernel
def move(geometry: Geometry, data: Data, state: State, scratch: Scratch, slots: np.ndarray) -> int:
    """Move each source to the best position that overlaps it; return how many moved."""
    n_moved = 0
    for slot in slots:
        state.chosen[slot] = False
        best = _best_rival(geometry, data, state, scratch, slot)
        state.chosen[best] = True
        state.unsettled[best] = False
        if best != slot:
            n_moved += 1
            _announce(geometry, data, state, scratch, slot)
            _announce(geometry, data, state, scratch, best)
    return n_moved


@lean_kernel
def merge(
    geometry: Geometry, data: Data, state: State, scratch: Scratch, slots: np.ndarray, cutoff: float
) -> int:
    """Replace two overlapping sources by one that leaves both under ``cutoff``; count the pairs.

    With smooth atoms, two positions on either side of a source can stand in for it together.
    """
    n_merged = 0
    for slot in slots:
        for d in range(len(geometry.rivals) // 2):
            other = slot + geometry.rivals[d]
            if not (state.chosen[slot] and state.chosen[other]):
                continue
            state.chosen[slot] = state.chosen[other] = False
            best = _best_rival(geometry, data, state, scratch, slot)
            if best != slot and best != other:
                state.chosen[best] = True
                first = _score(geometry, data, state, scratch, slot)
                if max(first, _score(geometry, data, state, scratch, other)) < cutoff:
                    n_merged += 1
                    for changed in (slot, other, best):
                        _announce(geometry, data, state, scratch, changed)
                    continue
                state.chosen[best] = False
            state.chosen[slot] = state.chosen[other] = True
    return n_merged

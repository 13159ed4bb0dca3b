"""Kernels that add, drop, move and merge sources. They leave the scores around them stale."""

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.localisation.refit._score_kernels import assess
from chomp.localisation.refit._tables import Data, Geometry, Scratch, State

_TIE = 1e-9


@subroutine
def _announce(reach: np.ndarray, state: State, slot: int) -> None:
    """Tell the neighbours of a source that it came or went."""
    for d in range(len(reach)):
        state.unsettled[slot + reach[d]] = reach[d] != 0
        state.stale[slot + reach[d]] = True


@lean_kernel
def toggle_extremes(
    reach: np.ndarray, state: State, slots: np.ndarray, adding: bool, limit: int
) -> int:
    """Add the slots that are strongest in their reach, or drop the weakest; return how many."""
    sign, n_toggled = 1 if adding else -1, 0
    for slot in slots:
        extreme = n_toggled < limit and not state.stale[slot]
        for d in range(len(reach) if extreme else 0):
            other = slot + reach[d]
            if state.watched[other] and not state.chosen[other] if adding else state.chosen[other]:
                extreme &= sign * state.score[other] <= sign * state.score[slot]
        if extreme:
            n_toggled += 1
            state.chosen[slot] = adding
            _announce(reach, state, slot)
    return n_toggled


@lean_kernel
def replace(
    geometry: Geometry, data: Data, state: State, scratch: Scratch, pairs: np.ndarray, cutoff: float
) -> int:
    """Put one source in the place of each pair, where that is better; return how many changed.

    A source that is paired with itself moves to the best position near it. Two that overlap are
    merged if one between them leaves both under ``cutoff``: with smooth atoms, two positions on
    either side of a source can stand in for it together.
    """
    n_changed = 0
    for i in range(len(pairs)):
        slot, other = pairs[i, 0], pairs[i, 1]
        if not (state.chosen[slot] and state.chosen[other]):
            continue
        state.chosen[slot] = state.chosen[other] = False
        best, start, to_beat = slot, -1, assess(geometry, data, state, scratch, slot)[0]
        # Small moves go on uphill; one that reaches every rival is made once.
        while start < 0 or (best != start and len(geometry.moves) < len(geometry.rivals)):
            start = best
            for d in range(len(geometry.moves)):
                rival = start + geometry.moves[d]
                if rival != start and state.allowed[rival] and not state.chosen[rival]:
                    score = assess(geometry, data, state, scratch, rival)[0]
                    if score > to_beat * (1 + _TIE):
                        best, to_beat = rival, score
        state.chosen[best] = True
        is_better = best != slot and best != other
        for end in range(0 if slot == other else 2):
            is_better = (
                is_better and assess(geometry, data, state, scratch, pairs[i, end])[0] < cutoff
            )
        if is_better:
            n_changed += 1
            for changed in (slot, other, best):
                _announce(geometry.reach, state, changed)
        else:
            state.chosen[best] = False
            state.chosen[slot] = state.chosen[other] = True
            state.unsettled[slot] &= slot != other
    return n_changed

"""Kernels of the greedy pursuit. Gains sit in a tournament tree, so a pick scans nothing."""

from typing import NamedTuple

import numpy as np

from chomp.compiled import kernel, lean_kernel, subroutine
from chomp.localisation.symmetric import Packing


class Field(NamedTuple):
    """The pursuit's state and tables.

    Attributes
    ----------
    statistics : (n_entries, n_positions)
        The residual ``Z``.
    overlaps : (n_orders, n_atoms, n_atoms, n_steps)
        ``G_d``, for each step d to a position that overlaps.
    templates : (n_entries,)
        For one-sided gains; empty otherwise.
    slots, steps, position_at
        In a grid padded with −1, ``position_at[slots[l] + steps[d]]`` is the position l + d.
    listed : (n_positions,)
        Which positions have won.
    """

    statistics: np.ndarray
    overlaps: np.ndarray
    templates: np.ndarray
    slots: np.ndarray
    steps: np.ndarray
    position_at: np.ndarray
    listed: np.ndarray


@lean_kernel
def order_gains(
    statistics: np.ndarray, packing: Packing, templates: np.ndarray, gains: np.ndarray
) -> None:
    """Set ``gains[r, l]`` to ``‖Z_l^r‖²``, or to the square of its positive match to a template."""
    n = statistics.shape[1]
    for r in range(len(packing.ranks)):
        for i in range(n):
            gains[r, i] = 0
        for e in range(packing.starts[r], packing.starts[r + 1]):
            count = packing.multiplicity[e]
            for i in range(n):
                against = templates[e] if len(templates) else statistics[e, i]
                gains[r, i] += count * against * statistics[e, i]
        if len(templates):
            for i in range(n):
                gains[r, i] *= gains[r, i] if gains[r, i] > 0 else 0.0


@subroutine
def _explained(
    field: Field, packing: Packing, pick: int, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out[:, d]`` to ``G_d^{⊗r} Z_pick^r``, contracting one index at a time."""
    _, n_atoms, _, n_steps = field.overlaps.shape
    for r in range(len(packing.ranks)):
        rest = 1
        for _ in range(1, packing.ranks[r]):
            rest *= n_atoms
        for full in range(rest * n_atoms):
            value = field.statistics[packing.unpack[r, full], pick]
            for d in range(n_steps):
                scratch[0, full, d] = value
        for index in range(packing.ranks[r]):
            old, new = index % 2, 1 - index % 2
            for others in range(rest):
                for j in range(n_atoms):
                    target = others * n_atoms + j
                    for d in range(n_steps):
                        scratch[new, target, d] = 0
                    for k in range(n_atoms):
                        source = k * rest + others
                        for d in range(n_steps):
                            scratch[new, target, d] += (
                                field.overlaps[r, j, k, d] * scratch[old, source, d]
                            )
        for e in range(packing.starts[r], packing.starts[r + 1]):
            for d in range(n_steps):
                out[e, d] = scratch[packing.ranks[r] % 2, packing.pack[e], d]


@subroutine
def _replay(winners: np.ndarray, gains: np.ndarray, node: int) -> None:
    """Settle one match of the tournament; a tie goes to the earlier position."""
    left, right = winners[2 * node], winners[2 * node + 1]
    ahead = gains[left] > gains[right] or (gains[left] == gains[right] and left < right)
    winners[node] = left if ahead else right


@kernel
def pursue(
    field: Field,
    packing: Packing,
    weights: np.ndarray,
    gains: np.ndarray,
    min_gain: float,
    max_rounds: int,
    list_repeats: bool,
    picks: np.ndarray,
    pick_gains: np.ndarray,
) -> int:
    """Pick and subtract (Eq. 13) until ``picks`` is full or no gain exceeds ``min_gain``."""
    n_entries, n_positions = field.statistics.shape
    n_orders, n_steps = len(packing.ranks), len(field.steps)
    scratch = np.empty((2, packing.unpack.shape[1], n_steps))
    nearby, nearby_gains = np.empty((n_entries, n_steps)), np.empty((n_orders, n_steps))
    winners = np.empty(2 * n_positions, np.int64)
    for position in range(n_positions):
        winners[n_positions + position] = position
    for node in range(n_positions - 1, 0, -1):
        _replay(winners, gains, node)

    n_picks = 0
    for _ in range(max_rounds):
        pick = winners[1]
        if n_picks == len(picks) or gains[pick] <= min_gain:
            break
        if list_repeats or not field.listed[pick]:
            field.listed[pick] = True
            picks[n_picks], pick_gains[n_picks] = pick, gains[pick]
            n_picks += 1
        _explained(field, packing, pick, scratch, nearby)
        for d in range(n_steps):
            position = field.position_at[field.slots[pick] + field.steps[d]]
            if position >= 0:
                for e in range(n_entries):
                    field.statistics[e, position] -= nearby[e, d]
                    nearby[e, d] = field.statistics[e, position]
        order_gains(nearby, packing, field.templates, nearby_gains)
        for d in range(n_steps):
            position = field.position_at[field.slots[pick] + field.steps[d]]
            if position >= 0:
                gains[position] = 0
                for r in range(n_orders):
                    gains[position] += weights[r, position] * nearby_gains[r, d]
                node = (n_positions + position) // 2
                while node > 0:
                    _replay(winners, gains, node)
                    node //= 2
    return n_picks

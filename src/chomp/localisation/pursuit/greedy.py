"""Greedy pursuit over tables of statistics, with local updates."""

import numpy as np

from chomp.localisation.patches import PatchOperator, neighbour_tables
from chomp.localisation.pursuit import _kernels as kernels
from chomp.localisation.symmetric import Packing, cumulant_packing

_ROUNDS_PER_PICK = 200  # on noise-free frames, a few positions could trade wins for ever


class Pursuit:
    """Picks the position of greatest gain, subtracts what it explains, and goes on.

    Parameters
    ----------
    statistics : (n_entries, n_positions)
        As in `Cumulants`. They are copied, and orders above ``order`` are ignored.
    templates : (n_entries,), optional
        Scores each order one-sidedly, by ``max(⟨template, Z⟩, 0)²`` in place of ``‖Z‖²``.
    packing, overlaps : optional
        Other tensor ranks and ``(order, n_atoms, n_atoms, n_steps)`` overlaps to update with.
    list_repeats
        Whether a position that wins again is listed again.
    """

    def __init__(
        self,
        statistics: np.ndarray,
        operator: PatchOperator,
        order: int,
        *,
        templates: np.ndarray | None = None,
        packing: Packing | None = None,
        overlaps: np.ndarray | None = None,
        list_repeats: bool = False,
    ) -> None:
        self._packing = packing or cumulant_packing(operator.n_atoms, order)
        self._list_repeats = list_repeats
        slots, steps, position_at = neighbour_tables(
            operator.position_shape, operator.overlap_shape
        )
        self._field = kernels.Field(
            np.array(statistics[: self._packing.starts[-1]], float, order="C"),
            np.array([operator.overlaps] * order if overlaps is None else overlaps, order="C"),
            np.array([] if templates is None else templates, float),
            slots,
            steps,
            position_at,
            np.zeros(operator.n_positions, bool),
        )

    def order_gains(self) -> np.ndarray:
        """Return each order's unweighted gain as it now stands, ``(order, n_positions)``."""
        gains = np.empty((len(self._packing.ranks), len(self._field.listed)))
        kernels.order_gains(self._field.statistics, self._packing, self._field.templates, gains)
        return gains

    def take(
        self, n_picks: int, weights: np.ndarray, min_gain: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return up to ``n_picks`` more positions and their gains, all above ``min_gain``.

        ``weights`` multiplies each order's gain: ``(order,)`` or ``(order, n_positions)``.
        """
        gains = self.order_gains()
        each = np.empty_like(gains)
        each[:] = np.reshape(weights, (len(gains), -1))
        picks, pick_gains = np.empty(n_picks, np.int64), np.empty(n_picks)
        n_found = kernels.pursue(
            self._field,
            self._packing,
            each,
            np.einsum("rl,rl->l", each, gains),
            float(min_gain),
            _ROUNDS_PER_PICK * n_picks,
            self._list_repeats,
            picks,
            pick_gains,
        )
        return picks[:n_found], pick_gains[:n_found]

"""Symmetric tensors of orders 1 to R, packed side by side as their distinct entries."""

from functools import cache
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np


class Packing(NamedTuple):
    """Where each entry of each order's tensor is kept.

    Attributes
    ----------
    ranks : (n_orders,)
        The number of indices of each order's tensor.
    starts : (n_orders + 1,)
        The first packed entry of each order.
    unpack : (n_orders, n_atoms ** max(ranks))
        The packed entry that holds each entry of the flattened full tensor.
    pack : (n_entries,)
        One entry of the flattened full tensor that equals each packed entry.
    multiplicity : (n_entries,)
        How many entries of the full tensor each packed entry stands for.
    """

    ranks: np.ndarray
    starts: np.ndarray
    unpack: np.ndarray
    pack: np.ndarray
    multiplicity: np.ndarray


@cache
def entries(n_atoms: int, order: int) -> dict[tuple[int, ...], int]:
    """Number the sorted index tuples of lengths 1 to ``order``, shortest first."""
    tuples = (
        indices
        for rank in range(1, order + 1)
        for indices in combinations_with_replacement(range(n_atoms), rank)
    )
    return {indices: number for number, indices in enumerate(tuples)}


@cache
def packing(n_atoms: int, ranks: tuple[int, ...]) -> Packing:
    """Lay out one symmetric tensor of each rank in ``ranks``."""
    unpack = np.zeros((len(ranks), n_atoms ** max(ranks)), np.int64)
    starts, pack, multiplicity = [0], [], []
    for block, rank in enumerate(ranks):
        indices = np.sort(list(product(range(n_atoms), repeat=rank)), axis=1)
        _, first, entry, count = np.unique(
            indices, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        unpack[block, : len(indices)] = starts[-1] + entry.ravel()
        starts.append(starts[-1] + len(first))
        pack.append(first)
        multiplicity.append(count.astype(float))
    return Packing(
        np.array(ranks),
        np.array(starts),
        unpack,
        np.concatenate(pack),
        np.concatenate(multiplicity),
    )


def cumulant_packing(n_atoms: int, order: int) -> Packing:
    """Lay out the tensors of orders 1 to ``order``, numbered as in `entries`."""
    return packing(n_atoms, tuple(range(1, order + 1)))

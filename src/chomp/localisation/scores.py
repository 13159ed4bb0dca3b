"""Score a ranked list of locations against the truth. Only an exact position is a hit."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from chomp.localisation.patches import as_locations


def hits(true_locations: ArrayLike, found_locations: ArrayLike) -> np.ndarray:
    """Return whether each found location is a true one that no earlier pick has claimed."""
    true = np.asarray(true_locations)
    n_dims = true.shape[1] if true.ndim == 2 else 1
    unclaimed = set(map(tuple, as_locations(true, n_dims).tolist()))
    found = list(map(tuple, as_locations(found_locations, n_dims).tolist()))
    hit = np.zeros(len(found), bool)
    for rank, location in enumerate(found):
        hit[rank] = location in unclaimed
        unclaimed.discard(location)
    return hit


def aurc(
    true_locations: ArrayLike, found_locations: ArrayLike, field_shape: Sequence[int]
) -> float:
    """Return the area under the recall curve, corrected for chance (the paper's section 4).

    With S true sources and ``c_s`` hits among the first s picks, it is the mean over s ≤ S
    of ``(c_s − s²/|I|) / (s − s²/|I|)``: 1 for a perfect list, about 0 for a random one.
    Missing picks are misses, so it can be negative.
    """
    precision, chance = _precision_and_chance(true_locations, found_locations, field_shape)
    return float(np.mean((precision - chance) / (1 - chance)))


def published_aurc(
    true_locations: ArrayLike, found_locations: ArrayLike, field_shape: Sequence[int]
) -> float:
    """Return the variant of `aurc` that the paper's Figure 4 shows, for comparing with it."""
    precision, chance = _precision_and_chance(true_locations, found_locations, field_shape)
    return float(np.maximum(precision - chance, 0).sum() / (1 - chance).sum())


def _precision_and_chance(
    true_locations: ArrayLike, found_locations: ArrayLike, field_shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    true, n_pixels = as_locations(true_locations, len(field_shape)), math.prod(field_shape)
    if not 0 < len(true) < n_pixels:
        raise ValueError(f"AURC needs from 1 to {n_pixels - 1} true sources, not {len(true)}")
    found = hits(true, found_locations)[: len(true)]
    hit = np.zeros(len(true))
    hit[: len(found)] = found
    n_picks = np.arange(1, len(true) + 1)
    return hit.cumsum() / n_picks, n_picks / n_pixels

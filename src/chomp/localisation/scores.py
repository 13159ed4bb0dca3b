"""Score a ranked list of locations against the truth."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from chomp.localisation.patches import as_points


def hits(
    true_locations: ArrayLike, found_locations: ArrayLike, hit_radius: float = 0.0
) -> np.ndarray:
    """Return whether each found location claims a true one that no earlier pick has claimed."""
    return matches(true_locations, found_locations, hit_radius) >= 0


def matches(
    true_locations: ArrayLike, found_locations: ArrayLike, hit_radius: float = 0.0
) -> np.ndarray:
    """Return the true source that each found location claims, in turn, or −1.

    It claims the nearest free one within ``hit_radius`` pixels or, with no radius, one that
    rounds to the same pixel.
    """
    if not 0 <= hit_radius < math.inf:
        raise ValueError(f"`hit_radius` must be finite and not negative, not {hit_radius}")
    true = np.asarray(true_locations)
    n_dims = true.shape[1] if true.ndim == 2 else 1
    true, found = as_points(true, n_dims), as_points(found_locations, n_dims)
    free, claimed = set(range(len(true))), np.full(len(found), -1)
    for rank, near in enumerate(_nearest_first(true, found, hit_radius)):
        if (source := next((each for each in near if each in free), None)) is not None:
            claimed[rank] = source
            free.remove(source)
    return claimed


def _nearest_first(true: np.ndarray, found: np.ndarray, radius: float) -> list[list[int]]:
    """List the true sources that each found location could claim."""
    if not radius:
        at_pixel: dict[tuple[float, ...], list[int]] = {}
        for source, pixel in enumerate(np.rint(true).tolist()):
            at_pixel.setdefault(tuple(pixel), []).append(source)
        return [at_pixel.get(tuple(pixel), []) for pixel in np.rint(found).tolist()]
    from scipy.spatial import KDTree  # slow to import, and exact hits do not need it

    within = zip(found, KDTree(true).query_ball_point(found, radius), strict=True)
    return [sorted(near, key=lambda i: math.dist(true[i], point)) for point, near in within]


def aurc(
    true_locations: ArrayLike,
    found_locations: ArrayLike,
    field_shape: Sequence[int],
    hit_radius: float = 0.0,
) -> float:
    """Return the area under the recall curve, corrected for chance (the paper's section 4).

    With S true sources and ``c_s`` hits among the first s picks, it is the mean over s ≤ S
    of ``(c_s − s²/|I|) / (s − s²/|I|)``: 1 for a perfect list, about 0 for a random one.
    Missing picks are misses, so it can be negative. A hit is on the true pixel, or within
    ``hit_radius`` of the truth; chance is that of exact hits in either case.
    """
    precision, chance = _precision_and_chance(
        true_locations, found_locations, field_shape, hit_radius
    )
    return float(np.mean((precision - chance) / (1 - chance)))


def published_aurc(
    true_locations: ArrayLike,
    found_locations: ArrayLike,
    field_shape: Sequence[int],
    hit_radius: float = 0.0,
) -> float:
    """Return the variant of `aurc` that the paper's Figure 4 shows, for comparing with it."""
    precision, chance = _precision_and_chance(
        true_locations, found_locations, field_shape, hit_radius
    )
    return float(np.maximum(precision - chance, 0).sum() / (1 - chance).sum())


def _precision_and_chance(
    true_locations: ArrayLike,
    found_locations: ArrayLike,
    field_shape: Sequence[int],
    hit_radius: float,
) -> tuple[np.ndarray, np.ndarray]:
    true, n_pixels = as_points(true_locations, len(field_shape)), math.prod(field_shape)
    if not 0 < len(true) < n_pixels:
        raise ValueError(f"AURC needs from 1 to {n_pixels - 1} true sources, not {len(true)}")
    found = hits(true, found_locations, hit_radius)[: len(true)]
    hit = np.zeros(len(true))
    hit[: len(found)] = found
    n_picks = np.arange(1, len(true) + 1)
    return hit.cumsum() / n_picks, n_picks / n_pixels

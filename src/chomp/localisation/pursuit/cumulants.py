"""Unbiased multivariate k-statistics of the projections at every position.

k-statistics are multilinear, so the paper's ``Z_l^r`` (Eq. 11) is the k-statistic of the
series of projections at ``l``. No tensor over a patch's pixels is ever built.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from chomp.chunks import Frames, as_frames
from chomp.localisation import _sum_kernels as kernels
from chomp.localisation.covariance import LaggedProducts
from chomp.localisation.levels import background_level
from chomp.localisation.patches import PatchOperator
from chomp.localisation.sums import PowerSums, scan
from chomp.localisation.symmetric import cumulant_packing, entries

MAX_ORDER = 4

# By the sizes of its factors, a product of power sums enters the k-statistic with this
# polynomial in n (highest power first), over n(n − 1)⋯(n − r + 1).
_POLYNOMIALS = {
    (1,): (0, 0, 0, 1),
    (2,): (0, 0, 1, 0),
    (1, 1): (0, 0, 0, -1),
    (3,): (0, 1, 0, 0),
    (1, 2): (0, 0, -1, 0),
    (1, 1, 1): (0, 0, 0, 2),
    (4,): (1, 1, 0, 0),
    (1, 3): (0, -1, -1, 0),
    (2, 2): (0, -1, 1, 0),
    (1, 1, 2): (0, 0, 2, 0),
    (1, 1, 1, 1): (0, 0, 0, -6),
}


@dataclass(frozen=True, eq=False)
class Cumulants:
    """All that `localise` needs of a series of frames.

    Attributes
    ----------
    statistics : (n_entries, n_positions)
        The distinct entries of each order's tensor, on the orthonormalised atoms, in the
        order of `symmetric.entries`. Order 1 is without the field's constant background.
    mean, variance : field_shape
        Of each pixel; the mean is without the background too.
    covariance : (n_pixels, n_lags)
        Of nearby pixels, for the automatic stop; empty if it was not kept.
    """

    basis: np.ndarray
    order: int
    n_frames: int
    statistics: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray

    def tensor(self, order: int) -> np.ndarray:
        """Return one order on the basis as given, ``(*position_shape, n_atoms, …, n_atoms)``."""
        if not 1 <= order <= self.order:
            raise ValueError(f"these cumulants hold orders 1 to {self.order}, not {order}")
        operator = PatchOperator(self.basis, self.mean.shape)
        n_atoms = operator.n_atoms
        tensor = self.statistics[cumulant_packing(n_atoms, order).unpack[-1]]
        for _ in range(order):  # each product moves the first index to the end
            tensor = tensor.reshape(n_atoms, -1).T @ operator.mixing.T
        return tensor.reshape(*operator.position_shape, *[n_atoms] * order)


def cumulants(
    frames: Frames | ArrayLike, basis: ArrayLike, *, order: int, keep_covariance: bool = True
) -> Cumulants:
    """Compute the k-statistics of orders 1 to ``order`` at every position, in one pass.

    Parameters
    ----------
    frames : (n_frames, *field_shape)
        An array, a memory map or an HDF5 dataset, read in chunks.
    basis : (n_atoms, *patch_shape)
        With odd sides.
    order
        The highest order, from 1 to 4.
    keep_covariance
        Also keep the covariance of nearby pixels, without which `localise` must be told
        when to stop. It takes about as long again, and far more memory than the rest.
    """
    frames = as_frames(frames)
    return cumulants_for(frames, PatchOperator(basis, frames.shape[1:]), order, keep_covariance)


def cumulants_for(
    frames: Frames,
    operator: PatchOperator,
    order: int,
    keep_covariance: bool,
    whiten: bool = False,
) -> Cumulants:
    """Compute `cumulants`; ``whiten`` first divides each pixel by its standard deviation."""
    n_frames = frames.shape[0]
    check_order(order)
    if n_frames < order:
        raise ValueError(f"too few frames: order {order} needs at least {order}, not {n_frames}")
    sums = PowerSums(operator, order)
    products = [LaggedProducts(operator)] if keep_covariance else []
    if whiten:
        raw = scan(frames)
        pixel_std = np.where(raw.variance > 0, np.sqrt(raw.variance), np.inf)
        seen = scan(frames, [sums, *products], pixel_std)
        mean = seen.mean - background_level(raw.mean, raw.variance, n_frames) / pixel_std
    else:
        seen = scan(frames, [sums, *products])
        mean = seen.mean - background_level(seen.mean, seen.variance, n_frames)
    statistics = _k_statistics(sums.totals(seen), operator.n_atoms, order, n_frames, seen.unit)
    statistics[: operator.n_atoms] = sums.project(mean)
    return Cumulants(
        basis=operator.basis,
        order=order,
        n_frames=n_frames,
        statistics=statistics,
        mean=mean.reshape(operator.field_shape),
        variance=seen.variance.reshape(operator.field_shape),
        covariance=products[0].moments(seen).covariance if products else np.empty((0, 0)),
    )


def check_order(order: int) -> None:
    if not isinstance(order, int | np.integer) or not 1 <= order <= MAX_ORDER:
        raise ValueError(f"order must be 1, 2, 3 or 4, not {order!r}")


def _k_statistics(
    power_sums: np.ndarray, n_atoms: int, order: int, n_frames: int, unit: float
) -> np.ndarray:
    terms, polynomials, ranks = _terms(n_atoms, order)
    scales = np.array([unit**rank / math.perm(n_frames, rank) for rank in range(order + 1)])
    coefficients = polynomials @ float(n_frames) ** np.arange(3, -1, -1) * scales[ranks]
    factors = np.ones((len(power_sums) + 1, power_sums.shape[1]))
    factors[:-1] = power_sums
    statistics = np.zeros_like(power_sums)
    kernels.sum_of_products(factors, terms, coefficients, statistics)
    if not np.isfinite(statistics).all():
        raise ValueError("the frames' powers overflow: rescale them, or pass them as float64")
    return statistics


@cache
def _terms(n_atoms: int, order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List each product of power sums: its entry and four factors, its polynomial, its order."""
    number = entries(n_atoms, order)
    terms, polynomials, ranks = [], [], []
    for indices, entry in number.items():
        for parts in _partitions(indices):
            ones = [len(number)] * (MAX_ORDER - len(parts))
            terms.append([entry, *(number[part] for part in parts), *ones])
            polynomials.append(_POLYNOMIALS[tuple(sorted(map(len, parts)))])
            ranks.append(len(indices))
    return np.array(terms), np.array(polynomials, float), np.array(ranks)


def _partitions(indices: tuple[int, ...]) -> Iterator[list[tuple[int, ...]]]:
    """Yield every way to share the places of ``indices`` among groups."""
    if not indices:
        yield []
        return
    for parts in _partitions(indices[1:]):
        yield [indices[:1], *parts]
        for i, part in enumerate(parts):
            yield [*parts[:i], (indices[0], *part), *parts[i + 1 :]]

"""Unbiased multivariate k-statistics of the projections at every position.

k-statistics are multilinear, so the paper's ``Z_l^r`` (Eq. 11) is the k-statistic of the
series of projections at ``l``. No tensor over a patch's pixels is ever built.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from chomp.chunks import Frames, as_frames
from chomp.localisation import _sum_kernels as kernels
from chomp.localisation.background import Background, constant_background
from chomp.localisation.covariance import LaggedProducts, LocalMoments
from chomp.localisation.limits import check_memory
from chomp.localisation.patches import PatchOperator
from chomp.localisation.screening import Screened, Sums, screen
from chomp.localisation.sources import Allowances
from chomp.localisation.sums import PowerSums, scan
from chomp.localisation.symmetric import cumulant_packing, entries
from chomp.results import Result, counted

MAX_ORDER = 4
_COPIES_OF_SUMS = 4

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


@dataclass(frozen=True, eq=False, repr=False)
class Cumulants(Result):
    """All that `localise` needs of a series of frames.

    Attributes
    ----------
    statistics : (n_entries, n_positions)
        The distinct entries of each order's tensor, on the orthonormalised atoms, in the
        order of `symmetric.entries`. Order 1 is without the field's background.
    mean, variance : field_shape
        Of each pixel; the mean is without the background too.
    covariance : (n_pixels, n_lags)
        Of nearby pixels, for the automatic stop; empty if it was not kept.
    slowness
        The frames that are worth one independent frame, to a covariance and to a mean.
    allowances
        What was set aside or removed before the cumulants were taken.
    """

    basis: np.ndarray
    order: int
    n_frames: int
    statistics: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray
    slowness: tuple[float, float] = (1.0, 1.0)
    allowances: Allowances = field(default_factory=Allowances)

    def _headline(self) -> str:
        return f"to order {self.order}, of {counted(self.n_frames, 'frame')}"

    def local_moments(self) -> LocalMoments:
        """Return what refit's test reads."""
        return LocalMoments(self.n_frames, self.mean.ravel(), self.covariance, self.slowness)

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
    frames: Frames | ArrayLike,
    basis: ArrayLike,
    *,
    order: int,
    keep_covariance: bool = True,
    screened: bool = True,
) -> Cumulants:
    """Compute the k-statistics of orders 1 to ``order`` at every position.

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
    screened
        Set outlying frames and pixels aside, remove light that the whole field shares, and allow
        for an uneven background. Without this, only a constant is taken from the frames.
    """
    frames = as_frames(frames)
    operator = PatchOperator(basis, frames.shape[1:])
    return cumulants_for(frames, operator, order, keep_covariance, screened=screened)[0]


def cumulants_for(
    frames: Frames,
    operator: PatchOperator,
    order: int,
    keep_covariance: bool,
    *,
    screened: bool = True,
    whiten: bool = False,
) -> tuple[Cumulants, Background]:
    """Compute `cumulants`, and return the background too.

    ``whiten`` divides each pixel by its standard deviation for the ``statistics`` alone.
    """
    check_order(order)
    if (n_frames := frames.shape[0]) < order:
        raise ValueError(f"too few frames: order {order} needs at least {order}, not {n_frames}")
    n_entries = math.comb(operator.n_atoms + order, order)
    check_memory(8 * _COPIES_OF_SUMS * n_entries * operator.n_positions, f"order {order}")

    def new_sums() -> tuple[PowerSums | None, LaggedProducts | None]:
        products = LaggedProducts(operator, n_frames) if keep_covariance else None
        return None if whiten else PowerSums(operator, order), products

    read = (screen if screened else _unscreened)(frames, operator, new_sums)
    (sums, products), seen, background = read.sums, read.seen, read.background
    mean = background.flatten(seen.mean)
    moments = products.moments(seen, mean) if products else None
    evidence = background.texture_trust * mean
    if sums is None:
        pixel_std = np.where(seen.variance > 0, np.sqrt(seen.variance), np.inf)
        sums = PowerSums(operator, order)
        seen, evidence = scan(read.frames, [sums], pixel_std), evidence / pixel_std
    statistics = _k_statistics(sums.totals(seen), operator.n_atoms, order, seen.n_frames, seen.unit)
    statistics[: operator.n_atoms] = sums.project(evidence)
    summary = Cumulants(
        basis=operator.basis,
        order=order,
        n_frames=seen.n_frames,
        statistics=statistics,
        mean=mean.reshape(operator.field_shape),
        variance=read.seen.variance.reshape(operator.field_shape),
        covariance=moments.covariance if moments else np.empty((0, 0)),
        slowness=moments.slowness if moments else (1.0, 1.0),
        allowances=read.allowances,
    )
    return summary, background


def _unscreened(
    frames: Frames, operator: PatchOperator, new_sums: Callable[[], Sums]
) -> Screened[Sums]:
    seen = scan(frames, sums := new_sums())
    return Screened(frames, seen, constant_background(seen), Allowances(), sums)


def check_order(order: int) -> None:
    if not isinstance(order, int | np.integer) or not 1 <= order <= MAX_ORDER:
        raise ValueError(f"`order` must be 1, 2, 3 or 4, not {order!r}")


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

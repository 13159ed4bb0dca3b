"""The method behind the CHOMP paper's Figure 4, kept only to reproduce that figure.

It departs from the paper's equations in four ways, numbered below and explained in
docs/reproduction.md. Use `localise` for anything else.
"""

import numpy as np
from numpy.typing import ArrayLike

from chomp.localisation.levels import noise_level
from chomp.localisation.patches import PatchOperator
from chomp.localisation.pursuit.cumulants import Cumulants
from chomp.localisation.pursuit.greedy import Pursuit
from chomp.localisation.pursuit.localise import paper_weights
from chomp.localisation.sources import Sources
from chomp.localisation.symmetric import cumulant_packing, packing


def localise_published(
    cumulants: Cumulants, basis: ArrayLike, *, order: int, n_sources: int, noise_std: float | None
) -> Sources:
    """Make ``n_sources`` picks as the authors' simulator does; a position may appear twice."""
    operator = PatchOperator(basis, cumulants.mean.shape)
    n_frames, mixing = cumulants.n_frames, operator.mixing
    diagonals = _diagonals(cumulants, mixing, order)
    if order == 4:
        diagonals[3] += _slip_in_k4(diagonals[0], diagonals[1], n_frames)  # departure 2
    mirrored = (mixing @ operator.overlaps.transpose(2, 0, 1) @ mixing.T)[::-1]  # departure 1

    # Departure 3: each order is a vector, whose overlaps are elementwise powers.
    powers = np.cumprod([mirrored] * order, axis=0)
    whiteners = np.linalg.inv(np.linalg.cholesky(powers[:, len(mirrored) // 2]))
    overlaps = whiteners[:, None] @ powers @ whiteners[:, None].mT
    pursuit = Pursuit(
        np.concatenate(whiteners @ diagonals),
        operator,
        order,
        packing=packing(operator.n_atoms, (1,) * order),
        overlaps=overlaps.transpose(0, 2, 3, 1),
        list_repeats=True,  # departure 4
    )
    level = noise_std or noise_level(cumulants.mean, cumulants.variance, n_frames)
    positions, gains = pursuit.take(n_sources, paper_weights(operator, order, n_frames, level))
    locations = operator.locations(positions)
    return Sources(locations, gains, level, locations.astype(float), cumulants.allowances)


def _diagonals(cumulants: Cumulants, mixing: np.ndarray, order: int) -> np.ndarray:
    """Return each given atom's univariate k-statistics, ``(order, n_atoms, n_positions)``."""
    n_atoms = len(mixing)
    unpack = cumulant_packing(n_atoms, order).unpack
    diagonals, outer_power = [], np.ones((n_atoms, 1))
    for entry in unpack:
        outer_power = (outer_power[:, :, None] * mixing[:, None]).reshape(n_atoms, -1)
        diagonals.append(outer_power @ cumulants.statistics[entry[: outer_power.shape[1]]])
    return np.array(diagonals)


def _slip_in_k4(k1: np.ndarray, k2: np.ndarray, n: int) -> np.ndarray:
    """Return what k₄ gains from having ``12 S₂ S₁²`` in place of ``12 n S₂ S₁²``."""
    s1, s2 = n * k1, (n - 1) * k2 + n * k1**2
    return -12 * s2 * s1**2 / (n * (n - 2.0) * (n - 3.0))

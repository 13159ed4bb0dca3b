"""The distributions of sources' coefficients, and the CHOMP paper's grid of them."""

from typing import Literal, NamedTuple

import numpy as np

Mixture = Literal["none", "realistic", "uniform"]

MEANS = np.array([0, 0.01, 0.1, 1, 10])
VARIANCES = np.logspace(-2, 1, 10)
EXCESS_KURTOSES = np.array([0.0, 10, 50])
GRID = (MEANS, VARIANCES, EXCESS_KURTOSES)

_JITTER_IN_GRID_STEPS = (0.95, 1.7, 1.38)
_QUIET_SHARE_OF_VARIANCE = 1e-4


class Signal(NamedTuple):
    """One cell of the grid."""

    mean: float
    variance: float
    excess_kurtosis: float


def draw_signals(
    rng: np.random.Generator, mixture: Mixture, n_sources: int
) -> tuple[Signal, list[np.ndarray]]:
    """Return the field's grid cell, and each source's mean, variance and excess kurtosis."""
    sizes = np.array([len(axis) for axis in GRID])
    field_cell = rng.integers(sizes)
    if mixture == "none":
        cells = np.tile(field_cell, (n_sources, 1))
    elif mixture == "realistic":
        jitter = np.rint(rng.normal(0, _JITTER_IN_GRID_STEPS, (n_sources, 3))).astype(int)
        cells = np.clip(field_cell + jitter, 0, sizes - 1)
    elif mixture == "uniform":
        cells = rng.integers(sizes, size=(n_sources, 3))
    else:
        raise ValueError(f"mixture must be none, realistic or uniform, not {mixture!r}")
    field_signal = Signal(*(float(axis[i]) for axis, i in zip(GRID, field_cell, strict=True)))
    return field_signal, [axis[i] for axis, i in zip(GRID, cells.T, strict=True)]


def draw_standardised(
    rng: np.random.Generator, skewness: np.ndarray, excess_kurtosis: np.ndarray, n_samples: int
) -> np.ndarray:
    """Draw ``(n_sources, n_samples)`` values of mean 0 and variance 1.

    A symmetric source switches between a loud and a quiet Gaussian, as in the paper. A
    skewed one is a shifted gamma variable, whose skewness sets its kurtosis.
    """
    size = (len(skewness), n_samples)
    quiet = _QUIET_SHARE_OF_VARIANCE
    loud_probability = (1 - quiet) ** 2 / (excess_kurtosis[:, None] / 3 + (1 - quiet) ** 2)
    loud_std = np.sqrt(quiet + (1 - quiet) / loud_probability)
    values = rng.standard_normal(size)
    values *= np.where(rng.random(size) < loud_probability, loud_std, np.sqrt(quiet))
    for source in np.flatnonzero(skewness):
        shape = 4 / skewness[source] ** 2
        values[source] = (rng.standard_gamma(shape, n_samples) - shape) * skewness[source] / 2
    return values

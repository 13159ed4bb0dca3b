"""Where a scene's sources lie, and what they look like."""

import math
from collections.abc import Sequence

import numpy as np

_SPOT_REACH = 5  # in widths; beyond it a spot is under a millionth of its energy
_BLUR_OF_A_SHIFT = 2  # pixels by which interpolation spreads a patch


def draw_basis(rng: np.random.Generator, n_atoms: int, patch_shape: tuple[int, ...]) -> np.ndarray:
    """Draw the paper's atoms: white noise, made zero-mean and unit-norm."""
    if not 1 <= n_atoms < math.prod(patch_shape):
        raise ValueError(f"`n_atoms` must be from 1 to {math.prod(patch_shape) - 1}, not {n_atoms}")
    atoms = rng.standard_normal((n_atoms, math.prod(patch_shape)))
    atoms -= atoms.mean(axis=1, keepdims=True)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    return atoms.reshape(n_atoms, *patch_shape)


def spot(width: float, shift: np.ndarray, shape: Sequence[int] | None = None) -> np.ndarray:
    """Return a unit-norm Gaussian atom, ``shift`` from the centre; by default with all its tail."""
    shape = shape or [2 * math.ceil(_SPOT_REACH * width) + 1] * len(shift)
    offsets = np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) // 2 - shift
    squares = np.sum(offsets**2, axis=-1)
    values = np.exp((squares.min() - squares) / (2 * width**2))
    return values[None] / np.linalg.norm(values)


def shifted(basis: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Move the atoms by a fraction of a pixel, on a patch that is large enough for it."""
    if not shift.any():
        return basis
    from scipy import ndimage  # slow to import, and whole pixels do not need it

    padded = np.pad(basis, [(0, 0), *[(_BLUR_OF_A_SHIFT,) * 2] * len(shift)])
    return ndimage.shift(padded, (0, *shift), mode="grid-constant")


def draw_locations(
    rng: np.random.Generator,
    n_sources: int,
    field_shape: tuple[int, ...],
    patch_shape: tuple[int, ...],
    margin: Sequence[int],
    min_distance: float,
) -> np.ndarray:
    """Draw distinct centres, ``(n_sources, n_dims)``, whose patches lie inside the field."""
    first, last = (np.maximum(np.array(patch_shape) // 2, pixels) for pixels in margin)
    extent = np.maximum(np.array(field_shape) - first - last, 0)
    if n_sources > extent.prod():
        raise ValueError(f"{n_sources} sources do not fit in {extent.prod()} positions")
    if min_distance > 1:
        chosen = _draw_apart(rng, n_sources, extent, min_distance)
    else:
        chosen = rng.choice(extent.prod(), n_sources, replace=False)
    return np.stack(np.unravel_index(np.sort(chosen), extent), axis=1) + first


def _draw_apart(
    rng: np.random.Generator, n_sources: int, extent: np.ndarray, min_distance: float
) -> np.ndarray:
    reach = np.minimum(math.ceil(min_distance), extent)
    steps = np.indices(2 * reach + 1).reshape(len(extent), -1).T - reach
    steps = steps[np.linalg.norm(steps, axis=1) < min_distance]
    taken, chosen = np.zeros(extent.prod(), bool), np.empty(n_sources, np.int64)
    free = (position for position in rng.permutation(len(taken)) if not taken[position])
    for source in range(n_sources):
        chosen[source] = next(free, -1)
        if chosen[source] < 0:
            raise ValueError(f"only {source} sources fit at a `min_distance` of {min_distance}")
        near = np.unravel_index(chosen[source], extent) + steps
        taken[np.ravel_multi_index(tuple(near.T), extent, mode="clip")] = True
    return chosen

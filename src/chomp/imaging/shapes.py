"""What a cell looks like: the first guess, and the basis that is learnt from a movie."""

from functools import lru_cache

import numpy as np
from scipy import ndimage
from scipy.special import expit

from chomp.localisation.atoms import leading_atoms

N_ATOMS = 3
REACH = 0.8  # of a patch from its centre, in diameters
_PRIOR_CELLS = 3  # the first guess counts for this many cells


def radii(diameter: float) -> np.ndarray:
    """Return the distance of each pixel of a patch from its centre, in diameters."""
    half = max(1, int(REACH * diameter))
    return np.hypot(*np.ogrid[-half : half + 1, -half : half + 1]) / diameter


def soma(distance: np.ndarray, nucleus: float = 0.0) -> np.ndarray:
    """Draw a soft disc, from which the nucleus takes away the given share of the light."""
    return expit((0.5 - distance) / 0.06) * (1 - nucleus * expit((0.25 - distance) / 0.05))


def blur(image: np.ndarray, width: float) -> np.ndarray:
    """Smooth a small image with a Gaussian, ten times as fast as a general filter would."""
    return _gaussian(image.shape[0], width) @ image @ _gaussian(image.shape[1], width).T


@lru_cache(maxsize=256)
def _gaussian(size: int, width: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), width, axis=0, mode="nearest")


def roundness(image: np.ndarray, distance: np.ndarray, diameter: float) -> float:
    """Return the share of an image's variance, within a diameter, that discs and rings explain."""
    near = distance < diameter
    values = blur(image, diameter / 14)[near].astype(float)
    radius = distance[near] / diameter
    design = np.array([soma(radius / 0.8), soma(radius / 1.15), soma(radius, 0.9)])
    design -= design.mean(axis=1, keepdims=True)
    values -= values.mean()
    overlaps = design @ values
    explained = overlaps @ np.linalg.solve(design @ design.T + 1e-9 * np.eye(3), overlaps)
    return float(explained / (values @ values or np.inf))


def learn_atoms(patches: list[np.ndarray], diameter: float) -> np.ndarray:
    """Return the leading eigenvectors of patches centred on cells, and of a few discs and rings.

    With no patches this is the first guess. The first atom is the typical cell.
    """
    distance = radii(diameter)
    guesses = [soma(distance / size, dark) for size in (0.85, 1, 1.15) for dark in (0, 0.9)]
    shapes = symmetrise(np.array(guesses + patches)) * (distance <= REACH)
    weights = [_PRIOR_CELLS / len(guesses)] * len(guesses) + [1.0] * len(patches)
    return leading_atoms(shapes, N_ATOMS, weights) * (distance <= REACH)


def symmetrise(patches: np.ndarray) -> np.ndarray:
    """Average over quarter turns and mirror images: cells face every way."""
    patches = patches + patches[..., ::-1]
    patches = patches + patches[..., ::-1, :]
    return (patches + patches.swapaxes(-1, -2)) / 8


def cut_patches(image: np.ndarray, centres: np.ndarray, diameter: float) -> np.ndarray:
    """Interpolate a patch about each centre; beyond the image it is zero."""
    side = len(radii(diameter))
    offsets = np.indices((side, side))[:, None] - side // 2
    points = np.reshape(centres, (-1, 2)).T[:, :, None, None] + offsets
    return ndimage.map_coordinates(image, points, order=1, mode="grid-constant")


def rescale(basis: np.ndarray, scale: float | np.ndarray) -> np.ndarray:
    """Resample odd-sided atoms for pixels that are ``1 / scale`` times as tall and wide."""
    scales = np.broadcast_to(scale, 2)
    if np.all(scales == 1):
        return basis
    widths = np.where(scales < 1, 0.3 / scales, 0)
    basis = ndimage.gaussian_filter(basis, widths, mode="constant", axes=(1, 2))
    grid = []
    for side, factor in zip(basis.shape[1:], scales, strict=True):
        half = max(1, round(side // 2 * factor))
        grid.append(side // 2 + np.arange(-half, half + 1) / factor)
    points = np.meshgrid(*grid, indexing="ij")
    return np.array([ndimage.map_coordinates(a, points, order=1, mode="nearest") for a in basis])


def independent(basis: np.ndarray) -> np.ndarray:
    """Drop the atoms that add nothing to those before them, as can happen on coarse pixels."""
    flat = basis.reshape(len(basis), -1)
    fresh = np.abs(np.linalg.qr(flat.T).R.diagonal())
    return basis[np.flatnonzero(fresh > 1e-3 * np.linalg.norm(flat[: len(fresh)], axis=1))]


def pad_for(images: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Surround images with zeros, so that a patch can be centred on each of their pixels."""
    margins = [(side // 2, side // 2) for side in basis.shape[1:]]
    return np.pad(images, [(0, 0)] * (images.ndim - 2) + margins)

"""The patch operator: one basis, placed at every position where it fits in the field."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from chomp.chunks import as_array
from chomp.localisation import tuning

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RANK_TOLERANCE = 1e-6


def check_patch_fits(patch_shape: tuple[int, ...], field_shape: tuple[int, ...]) -> None:
    """Refuse a patch that has no centre pixel or no place in the field."""
    if not patch_shape or len(patch_shape) != len(field_shape):
        raise ValueError(
            f"mismatched dimensions: the patch is {patch_shape} and the field {field_shape}; "
            "frames are (n_frames, *field_shape) and a basis is (n_atoms, *patch_shape)"
        )
    if any(side % 2 == 0 for side in patch_shape):
        raise ValueError(f"patch sides must be odd, but the patch {patch_shape} has an even side")
    if any(side > length for side, length in zip(patch_shape, field_shape, strict=True)):
        raise ValueError(f"the patch {patch_shape} is larger than the field {field_shape}")


@lru_cache(maxsize=32)
def box_offsets(box_shape: tuple[int, ...], grid_shape: tuple[int, ...]) -> np.ndarray:
    """Return the flat indices, in a grid, of a box that starts at the grid's first corner."""
    offsets = np.zeros(1, np.int64)
    for side, length in zip(box_shape, grid_shape, strict=True):
        offsets = (offsets[:, None] * length + np.arange(side)).ravel()
    offsets.flags.writeable = False
    return offsets


def centred_offsets(box_shape: tuple[int, ...], grid_shape: tuple[int, ...]) -> np.ndarray:
    """Return the flat steps, in a grid, from the centre of an odd box to each of its cells."""
    offsets = box_offsets(box_shape, grid_shape)
    return offsets - offsets[-1] // 2


@lru_cache(maxsize=4)
def neighbour_tables(
    position_shape: tuple[int, ...], overlap_shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ``slots, steps, position_at``: position l + d is ``position_at[slots[l] + steps[d]]``.

    Off the field, it is −1.
    """
    grid = tuple(n + side - 1 for n, side in zip(position_shape, overlap_shape, strict=True))
    steps = centred_offsets(overlap_shape, grid)
    slots = box_offsets(position_shape, grid) + steps[-1]
    position_at = np.full(math.prod(grid), -1)
    position_at[slots] = np.arange(len(slots))
    return slots, steps, position_at


class PatchOperator:
    """A basis in a field. Positions are numbered in C order over ``position_shape``.

    Attributes
    ----------
    atoms : (n_atoms, n_patch_pixels)
        The basis made orthonormal, atom by atom.
    mixing : (n_atoms, n_atoms)
        Lower triangular, such that the flattened basis is ``mixing @ atoms``.
    """

    def __init__(self, basis: ArrayLike, field_shape: Sequence[int]) -> None:
        self.basis = np.array(as_array(basis), dtype=float)
        self.field_shape = tuple(field_shape)
        self.patch_shape = self.basis.shape[1:]
        check_patch_fits(self.patch_shape, self.field_shape)
        self.n_atoms = len(self.basis)
        self.position_shape = tuple(
            length - side + 1
            for length, side in zip(self.field_shape, self.patch_shape, strict=True)
        )
        self.n_positions = math.prod(self.position_shape)
        self.overlap_shape = tuple(2 * side - 1 for side in self.patch_shape)
        self.atoms, self.mixing = _orthonormalise(self.basis)

    @property
    def taps(self) -> np.ndarray:
        """The flat steps in the field from a patch's first pixel to each of its pixels."""
        return box_offsets(self.patch_shape, self.field_shape)

    @property
    def corners(self) -> np.ndarray:
        """The flat index in the field of the first pixel of each position's patch."""
        return box_offsets(self.position_shape, self.field_shape)

    @cached_property
    def overlaps(self) -> np.ndarray:
        """``G[j, k, d]``: atom j at ``l + d`` times atom k at ``l``, for d in ``overlap_shape``."""
        ends = box_offsets(self.patch_shape, self.overlap_shape)
        lines = np.zeros((self.n_atoms, ends[-1] + 1))
        lines[:, ends] = self.atoms  # spaced out so that one flat correlation does every axis
        return np.array([[np.correlate(k, j, "full") for k in lines] for j in lines])

    @cached_property
    def step_overlaps(self) -> np.ndarray:
        """By axis, the share of the atoms' energy that stays in their span one pixel on."""
        atoms, shares = self.atoms.reshape(self.basis.shape), []
        for axis in range(1, atoms.ndim):
            lines = atoms.swapaxes(axis, -1)
            first, last = (
                part.reshape(self.n_atoms, -1) for part in (lines[..., 1:], lines[..., :-1])
            )
            shares.append(np.sum((first @ last.T) ** 2) / self.n_atoms)
        return np.array(shares)

    @cached_property
    def is_smooth(self) -> bool:
        """Whether the atoms are like a lens's images, which can lie between pixels."""
        # A few short atoms of white noise can overlap by chance, but they add no light.
        adds_light = np.sum(self.atoms.sum(axis=1) ** 2) > tuning.LEAST_LIT_PIXELS
        is_plausible = adds_light or len(self.taps) > tuning.CHANCE_PIXELS * self.n_atoms
        return bool(is_plausible and self.step_overlaps.max() > tuning.SMOOTH_OVERLAP)

    def locations(self, positions: np.ndarray) -> np.ndarray:
        """Return the centres, ``(n, n_dims)``, of numbered positions."""
        corners = np.array(np.unravel_index(positions, self.position_shape)).T
        return np.add(corners, [side // 2 for side in self.patch_shape], order="C")

    def positions(self, locations: ArrayLike) -> np.ndarray:
        """Return the numbers of the positions with these centres."""
        centres = as_locations(locations, len(self.field_shape))
        corners = centres - np.array(self.patch_shape) // 2
        outside = ((corners < 0) | (corners >= self.position_shape)).any(axis=1)
        if outside.any():
            raise ValueError(
                f"the patch at location {centres[outside][0].tolist()} "
                f"does not lie inside the field {self.field_shape}"
            )
        return np.ravel_multi_index(tuple(corners.T), self.position_shape)

    def design(self, positions: np.ndarray) -> "csr_array":
        """Return the placed atoms, a sparse ``(len(positions) · n_atoms, n_pixels)`` matrix."""
        from scipy.sparse import csr_array  # slow to import, and the pursuit does not need it

        pixels = np.repeat(self.corners[positions], self.n_atoms)[:, None] + self.taps
        starts = np.arange(len(pixels) + 1) * len(self.taps)
        return csr_array(
            (np.tile(self.atoms.ravel(), len(positions)), pixels.ravel(), starts),
            shape=(len(pixels), math.prod(self.field_shape)),
        )


def as_points(points: ArrayLike, n_dims: int) -> np.ndarray:
    """Return coordinates as ``(n, n_dims)``; a flat list will do in one dimension."""
    array = np.asarray(points)
    if array.size == 0 or (array.ndim == 1 and n_dims == 1):
        array = array.reshape(-1, n_dims)
    if array.ndim != 2 or array.shape[1] != n_dims:
        raise ValueError(f"mismatched dimensions: locations are {array.shape}, not (n, {n_dims})")
    if not np.isfinite(array).all():
        raise ValueError("locations must be finite")
    return array


def as_locations(locations: ArrayLike, n_dims: int) -> np.ndarray:
    """Return `as_points` that are whole pixels, as integers."""
    array = as_points(locations, n_dims)
    if (array != np.rint(array)).any():
        raise ValueError("locations must be whole numbers of pixels")
    return array.astype(np.int64)


def _orthonormalise(basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not basis.size:
        raise ValueError("the basis has no atoms")
    if not np.isfinite(basis).all():
        raise ValueError("the basis holds NaN or infinite values")
    flat = basis.reshape(len(basis), -1)
    q, r = np.linalg.qr(flat.T)
    fresh = np.diag(r)
    if len(fresh) < len(flat) or (np.abs(fresh) <= _RANK_TOLERANCE * np.abs(r).max(axis=0)).any():
        raise ValueError("the basis is rank-deficient: an atom is a combination of the others")
    signs = np.sign(fresh)
    return np.ascontiguousarray((q * signs).T), r.T * signs

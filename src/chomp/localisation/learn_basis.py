"""Learn the sources' shapes from the frames themselves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.linalg import cho_factor, cho_solve

from chomp.chunks import Frames, as_frames, iter_chunks
from chomp.localisation.atoms import leading_atoms
from chomp.localisation.patches import PatchOperator, check_patch_fits
from chomp.localisation.pursuit.cumulants import cumulants
from chomp.localisation.pursuit.greedy import Pursuit
from chomp.localisation.refit.localise_refit import localise_refit
from chomp.localisation.screening import screen

_MOST_VALUES = 2**23  # of the frames that are held; longer series are averaged in runs
_FEWEST_RUNS = 256

# Tuned on the paper's `uniform` fields (seeds under 100) and on Gaussian spots.
_N_STARTS = 10
_HEATS = (3, 3), (4, 1)  # rounds of improvement, and how many guesses go on after them
_POLISHES = 4  # rounds on the sources that refit finds
_STEPS_PER_POLISH = 3
_PICKS_PER_PATCH_AREA = 0.6
_MOST_PICKS = 96
# The signal, in noise variances, at which a source counts for half. Until the basis is close,
# a strong source's errors would outweigh what the others show.
_HALF_WEIGHT_AT, _HALF_WEIGHT_WHEN_POLISHING = 3.0, 30.0
_ECHO = 0.5  # the share of its variance that a pick must have apart from its betters' courses
_MEAN_SHARE = 0.05  # of the variance's energy, that the mean keeps until the basis is close
_VARYING_Z = 20.0
_RIDGE = 1e-6


class _Fit(NamedTuple):
    """A basis, what the one before it left unexplained, and whether it is centred elsewhere."""

    misfit: float
    basis: np.ndarray
    has_moved: bool = False


def learn_basis(
    frames: Frames | ArrayLike, *, patch_shape: Sequence[int], n_atoms: int
) -> np.ndarray:
    """Return orthonormal atoms, ``(n_atoms, *patch_shape)``, that describe the frames' sources.

    Each of the field's strongest patches gives a first guess. The pursuit then places the
    sources, a regression on their time courses gives their images, and the leading
    eigenvectors of those images are the next basis. The images are wider than a patch, so
    atoms that began off centre move back. The guess that explains the most is kept.

    Parameters
    ----------
    frames : (n_frames, *field_shape)
        An array, a memory map or an HDF5 dataset, read in chunks.
    patch_shape
        Odd sides, large enough to hold one source.
    n_atoms
        How many shapes a source mixes: 1 for spots.
    """
    frames, patch_shape = as_frames(frames), tuple(patch_shape)
    if not all(isinstance(side, int | np.integer) and side > 0 for side in patch_shape):
        raise ValueError(f"`patch_shape` must be positive whole numbers, not {patch_shape}")
    check_patch_fits(patch_shape, frames.shape[1:])
    n_pixels = math.prod(patch_shape)
    if not isinstance(n_atoms, int | np.integer) or not 1 <= n_atoms < n_pixels:
        raise ValueError(f"`n_atoms` must be from 1 to {n_pixels - 1}, not {n_atoms}")
    data = _standardised(frames, patch_shape)
    varying = _with_fainter_mean(data)
    fits = [_Fit(math.inf, basis) for basis in _first_guesses(varying, patch_shape, n_atoms)]
    for n_rounds, n_kept in _HEATS:
        for _ in range(n_rounds):
            fits = [
                _improve(varying, fit.basis, _picks(varying, fit.basis), _HALF_WEIGHT_AT)
                for fit in fits
            ]
        fits = sorted(fits, key=lambda fit: fit.misfit)[:n_kept]
    basis = fits[0].basis
    for _ in range(_POLISHES):
        locations = localise_refit(data, basis).locations[:_MOST_PICKS]
        for _ in range(_STEPS_PER_POLISH if len(locations) else 0):
            _, basis, has_moved = _improve(data, basis, locations, _HALF_WEIGHT_WHEN_POLISHING)
            if has_moved:
                break
    return _centred_between_pixels(basis, data.shape[1:])


def _standardised(frames: Frames, patch_shape: tuple[int, ...]) -> np.ndarray:
    """Return clean frames without their background, in units of their noise."""
    # Screening needs only to know how sharp a source can be, so allow for a very sharp one.
    sharpest = np.zeros((1, *patch_shape))
    sharpest.flat[:2] = 1, -1
    read = screen(frames, PatchOperator(sharpest, frames.shape[1:]), lambda: ())
    seen, background = read.seen, read.background
    run = math.ceil(seen.n_frames / max(_MOST_VALUES // len(seen.mean), _FEWEST_RUNS))
    runs = []
    for _, chunk in iter_chunks(read.frames, multiple_of=run):
        rows = chunk.reshape(len(chunk), -1) - seen.mean
        starts = np.arange(0, len(rows), run)
        runs.append((np.add.reduceat(rows, starts) / math.sqrt(run)).astype(np.float32))
    data = np.concatenate(runs)
    data += math.sqrt(run) * background.texture_trust * background.flatten(seen.mean)
    data /= background.noise_std
    if not data.any():
        raise ValueError("the frames are blank, so there is no basis to learn")
    return data.reshape(-1, *frames.shape[1:])


def _with_fainter_mean(data: np.ndarray) -> np.ndarray:
    """Keep the mean from outweighing the variance, since it shows only one shape a source."""
    mean = data.mean(axis=0)
    signal = np.sum(data.var(axis=0) - 1)
    if signal < _VARYING_Z * math.sqrt(2 * mean.size / len(data)) or not mean.any():
        return data
    return data - (1 - min(math.sqrt(_MEAN_SHARE * signal / np.sum(mean**2)), 1)) * mean


def _first_guesses(
    data: np.ndarray, patch_shape: tuple[int, ...], n_atoms: int
) -> list[np.ndarray]:
    """Return the leading shapes of the strongest patches that do not overlap."""
    energy = ndimage.uniform_filter(np.mean(data**2, axis=0), patch_shape, mode="constant")
    half = np.array(patch_shape) // 2
    energy = energy[*map(slice, half, energy.shape - half)]
    guesses: list[np.ndarray] = []
    while len(guesses) < _N_STARTS and energy.max() > -np.inf:
        corner = np.array(np.unravel_index(energy.argmax(), energy.shape))
        patches = data[:, *map(slice, corner, corner + patch_shape)].astype(float)
        weights = np.sum(patches.reshape(len(data), -1) ** 2, axis=1)
        guesses.append(leading_atoms(patches, n_atoms, weights))
        energy[*map(slice, np.maximum(corner - 2 * half, 0), corner + patch_shape)] = -np.inf
    return guesses


def _improve(
    data: np.ndarray, basis: np.ndarray, locations: np.ndarray, half_weight_at: float
) -> _Fit:
    """Fit sources of this basis, best first, and return the shapes that their courses bring out."""
    operator = PatchOperator(basis, data.shape[1:])
    rows, n_atoms = data.reshape(len(data), -1), operator.n_atoms
    positions = operator.positions(locations)
    design = operator.design(positions).astype(np.float32)
    gram = (design @ design.T).toarray().astype(float)
    projections = design @ rows.T
    courses = cho_solve(cho_factor(gram + _RIDGE * np.eye(len(gram))), projections)
    misfit = -float(np.vdot(courses, projections))

    varying = courses - courses.mean(axis=1, keepdims=True)
    is_own = _are_no_echoes(varying @ varying.T / len(data), operator, positions)
    if not is_own.all():
        positions, kept = positions[is_own], np.repeat(is_own, n_atoms)
        gram, design = gram[np.ix_(kept, kept)], design[np.flatnonzero(kept)]
        courses = cho_solve(cho_factor(gram + _RIDGE * np.eye(len(gram))), projections[kept])
    moments = courses @ courses.T / len(data)

    # Each source's images: what the frames hold along its courses once the others are out.
    left = courses.astype(np.float32) @ rows / len(data) - moments @ design
    margins = np.array(operator.patch_shape) // 2
    padding = [(0, 0), *zip(margins, margins, strict=True)]
    left = np.pad(left.reshape(-1, *operator.field_shape), padding)
    atoms = np.pad(operator.atoms.reshape(basis.shape), padding)
    images, weights = [], []
    for source, corner in enumerate(operator.locations(positions) - margins):
        own = slice(source * n_atoms, (source + 1) * n_atoms)
        strengths, axes = np.linalg.eigh(moments[own, own])
        wide = left[own, *map(slice, corner, corner + atoms.shape[1:])]
        images.append(np.tensordot(axes.T, wide + np.tensordot(moments[own, own], atoms, 1), 1))
        signal = np.maximum(strengths - 1, _RIDGE)
        weights.append((signal / (signal + half_weight_at)) ** 2)
    wide_images, all_weights = np.concatenate(images), np.concatenate(weights)
    corner = _centred_corner(leading_atoms(wide_images, n_atoms, all_weights), operator.patch_shape)
    patches = wide_images[:, *map(slice, corner, corner + operator.patch_shape)]
    return _Fit(misfit, leading_atoms(patches, n_atoms, all_weights), (corner != margins).any())


def _centred_between_pixels(basis: np.ndarray, field_shape: tuple[int, ...]) -> np.ndarray:
    """Put smooth atoms' centre on the patch's, so that positions are those of the sources."""
    if not PatchOperator(basis, field_shape).is_smooth:
        return basis
    offset = np.array(basis.shape[1:]) // 2 - ndimage.center_of_mass(np.sum(basis**2, axis=0))
    moved = ndimage.shift(basis, (0, *offset.clip(-0.5, 0.5)), mode="nearest")
    return PatchOperator(moved, field_shape).atoms.reshape(basis.shape)


def _picks(data: np.ndarray, basis: np.ndarray) -> np.ndarray:
    operator, order = PatchOperator(basis, data.shape[1:]), min(2, len(data))
    summary = cumulants(data, operator.basis, order=order, keep_covariance=False, screened=False)
    n_picks = math.ceil(_PICKS_PER_PATCH_AREA * operator.n_positions / len(operator.taps))
    pursuit = Pursuit(summary.statistics, operator, order)
    return operator.locations(pursuit.take(min(n_picks, _MOST_PICKS), np.ones(order), -1.0)[0])


def _are_no_echoes(
    moments: np.ndarray, operator: PatchOperator, positions: np.ndarray
) -> np.ndarray:
    """Mark the picks whose course is their own, and not that of a better one which overlaps it."""
    n, k = len(positions), operator.n_atoms
    blocks = moments.reshape(n, k, n, k).swapaxes(1, 2)
    own = blocks[np.arange(n), np.arange(n)] + _RIDGE * np.eye(k)
    explained = np.einsum("abij,bjk,abik->ab", blocks, np.linalg.inv(own), blocks)
    centres = operator.locations(positions)
    overlap = (np.abs(centres[:, None] - centres) < operator.patch_shape).all(axis=2)
    echoes = explained > (1 - _ECHO) * np.trace(own, axis1=1, axis2=2)[:, None]
    return ~np.tril(echoes & overlap, -1).any(axis=1)


def _centred_corner(wide: np.ndarray, patch_shape: tuple[int, ...]) -> np.ndarray:
    """Return the first pixel of the patch that holds most of these wider atoms."""
    energy = np.sum(wide**2, axis=0)
    windows = np.lib.stride_tricks.sliding_window_view(energy, patch_shape)
    held = windows.sum(axis=tuple(range(energy.ndim, 2 * energy.ndim)))
    # Of patches that hold it all, as far as can be told, take the one about its middle.
    outside = (energy.sum() - held.max()) / (energy.size - math.prod(patch_shape))
    corners = np.argwhere(held >= held.max() - outside * max(patch_shape) ** (energy.ndim - 1))
    middle = np.array(ndimage.center_of_mass(energy)) - np.array(patch_shape) // 2
    return corners[np.linalg.norm(corners - middle, axis=1).argmin()]

"""Calcium movies with known cells, rendered on demand."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.special import expit

from chomp.imaging.alignment import align
from chomp.simulation.calcium import simulate_calcium

_NEUROPIL_COMPONENTS = 4
_MIN_SPACING = 0.7  # between centres, in diameters: neighbours overlap


@dataclass(frozen=True)
class SimulatedMovie:
    """A movie of photon counts that is rendered when sliced, and its truth.

    A frame is the same however often, and in whichever slice, it is asked for.

    Attributes
    ----------
    locations : (n_cells, 2)
        Centres as row, column.
    masks : sparse (n_cells, n_rows * n_columns)
        Each cell's photons at rest.
    active : (n_cells,) of bool
    calcium, spikes : (n_frames, n_cells)
        Each cell's ΔF/F and spike counts.
    shifts : (n_frames, 2)
        How far the scene has moved down and to the right.
    """

    shape: tuple[int, int, int]
    locations: np.ndarray
    masks: sparse.csr_array
    active: np.ndarray
    calcium: np.ndarray
    spikes: np.ndarray
    shifts: np.ndarray
    _neuropil_images: np.ndarray  # with a margin, which motion brings into view
    _neuropil_levels: np.ndarray
    _bleaching: np.ndarray
    _seed: int
    dtype: np.dtype = np.dtype(np.uint16)  # noqa: RUF009

    def __getitem__(self, frames: slice, /) -> np.ndarray:
        indices = range(self.shape[0])[frames]
        movie = np.empty((len(indices), *self.shape[1:]), self.dtype)
        margin = (self._neuropil_images.shape[1] - self.shape[1]) // 2
        field = np.s_[margin:-margin, margin:-margin]
        by_pixel = self.masks.T
        for frame, t in zip(movie, indices, strict=True):
            scene = np.tensordot(self._neuropil_levels[t], self._neuropil_images, 1)
            scene[field] += (by_pixel @ (1 + self.calcium[t])).reshape(frame.shape)
            moved = align(scene[None], -self.shifts[t : t + 1])[0]
            rate = np.maximum(moved[field] * self._bleaching[t], 0)
            frame[:] = np.random.default_rng([self._seed, 1, t]).poisson(rate)
        return movie


def simulate_movie(
    *,
    field_shape: tuple[int, int] = (256, 256),
    n_frames: int = 2000,
    n_cells: int = 150,
    diameter: float = 10.0,
    frame_rate: float = 10.0,
    silent_fraction: float = 0.2,
    ring_fraction: float = 0.7,
    photons: float = 2.0,
    neuropil: float = 1.0,
    max_shift: float = 0.0,
    bleaching: float = 0.0,
    seed: int = 0,
) -> SimulatedMovie:
    """Simulate a two-photon movie: cells on a fluctuating neuropil, with shot noise.

    Cells differ in size, shape, brightness and firing rate, and neighbours overlap.

    Parameters
    ----------
    field_shape, n_frames, n_cells
        The size of the movie and the number of cells in it.
    diameter, frame_rate
        The typical cell's width in pixels, and frames per second.
    silent_fraction, ring_fraction
        The share of cells that never fire, and of those with a dark nucleus.
    photons
        The mean count of a pixel in a frame, at rest and before bleaching.
    neuropil
        The background's brightness as a multiple of a typical cell's at rest.
    max_shift
        The largest rigid shift along each axis, in pixels.
    bleaching
        The fraction of the light that has been lost by the last frame.
    seed
        The same seed gives the same cells and activity, whatever the motion and bleaching.
    """
    fractions = (silent_fraction, ring_fraction, bleaching)
    if not all(0 <= fraction <= 1 for fraction in fractions):
        raise ValueError("silent_fraction, ring_fraction and bleaching must lie from 0 to 1")
    if min(*field_shape, n_frames, diameter, photons, neuropil) <= 0 or min(n_cells, max_shift) < 0:
        raise ValueError("sizes, photons and neuropil must be positive")
    rng = np.random.default_rng([seed, 0])
    locations = _scatter(rng, n_cells, field_shape, diameter)
    masks = _masks(rng, locations, field_shape, diameter, ring_fraction)
    active = rng.permutation(n_cells) >= round(silent_fraction * n_cells)
    rates = active * rng.lognormal(np.log(0.2), 0.7, n_cells)
    truth = simulate_calcium(
        rng, n_frames=n_frames, n_traces=n_cells, frame_rate=frame_rate, spike_rate_hz=rates
    )
    calcium = truth.calcium * rng.uniform(0.5, 1.2, n_cells)

    images, levels = _neuropil(rng, n_frames, field_shape, diameter, frame_rate)
    margin = int(max_shift) + 2
    images = np.pad(images, [(0, 0), (margin, margin), (margin, margin)], mode="reflect")
    scale = photons / (neuropil + masks.sum() / np.prod(field_shape))
    return SimulatedMovie(
        shape=(n_frames, *field_shape),
        locations=locations,
        masks=scale * masks,
        active=active,
        calcium=calcium.astype(np.float32),
        spikes=truth.spikes.astype(np.float32),
        shifts=max_shift * _motion(rng, n_frames, frame_rate),
        _neuropil_images=(scale * neuropil * images).astype(np.float32),
        _neuropil_levels=levels.astype(np.float32),
        _bleaching=(1 - bleaching) ** np.linspace(0, 1, n_frames),
        _seed=seed,
    )


def _scatter(
    rng: np.random.Generator, n_cells: int, field_shape: tuple[int, int], diameter: float
) -> np.ndarray:
    locations = np.empty((0, 2))
    inset = np.minimum(diameter / 3, (np.array(field_shape) - 1) / 2)
    for _ in range(100 * n_cells):
        location = rng.uniform(inset, np.array(field_shape) - 1 - inset)
        if np.all(np.hypot(*(locations - location).T) >= _MIN_SPACING * diameter):
            locations = np.vstack([locations, location])
        if len(locations) == n_cells:
            break
    if len(locations) < n_cells:
        raise ValueError(f"{n_cells} cells {diameter:g} pixels wide do not fit in {field_shape}")
    return locations


def _masks(
    rng: np.random.Generator,
    locations: np.ndarray,
    field_shape: tuple[int, int],
    diameter: float,
    ring_fraction: float,
) -> sparse.csr_array:
    """Draw soft ellipses, some with a nucleus that is a little off centre."""
    rows, columns = np.indices(field_shape).reshape(2, -1)
    masks = [sparse.csr_array((0, rows.size))]
    for row, column in locations:
        near = np.flatnonzero((abs(rows - row) < diameter) & (abs(columns - column) < diameter))
        offset = rows[near] - row + 1j * (columns[near] - column)
        offset *= np.exp(2j * np.pi * rng.random()) / (diameter / 2 * rng.uniform(0.85, 1.15))
        stretch = rng.uniform(1, 1.15)
        offset = offset.real / stretch + 1j * offset.imag * stretch
        nucleus = expit((0.5 - abs(offset - rng.normal(0, 0.07) - 1j * rng.normal(0, 0.07))) / 0.08)
        depth = rng.uniform(0.6, 0.9) * (rng.random() < ring_fraction)
        light = expit((1 - abs(offset)) / 0.08) * (1 - depth * nucleus)
        kept = light > 0.02
        entries = (light[kept] * rng.lognormal(0, 0.35), near[kept], [0, kept.sum()])
        masks.append(sparse.csr_array(entries, shape=(1, rows.size)))
    return sparse.vstack(masks, format="csr")


def _smooth_noise(
    rng: np.random.Generator, shape: tuple[int, ...], width: tuple[float, ...]
) -> np.ndarray:
    """Draw a smooth Gaussian field of unit variance."""
    spectrum = ndimage.fourier_gaussian(np.fft.fftn(rng.standard_normal(shape)), width)
    field = np.fft.ifftn(spectrum).real
    return field / np.sqrt(np.mean(field**2))


def _neuropil(
    rng: np.random.Generator,
    n_frames: int,
    field_shape: tuple[int, int],
    diameter: float,
    frame_rate: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw broad, finely textured images that sum to about 1, and how bright each is in time."""
    n = _NEUROPIL_COMPONENTS
    images = np.exp(0.5 * _smooth_noise(rng, (n, *field_shape), (0, 3 * diameter, 3 * diameter)))
    images *= np.exp(0.04 * _smooth_noise(rng, field_shape, (diameter / 6, diameter / 6)))
    levels = _smooth_noise(rng, (n_frames, n + 1), (0.5 * frame_rate, 0))
    return images / images.sum(axis=0).mean(), np.exp(0.15 * (levels[:, :n] + levels[:, n:]))


def _motion(rng: np.random.Generator, n_frames: int, frame_rate: float) -> np.ndarray:
    """Draw drift and jitter that reach 1 at most, about a median of 0."""
    path = _smooth_noise(rng, (n_frames, 2), (frame_rate, 0)) + rng.normal(0, 0.5, (n_frames, 2))
    return np.clip((path - np.median(path, axis=0)) / 2.5, -1, 1)

"""Calcium movies with known cells, rendered on demand."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage, sparse
from scipy.special import expit

from chomp.imaging.alignment import align
from chomp.simulation.calcium import simulate_calcium
from chomp.simulation.movie_flaws import MovieFlaws, random_warps

_NEUROPIL_COMPONENTS = 4
_SPIKE_RATE_HZ = 0.2  # the median over the cells that fire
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
    local_shifts : (n_frames, 2, n_knot_rows, n_knot_columns)
        Its non-rigid motion, on a grid from corner to corner. There are no knots if it has none.
    """

    shape: tuple[int, int, int]
    locations: np.ndarray
    masks: sparse.csr_array
    active: np.ndarray
    calcium: np.ndarray
    spikes: np.ndarray
    shifts: np.ndarray
    local_shifts: np.ndarray
    _neuropil_images: np.ndarray  # with a margin, which motion brings into view
    _neuropil_levels: np.ndarray
    _bleaching: np.ndarray
    _resting_light: float
    _flaws: MovieFlaws
    _seed: int

    @property
    def dtype(self) -> np.dtype:
        """``uint16``, or ``float32`` if a flaw changes the counts."""
        return self._flaws.dtype

    def __getitem__(self, frames: slice, /) -> np.ndarray:
        indices = range(self.shape[0])[frames]
        movie = np.empty((len(indices), *self.shape[1:]), self.dtype)
        margin = (self._neuropil_images.shape[1] - self.shape[1]) // 2
        field = np.s_[margin:-margin, margin:-margin]
        by_pixel = self.masks.T
        for frame, t in zip(movie, indices, strict=True):
            scene = np.tensordot(self._neuropil_levels[t], self._neuropil_images, 1)
            scene[field] += (by_pixel @ (self._resting_light + self.calcium[t])).reshape(
                frame.shape
            )
            moved = align(scene[None], -self.shifts[t : t + 1], -self.local_shifts[t : t + 1])[0]
            rate = np.maximum(moved[field] * self._bleaching[t], 0)
            rng = np.random.default_rng([self._seed, 1, t])
            frame[:] = rng.poisson(rate)
            self._flaws.apply(frame, t, self.shape[0], rng)
        return movie


def simulate_movie(
    *,
    field_shape: tuple[int, int] = (256, 256),
    n_frames: int = 2000,
    n_cells: int = 150,
    diameter: float | tuple[float, float] = 10.0,
    frame_rate: float = 10.0,
    silent_fraction: float = 0.2,
    ring_fraction: float = 0.7,
    photons: float = 2.0,
    neuropil: float = 1.0,
    max_shift: float = 0.0,
    bleaching: float = 0.0,
    burst_fraction: float = 0.0,
    resting_light: float = 1.0,
    local_motion: float = 0.0,
    scan_offset: int = 0,
    flash_interval: int = 0,
    saturated_frames: int = 0,
    gain_step: float = 1.0,
    dark_level: float = 0.0,
    missing_border: int = 0,
    seed: int = 0,
) -> SimulatedMovie:
    """Simulate a two-photon movie: cells on a fluctuating neuropil, with shot noise.

    Cells differ in size, shape, brightness and firing rate, and neighbours overlap.

    Parameters
    ----------
    field_shape, n_frames, n_cells
        The size of the movie and the number of cells in it.
    diameter, frame_rate
        The typical cell's width in pixels, or its height and width, and frames per second.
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
    burst_fraction
        The share of the spikes that fall in bursts common to all the cells that fire.
    resting_light
        Scales the cells' light at rest. At 0 they show only when they fire.
    local_motion
        The spread of the non-rigid motion, in pixels.
    scan_offset
        How many pixels the odd rows lie to the right of the even ones.
    flash_interval
        Photostimulation floods a band of rows once in this many frames. 0 means never.
    saturated_frames
        The number of frames in which every pixel reads 65,535.
    gain_step
        The factor by which the gain changes half-way through.
    dark_level
        What a pixel reads with no light.
    missing_border
        Up to this many rows and columns at the edge are NaN, as after another tool's registration.
    seed
        The same seed gives the same cells and activity, whatever the motion and the flaws.
    """
    fractions = {"silent_fraction": silent_fraction, "ring_fraction": ring_fraction}
    fractions |= {"bleaching": bleaching, "burst_fraction": burst_fraction}
    for name, fraction in fractions.items():
        if not 0 <= fraction <= 1:
            raise ValueError(f"`{name}` must lie from 0 to 1, not {fraction}")
    cell_size = np.broadcast_to(np.array(diameter, float), 2)
    if min(*field_shape, n_frames, *cell_size, photons, neuropil) <= 0:
        raise ValueError("sizes, `photons` and `neuropil` must be positive")
    if min(n_cells, max_shift, local_motion, resting_light) < 0:
        raise ValueError("`n_cells`, `resting_light` and the motion cannot be negative")
    flaws = MovieFlaws(
        scan_offset, flash_interval, saturated_frames, gain_step, dark_level, missing_border
    )
    # What is optional has generators of its own, and so leaves the rest of the movie as it is.
    rng, burst_rng, warp_rng = (np.random.default_rng([seed, stream]) for stream in (0, 2, 3))
    locations = _scatter(rng, n_cells, field_shape, cell_size)
    masks = _masks(rng, locations, field_shape, cell_size, ring_fraction)
    active = rng.permutation(n_cells) >= round(silent_fraction * n_cells)
    rates = active * rng.lognormal(np.log(_SPIKE_RATE_HZ), 0.7, n_cells) * (1 - burst_fraction)
    fire = partial(simulate_calcium, n_frames=n_frames, frame_rate=frame_rate)
    own = fire(rng, n_traces=n_cells, spike_rate_hz=rates)
    bursts = fire(burst_rng, spike_rate_hz=_SPIKE_RATE_HZ * burst_fraction)
    calcium = (own.calcium + active * bursts.calcium) * rng.uniform(0.5, 1.2, n_cells)

    images, levels = _neuropil(rng, n_frames, field_shape, cell_size, frame_rate)
    warps = np.zeros((n_frames, 2, 0, 0), np.float32)
    if local_motion:
        warps = local_motion * random_warps(warp_rng, n_frames)
    margin = int(max_shift + np.abs(warps).max(initial=0)) + 2
    images = np.pad(images, [(0, 0), (margin, margin), (margin, margin)], mode="reflect")
    scale = photons / (neuropil + masks.sum() / np.prod(field_shape))
    return SimulatedMovie(
        shape=(n_frames, *field_shape),
        locations=locations,
        masks=scale * masks,
        active=active,
        calcium=calcium.astype(np.float32),
        spikes=(own.spikes + active * bursts.spikes).astype(np.float32),
        shifts=max_shift * _motion(rng, n_frames, frame_rate),
        local_shifts=warps,
        _neuropil_images=(scale * neuropil * images).astype(np.float32),
        _neuropil_levels=levels.astype(np.float32),
        _bleaching=(1 - bleaching) ** np.linspace(0, 1, n_frames),
        _resting_light=resting_light,
        _flaws=flaws,
        _seed=seed,
    )


def _scatter(
    rng: np.random.Generator, n_cells: int, field_shape: tuple[int, int], cell_size: np.ndarray
) -> np.ndarray:
    locations = np.empty((0, 2))
    inset = np.minimum(cell_size / 3, (np.array(field_shape) - 1) / 2)
    for _ in range(100 * n_cells):
        location = rng.uniform(inset, np.array(field_shape) - 1 - inset)
        if np.all(np.hypot(*((locations - location) / cell_size).T) >= _MIN_SPACING):
            locations = np.vstack([locations, location])
        if len(locations) == n_cells:
            break
    if len(locations) < n_cells:
        raise ValueError(
            f"{n_cells} cells {cell_size[1]:g} pixels wide do not fit in {field_shape}"
        )
    return locations


def _masks(
    rng: np.random.Generator,
    locations: np.ndarray,
    field_shape: tuple[int, int],
    cell_size: np.ndarray,
    ring_fraction: float,
) -> sparse.csr_array:
    """Draw soft ellipses, some with a nucleus that is a little off centre."""
    rows, columns = np.indices(field_shape).reshape(2, -1)
    masks = [sparse.csr_array((0, rows.size))]
    height, width = cell_size
    for row, column in locations:
        near = np.flatnonzero((abs(rows - row) < height) & (abs(columns - column) < width))
        offset = (rows[near] - row) / height + 1j * (columns[near] - column) / width
        offset *= 2 * np.exp(2j * np.pi * rng.random()) / rng.uniform(0.85, 1.15)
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
    cell_size: np.ndarray,
    frame_rate: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw broad, finely textured images that sum to about 1, and how bright each is in time."""
    n = _NEUROPIL_COMPONENTS
    images = np.exp(0.5 * _smooth_noise(rng, (n, *field_shape), (0, *3 * cell_size)))
    images *= np.exp(0.04 * _smooth_noise(rng, field_shape, tuple(cell_size / 6)))
    levels = _smooth_noise(rng, (n_frames, n + 1), (0.5 * frame_rate, 0))
    return images / images.sum(axis=0).mean(), np.exp(0.15 * (levels[:, :n] + levels[:, n:]))


def _motion(rng: np.random.Generator, n_frames: int, frame_rate: float) -> np.ndarray:
    """Draw drift and jitter that reach 1 at most, about a median of 0."""
    path = _smooth_noise(rng, (n_frames, 2), (frame_rate, 0)) + rng.normal(0, 0.5, (n_frames, 2))
    return np.clip((path - np.median(path, axis=0)) / 2.5, -1, 1)

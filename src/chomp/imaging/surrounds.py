"""Learn how much of the light around a cell gets into its trace.

No set of masks explains a real movie. A neighbour's halo, or a process too faint to be found,
leaks into a cell's least-squares trace or makes it dip. Such light also shows in what the fit
leaves around the cell, so the leak can be predicted from there and subtracted.
"""

import numpy as np
from scipy import sparse

from chomp.imaging import tuning
from chomp.imaging.grid import Grid

_BLOCKS_PER_DIAMETER = 2.5
REACH = 5  # of a surround from its cell, in blocks
SIDE = 2 * REACH + 1
_BINS_PER_PATTERN = 4
_MAX_PERSISTENCE = 0.9
_N_ROUNDS = 3


def block_grid(field_shape: tuple[int, ...], cell_size: float | np.ndarray) -> Grid:
    """Return the blocks over which a surround's light is averaged."""
    scale = np.broadcast_to(cell_size, 2) / _BLOCKS_PER_DIAMETER
    return Grid(field_shape, scale, _BLOCKS_PER_DIAMETER)


def block_numbers(locations: np.ndarray, blocks: Grid) -> np.ndarray:
    """Number the ``(n_cells, SIDE, SIDE)`` blocks about each cell; those off the field get -1."""
    centres = np.rint(blocks.from_field(locations)).astype(int)
    places = centres.T[:, :, None, None] + np.indices((SIDE, SIDE))[:, None] - REACH
    inside = np.all((places >= 0) & (places < np.reshape(blocks.shape, (2, 1, 1, 1))), axis=0)
    return np.where(inside, np.ravel_multi_index(tuple(places), blocks.shape, mode="clip"), -1)


def as_filters(surrounds: np.ndarray, locations: np.ndarray, blocks: Grid) -> sparse.csr_array:
    """Lay each cell's weights on the blocks, as ``(n_cells, n_blocks)``."""
    numbers = block_numbers(locations, blocks)
    used = (numbers >= 0) & (surrounds != 0)
    entries = surrounds[used], (used.nonzero()[0], numbers[used])
    return sparse.csr_array(entries, (len(locations), np.prod(blocks.shape)))


def fit_surround(trace: np.ndarray, light: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """Return the weights by which the surround best predicts a trace between its spikes.

    They are zero unless the prediction is far better than chance would make it.

    Parameters
    ----------
    trace : (n_bins,)
    light, resting : (n_bins, n_blocks) and (n_blocks,)
        What the fit leaves in each bin and in the mean image.
    """
    # Taking out the calcium's decay leaves the cell's own activity in a few bins alone.
    persistence = np.clip(trace[1:] @ trace[:-1] / (trace @ trace or np.inf), 0, _MAX_PERSISTENCE)
    steps, changes = (values[1:] - persistence * values[:-1] for values in (trace, light))
    # Blind to the cell's own halo and to the mean, the weights change neither gain nor level.
    halo = (steps * ~_quiet(steps)) @ changes
    blind = np.linalg.qr(np.column_stack([halo, resting]))[0]
    patterns, noise = _patterns(light - light @ blind @ blind.T)
    n_patterns = patterns.shape[1]
    if not n_patterns:
        return np.zeros(len(resting))

    predictors, left = changes @ patterns, steps
    ridge = tuning.SURROUND_RIDGE * noise * np.eye(n_patterns)
    for _ in range(_N_ROUNDS):
        quiet = _quiet(left)
        if quiet.sum() <= 2 * n_patterns:
            return np.zeros(len(resting))
        design = predictors[quiet] - predictors[quiet].mean(axis=0)
        weights = np.linalg.solve(design.T @ design + ridge, design.T @ steps[quiet])
        left = steps - predictors @ weights
    by_chance = np.exp(tuning.SURROUND_PENALTY * (n_patterns + 2) / quiet.sum())
    return patterns @ weights * (steps[quiet].var() > by_chance * left[quiet].var())


def _quiet(steps: np.ndarray) -> np.ndarray:
    """Mark the bins without a spike in them or just before, judging noise by the lower half."""
    low, middle = np.percentile(steps, [16, 50])
    quiet = steps < middle + tuning.SPIKE_HEIGHT * (middle - low)
    return quiet & np.append(True, quiet[:-1])


def _patterns(light: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the leading principal components, and the energy of one that is mere noise.

    Wherever some stand clear of the noise, about as many more lie just within it.
    """
    n_bins, n_blocks = light.shape
    energies, vectors = np.linalg.eigh(light.T @ light)
    noise = float(np.median(energies[-min(light.shape) :]))
    edge = (1 + np.sqrt(min(light.shape) / max(light.shape))) ** 2  # of Marchenko and Pastur's law
    n_clear = np.sum(energies > edge * noise) if noise > 0 else 0
    count = min(2 * n_clear, n_blocks // 2, n_bins // _BINS_PER_PATTERN)
    return vectors[:, n_blocks - count :], noise

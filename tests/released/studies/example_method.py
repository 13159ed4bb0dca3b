"""A method of one's own, which quick.yaml names as ``example_method:strongest``."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def strongest(
    frames: np.ndarray, basis: np.ndarray, *, n_sources: int | None, noise_std: float | None
) -> np.ndarray:
    """Return the centres whose projections on the atoms have the most power, best first."""
    patch_shape = basis.shape[1:]
    patches = sliding_window_view(frames, patch_shape, axis=tuple(range(1, frames.ndim)))
    projections = np.tensordot(patches, np.moveaxis(basis, 0, -1), len(patch_shape))
    power = np.square(projections).sum(axis=(0, -1))
    best = np.argsort(-power, axis=None)[:n_sources]
    return np.column_stack(np.unravel_index(best, power.shape)) + np.array(patch_shape) // 2

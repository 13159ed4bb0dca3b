"""The few shapes that best describe many patches: the core of learning a basis."""

import numpy as np
from numpy.typing import ArrayLike


def leading_atoms(patches: np.ndarray, n_atoms: int, weights: ArrayLike = 1.0) -> np.ndarray:
    """Return the orthonormal atoms whose span comes closest to the patches, best first.

    Each of ``patches``, ``(n, *patch_shape)``, counts by its weight and not by its brightness,
    so that one strong source cannot decide the basis. No atom has a negative sum.
    """
    flat = patches.reshape(len(patches), -1)
    lengths = np.linalg.norm(flat, axis=1)
    scales = np.sqrt(weights) / np.where(lengths > 0, lengths, np.inf)
    rows = flat * scales[:, None]
    atoms = np.linalg.svd(rows, full_matrices=len(rows) < n_atoms).Vh[:n_atoms]
    atoms *= np.where(atoms.sum(axis=1, keepdims=True) < 0, -1, 1)
    return atoms.reshape(-1, *patches.shape[1:])

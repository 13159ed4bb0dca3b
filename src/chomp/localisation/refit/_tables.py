"""The arrays that refit's kernels work on."""

from typing import NamedTuple

import numpy as np


class Geometry(NamedTuple):
    """Steps in the padded grid, in which everything is addressed by its centre's slot.

    Attributes
    ----------
    window
        To each pixel of the window.
    lag_of
        For each of those, its place in the box of lags that indexes a row of covariances.
    patch
        To each pixel of a patch.
    reach
        To each centre whose patch touches the window.
    rivals
        To each centre whose patch overlaps this one.
    moves
        To the centres that a source tries in one move: its rivals, or the adjacent ones.
    window_index
        Which pixel of the window a step leads to, or −1. Its middle is the step 0.
    """

    window: np.ndarray
    lag_of: np.ndarray
    patch: np.ndarray
    reach: np.ndarray
    rivals: np.ndarray
    moves: np.ndarray
    window_index: np.ndarray


class Data(NamedTuple):
    """The atoms, and the moments by slot. Outside the field, ``weight`` is 0 and ``row`` −1.

    ``correlation`` is as `noise_correlation` returns it. The mean is as precise as
    ``mean_frames`` frames of noise would make it. A score over ``misfit_from`` is lowered by
    what the neighbours' misfit could explain.
    """

    atoms: np.ndarray
    n_frames: int
    mean_frames: float
    misfit_from: float
    correlation: np.ndarray
    mean: np.ndarray
    weight: np.ndarray
    row: np.ndarray
    covariance: np.ndarray


class State(NamedTuple):
    """By slot: its score, may it be a source, is it one, and have its neighbours changed.

    Scores are kept up to date for the sources and the ``watched`` slots; ``stale`` marks those due.
    """

    score: np.ndarray
    allowed: np.ndarray
    watched: np.ndarray
    chosen: np.ndarray
    unsettled: np.ndarray
    stale: np.ndarray


class Scratch(NamedTuple):
    """Working space: orthonormal vectors in the window, and the candidate's in the lag box."""

    weight: np.ndarray
    vectors: np.ndarray
    filters: np.ndarray
    matrix: np.ndarray
    means: np.ndarray

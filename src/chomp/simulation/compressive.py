"""States with sparse innovations, measured through random matrices."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class CompressiveScene:
    """``measurements[t] = matrices[t] @ states[t] + noise``, and the truth behind them."""

    measurements: list[np.ndarray]
    matrices: list[np.ndarray]
    states: np.ndarray
    innovations: np.ndarray
    sparsity: np.ndarray
    """The number of non-zero innovations in each frame."""


def simulate_compressive(
    rng: np.random.Generator,
    *,
    n_frames: int = 200,
    n_states: int = 200,
    transition: float = 0.95,
    first_sparsity: int = 20,
    sparsity: int = 4,
    n_first_measurements: int = 75,
    n_measurements: int = 15,
    noise_std: float = 0.01,
    signed: bool = True,
    new_matrices: bool = True,
) -> CompressiveScene:
    """Simulate a compressible state-space model. The defaults are the example of the FCSS talk.

    Innovations are standard normal, or the absolute values of such unless ``signed``. The matrices
    are Gaussian, with columns of about unit norm. Without ``new_matrices``, each frame's is made of
    the first rows of one matrix.
    """
    counts = np.array([first_sparsity] + [sparsity] * (n_frames - 1))
    if counts.max() > n_states:
        raise ValueError(f"a frame cannot have {counts.max()} innovations in {n_states} states")
    innovations, states = np.zeros((2, n_frames, n_states))
    for t, count in enumerate(counts):
        sizes = rng.standard_normal(count)
        innovations[t, rng.choice(n_states, count, replace=False)] = sizes if signed else abs(sizes)
        states[t] = transition * states[t - 1] + innovations[t]
    heights = [n_first_measurements] + [n_measurements] * (n_frames - 1)
    reused = rng.standard_normal((max(heights), n_states))
    matrices = [
        (rng.standard_normal((n, n_states)) if new_matrices else reused[:n]) / np.sqrt(n)
        for n in heights
    ]
    measurements = [
        matrix @ state + noise_std * rng.standard_normal(len(matrix))
        for matrix, state in zip(matrices, states, strict=True)
    ]
    return CompressiveScene(measurements, matrices, states, innovations, counts)


def random_projections(
    rng: np.random.Generator, traces: np.ndarray, n_projections: int
) -> tuple[np.ndarray, np.ndarray]:
    """Project each frame of the traces on new random directions; return values and matrices.

    The directions are orthonormal, so white noise in the traces stays white and keeps its level.
    """
    n_frames, n_traces = traces.shape
    if n_projections > n_traces:
        raise ValueError(f"{n_traces} traces have no {n_projections} independent projections")
    directions = np.linalg.qr(rng.standard_normal((n_frames, n_traces, n_projections))).Q
    matrices = np.ascontiguousarray(directions.swapaxes(1, 2))
    return np.einsum("tnp,tp->tn", matrices, traces), matrices

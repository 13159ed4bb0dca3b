"""The fast path against Eqs. 6–13 of the paper, written out with their M^r tensors."""

from functools import reduce
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import kstat

import chomp


def arrangements(count, *tensors):
    """Sum an outer product over the `count` distinct ways to place its indices."""
    outer = reduce(np.multiply.outer, tensors)
    return count * np.mean([outer.transpose(p) for p in permutations(range(outer.ndim))], axis=0)


def k_statistic(y, order):
    """Eq. 6, and Stuart and Ord's k₄."""
    n = len(y)
    s1, s2, s3, s4 = (
        sum(reduce(np.multiply.outer, [frame] * r) for frame in y) if r <= order else None
        for r in (1, 2, 3, 4)
    )
    if order == 1:
        return s1 / n
    if order == 2:
        return (n * s2 - arrangements(1, s1, s1)) / (n * (n - 1))
    if order == 3:
        numerator = n**2 * s3 - n * arrangements(3, s2, s1) + arrangements(2, s1, s1, s1)
        return numerator / (n * (n - 1) * (n - 2))
    numerator = (
        n**2 * (n + 1) * s4
        - n * (n + 1) * arrangements(4, s3, s1)
        - n * (n - 1) * arrangements(3, s2, s2)
        + n * arrangements(12, s2, s1, s1)
        - arrangements(6, s1, s1, s1, s1)
    )
    return numerator / (n * (n - 1) * (n - 2) * (n - 3))


def kronecker_power(matrix, order):
    return reduce(np.kron, [matrix] * order)


class Literal:
    def __init__(self, frames, basis, order):
        self.n_frames, self.orders = len(frames), range(1, order + 1)
        self.atoms = basis.reshape(len(basis), -1).T
        pixels = np.arange(frames[0].size).reshape(frames.shape[1:])
        windows = np.lib.stride_tricks.sliding_window_view(pixels, basis.shape[1:])
        self.patches = windows.reshape(-1, len(self.atoms))
        self.centres = np.column_stack(
            np.unravel_index(self.patches[:, len(self.atoms) // 2], pixels.shape)
        )
        flat = frames.reshape(len(frames), -1)
        self.b = {r: kronecker_power(self.atoms, r) for r in self.orders}
        self.z = {  # Eq. 11
            r: np.array([k_statistic(flat[:, p], r).ravel() @ self.b[r] for p in self.patches])
            for r in self.orders
        }

    def pursue(self, n_sources, noise_std):
        m, k = self.atoms.shape
        variance = {r: (m**r - k**r) * noise_std ** (2 * r) / self.n_frames for r in self.orders}
        z, picks = {r: z.copy() for r, z in self.z.items()}, {}
        while len(picks) < n_sources:
            x = {r: np.linalg.solve(b.T @ b, z[r].T).T for r, b in self.b.items()}
            gains = sum((x[r] * z[r]).sum(axis=1) / variance[r] for r in self.orders)  # Eq. 12
            pick = gains.argmax()
            picks.setdefault(pick, gains[pick])
            for position, patch in enumerate(self.patches):
                shift = np.equal.outer(patch, self.patches[pick])
                for r, b in self.b.items() if shift.any() else ():
                    shifted = kronecker_power(shift, r) @ (b @ x[r][pick])
                    z[r][position] -= b.T @ shifted  # Eq. 13
        return self.centres[list(picks)], list(picks.values())


def without_background(frames, basis):
    return frames - (frames.mean(axis=0) - chomp.cumulants(frames, basis, order=1).mean).mean()


@pytest.mark.parametrize(
    ("n_dims", "n_atoms", "order"), [(1, 2, 4), (1, 3, 4), (1, 1, 3), (2, 2, 4), (3, 3, 2)]
)
def test_cumulants_equal_the_projected_patch_tensors(small_field, n_dims, n_atoms, order):
    frames, basis, _ = small_field(n_dims, n_atoms, n_frames=25)
    cumulants = chomp.cumulants(frames, basis, order=order)
    for r, expected in Literal(without_background(frames, basis), basis, order).z.items():
        actual = cumulants.tensor(r).reshape(expected.shape)
        np.testing.assert_allclose(actual, expected, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("n_dims", "order", "n_sources"),
    [(1, 1, 8), (1, 2, 8), (1, 3, 8), (1, 4, 8), (2, 3, 8), (2, 4, 3)],
)
def test_picks_and_gains_equal_the_literal_pursuit(small_field, n_dims, order, n_sources):
    frames, basis, _ = small_field(n_dims, n_frames=25)
    literal = Literal(without_background(frames, basis), basis, order)
    locations, gains = literal.pursue(n_sources, noise_std=1.3)
    found = chomp.localise(frames, basis, order=order, n_sources=n_sources, noise_std=1.3)
    np.testing.assert_array_equal(found.locations, locations)
    np.testing.assert_allclose(found.scores, gains, rtol=1e-8)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_the_diagonal_is_scipys_k_statistic(small_field, dtype, tolerance):
    frames, basis, _ = small_field(1, n_frames=700)
    cumulants = chomp.cumulants(frames.astype(dtype), basis, order=4)
    windows = np.lib.stride_tricks.sliding_window_view(without_background(frames, basis), 5, axis=1)
    for order in (1, 2, 3, 4):
        expected = kstat(windows @ basis.T, order, axis=0)
        diagonal = cumulants.tensor(order)[:, *[np.arange(2)] * order]
        np.testing.assert_allclose(diagonal, expected, atol=tolerance * np.abs(expected).max())


def test_the_background_is_the_level_of_the_pixels_without_sources(rng):
    frames = rng.normal(7, 1, (400, 100))
    frames[:, np.arange(100) % 5 < 3] += rng.uniform(1, 5, 60)
    mean = chomp.cumulants(frames, np.ones((1, 9)), order=1).mean
    np.testing.assert_allclose(frames.mean(axis=0) - mean, 7, atol=0.03)

"""The pursuit and the group lasso in NumPy alone, for one dimension: the peers of our kernels."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def orthonormal(basis):
    return np.linalg.qr(basis.T)[0].T


def k_statistics(frames, atoms):
    """Return orders 1 to 4 as (n_positions, n_atoms ** order), by float32 matrix products."""
    n, n_atoms = len(frames), len(atoms)
    mean = frames.mean(axis=0)
    series = np.ascontiguousarray((frames - mean).T)
    patches = sliding_window_view(series, atoms.shape[1], axis=0).mT
    p = atoms.astype(np.float32) @ patches
    pairs = list(itertools.combinations_with_replacement(range(n_atoms), 2))
    squares = np.empty((len(p), len(pairs), n), np.float32)
    for i, (a, b) in enumerate(pairs):
        np.multiply(p[:, a], p[:, b], out=squares[:, i])
    full = [pairs.index(tuple(sorted(ab))) for ab in itertools.product(range(n_atoms), repeat=2)]
    m2 = (squares @ np.ones(n, np.float32))[:, full].astype(float) / n
    m3 = np.vecdot(squares[:, :, None], p[:, None])[:, full].astype(float) / n
    m4 = np.vecdot(squares[:, :, None], squares[:, None])[:, full][:, :, full].astype(float) / n
    outer = (m2[:, :, None] * m2[:, None]).reshape(-1, *[n_atoms] * 4)
    paired = (outer + outer.swapaxes(2, 3) + outer.swapaxes(2, 4)).reshape(m4.shape)
    orders = (
        sliding_window_view(mean - np.median(mean), atoms.shape[1]) @ atoms.T,
        m2 * n / (n - 1),
        m3 * n**2 / ((n - 1) * (n - 2)),
        ((n + 1) * m4 - (n - 1) * paired) * n**2 / ((n - 1) * (n - 2) * (n - 3)),
    )
    return [order.reshape(len(p), -1) for order in orders]


def pursuit(frames, basis, n_sources, noise_std):
    """Return the centres that CHOMP picks at order 4, with one matrix product for each update."""
    atoms = orthonormal(basis)
    n_atoms, side = atoms.shape
    orders = k_statistics(frames, atoms)
    weights = np.concatenate(
        [
            np.full(n_atoms**r, len(frames) / (side**r - n_atoms**r) / noise_std ** (2 * r))
            for r in (1, 2, 3, 4)
        ]
    )
    overlaps = np.array([[np.correlate(k, j, "full") for k in atoms] for j in atoms]).T.mT
    updates = np.zeros((len(overlaps), len(weights), len(weights)))
    power, start = np.ones((len(overlaps), 1, 1)), 0
    for order in orders:
        size = order.shape[1]
        power = np.einsum("dab,dce->dacbe", power, overlaps).reshape(-1, size, size)
        updates[:, start : start + size, start : start + size] = power
        start += size

    statistics = np.pad(np.hstack(orders), ((side - 1, side - 1), (0, 0)))
    gains = statistics**2 @ weights
    picks = {}
    while len(picks) < n_sources:
        best = int(gains[side - 1 : 1 - side].argmax())
        picks[best] = None
        near = statistics[best : best + len(updates)]
        near -= updates @ near[side - 1]
        gains[best : best + len(updates)] = near**2 @ weights
    return np.array(list(picks)) + side // 2


def group_lasso(frames, basis, penalty, rho, tolerance=1e-4):
    """Return the objective that ADMM reaches at this relative duality gap.

    The frames are cut to a factor of their Gram matrix, and the x-step is one matrix product.
    """
    atoms = orthonormal(basis)
    (n_atoms, side), n_pixels = atoms.shape, frames.shape[1]
    n_positions = n_pixels - side + 1
    design = np.zeros((n_positions, n_atoms, n_pixels))
    for position in range(n_positions):
        design[position, :, position : position + side] = atoms
    design = design.reshape(-1, n_pixels)
    data = frames.T.astype(float)
    if len(frames) > n_pixels:
        data = np.linalg.cholesky(data @ data.T)
    pull = np.linalg.solve(design.T @ design + rho * np.eye(n_pixels), design.T).T

    def norms(x):
        return np.linalg.norm(x.reshape(n_positions, -1), axis=1)

    z = u = np.zeros((len(design), data.shape[1]))
    for step in itertools.count(1):
        x = z - u
        x += pull @ (data - design.T @ x)
        x += u
        z = x * np.repeat(np.maximum(1 - penalty / rho / norms(x), 0), n_atoms)[:, None]
        u = x - z
        if step % 5 == 0:
            residual = data - design.T @ z
            left = np.vdot(residual, residual)
            objective = left / 2 + penalty * norms(z).sum()
            shrink = min(penalty / norms(design @ residual).max(), 1)
            dual = shrink * np.vdot(residual, data) - shrink**2 * left / 2
            if objective - dual <= tolerance * objective:
                return objective

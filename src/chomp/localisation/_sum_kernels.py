"""Kernels that add up products over frames.

Every inner loop runs along neighbouring pixels of the flattened field, so one compiled
version vectorises for any number of atoms and dimensions. A tile of pixels and a group of
frames are sized to stay in the first-level cache, and reach the float64 totals once a block.
"""

import numpy as np
from numba import uintp

from chomp.compiled import kernel

TILE = 256
GROUP = 4  # frames a step, and taps a step: the loops below are unrolled to match


@kernel
def centre(
    chunk: np.ndarray,
    reference: np.ndarray,
    gain: np.ndarray,
    block: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Write ``(chunk − reference) · gain`` to ``block``; add it and its square to ``totals``."""
    n_frames, n_pixels = chunk.shape
    sums = np.zeros(n_pixels, block.dtype)
    squares = np.zeros(n_pixels, block.dtype)
    for t in range(n_frames):
        for i in range(n_pixels):
            block[t, i] = (chunk[t, i] - reference[i]) * gain[i]
        for i in range(n_pixels):
            sums[i] += block[t, i]
            squares[i] += block[t, i] * block[t, i]
    for i in range(n_pixels):
        totals[0, i] += sums[i]
        totals[1, i] += squares[i]


@kernel
def project(
    frame: np.ndarray, start: int, n: int, taps: np.ndarray, atoms: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out[k, i]`` to ``Σ_j atoms[k, j] · frame[start + i + taps[j]]``, for i below n.

    Atoms come in pairs and taps in fours, padded with zeros.
    """
    for k in range(0, len(atoms), 2):
        first, second = out[k], out[k + 1]
        for i in range(n):
            first[i] = 0
            second[i] = 0
        for j in range(0, len(taps), GROUP):
            a0, a1, a2, a3 = atoms[k, j], atoms[k, j + 1], atoms[k, j + 2], atoms[k, j + 3]
            b0, b1 = atoms[k + 1, j], atoms[k + 1, j + 1]
            b2, b3 = atoms[k + 1, j + 2], atoms[k + 1, j + 3]
            # Unsigned indices spare the test for negative ones, which would stop vectorisation.
            s0, s1 = uintp(start + taps[j]), uintp(start + taps[j + 1])
            s2, s3 = uintp(start + taps[j + 2]), uintp(start + taps[j + 3])
            for i in range(uintp(n)):
                y0, y1, y2, y3 = frame[s0 + i], frame[s1 + i], frame[s2 + i], frame[s3 + i]
                first[i] += a0 * y0 + a1 * y1 + a2 * y2 + a3 * y3
                second[i] += b0 * y0 + b1 * y1 + b2 * y2 + b3 * y3


@kernel
def add_power_sums(
    block: np.ndarray,
    taps: np.ndarray,
    atoms: np.ndarray,
    pairs: np.ndarray,
    factors: np.ndarray,
    starts: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the products of projections to ``totals``, for the tiles that begin at ``starts``.

    The rows of a frame are its projections, then their products in ``pairs``, then ones.
    Any power sum up to order 4 is a product of two such rows, which ``factors`` names.
    """
    rows = np.ones((GROUP, len(atoms) + len(pairs) + 1, TILE), block.dtype)
    for start in starts:
        n = min(TILE, totals.shape[1] - start)
        sums = np.zeros((len(factors), TILE), block.dtype)
        for t in range(0, len(block), GROUP):
            for f in range(GROUP):
                project(block[t + f], start, TILE, taps, atoms, rows[f])
                for p in range(len(pairs)):
                    a, b, c = pairs[p, 0], pairs[p, 1], len(atoms) + p
                    for i in range(TILE):
                        rows[f, c, i] = rows[f, a, i] * rows[f, b, i]
            for m in range(len(factors)):
                a, b = factors[m, 0], factors[m, 1]
                for i in range(TILE):
                    sums[m, i] += (
                        rows[0, a, i] * rows[0, b, i]
                        + rows[1, a, i] * rows[1, b, i]
                        + rows[2, a, i] * rows[2, b, i]
                        + rows[3, a, i] * rows[3, b, i]
                    )
        for m in range(len(factors)):
            total = totals[m, start:]
            for i in range(n):
                total[i] += sums[m, i]


@kernel
def add_lagged_products(
    block: np.ndarray, lags: np.ndarray, starts: np.ndarray, totals: np.ndarray
) -> None:
    """Add ``Σ_t block[t, i] · block[t, i + lags[j]]`` to ``totals[i, j]``."""
    n_pixels = len(totals)
    for start in starts:
        for first in range(0, len(lags), 32):
            n_lags = min(32, len(lags) - first)
            sums = np.zeros((n_lags, TILE), block.dtype)
            for t in range(0, len(block), GROUP):
                for j in range(n_lags):
                    here, there = uintp(start), uintp(min(start + lags[first + j], n_pixels))
                    for i in range(uintp(TILE)):
                        sums[j, i] += (
                            block[t, here + i] * block[t, there + i]
                            + block[t + 1, here + i] * block[t + 1, there + i]
                            + block[t + 2, here + i] * block[t + 2, there + i]
                            + block[t + 3, here + i] * block[t + 3, there + i]
                        )
            for pixel in range(min(TILE, n_pixels - start)):
                for j in range(n_lags):
                    totals[start + pixel, first + j] += sums[j, pixel]


@kernel
def centre_products(totals: np.ndarray, lags: np.ndarray, mean: np.ndarray, n_frames: int) -> None:
    """Take the part that is due to the mean out of sums of lagged products."""
    for i in range(len(totals)):
        for j in range(len(lags)):
            if i + lags[j] < len(mean):
                totals[i, j] -= n_frames * mean[i] * mean[i + lags[j]]


@kernel
def sum_of_products(
    sums: np.ndarray, terms: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    """Add ``coefficient · sums[a] · sums[b] · sums[c] · sums[d]`` to ``out[e]``, for each term."""
    for j in range(len(terms)):
        e, a, b, c, d = terms[j, 0], terms[j, 1], terms[j, 2], terms[j, 3], terms[j, 4]
        for i in range(out.shape[1]):
            out[e, i] += coefficients[j] * sums[a, i] * sums[b, i] * sums[c, i] * sums[d, i]

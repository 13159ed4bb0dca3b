"""Kernels that add up products over frames.

They work on `Lanes` of neighbouring pixels of the flattened field, so one compiled version
serves any number of atoms and dimensions. A block of frames has ``PADDING`` zeros after each
frame, and its sums reach the float64 totals only once they are complete.
"""

import numpy as np

from chomp.compiled import kernel, lean_kernel
from chomp.localisation._lanes import LANE_BYTES, add_product, fill, load, store

PADDING = LANE_BYTES // 4
_CACHED_FRAMES = 16  # whose projections fit in the first-level cache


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
            value = (chunk[t, i] - reference[i]) * gain[i]
            block[t, i] = value
            sums[i] += value
            squares[i] += value * value
    for i in range(n_pixels):
        totals[0, i] += sums[i]
        totals[1, i] += squares[i]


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
    """Add products of the projections ``Σ_j atoms[k, j] · block[t, i + taps[j]]`` to ``totals``.

    The rows of a frame are its projections (an even number), then their products in ``pairs``.
    Those give the sums of order 2; each of order 3 or 4 multiplies the two rows in ``factors``.
    Each of ``starts`` is the first of a run of pixels i as wide as the lanes.
    """
    width = LANE_BYTES // block.itemsize
    n_frames, frame_step = block.shape
    row_step = _CACHED_FRAMES * width
    rows = np.empty((len(atoms) + len(pairs)) * row_step, block.dtype)
    sums = np.empty(len(totals) * width, block.dtype)
    zero = fill(block, 0)
    for start in starts:
        for m in range(len(totals)):
            store(sums, m * width, zero)
        for first in range(0, n_frames, _CACHED_FRAMES):
            n = min(_CACHED_FRAMES, n_frames - first)
            for k in range(0, len(atoms), 2):
                for t in range(n):
                    even, odd = zero, zero
                    for j in range(len(taps)):
                        pixels = load(block, (first + t) * frame_step + start + taps[j])
                        even = add_product(even, fill(block, atoms[k, j]), pixels)
                        odd = add_product(odd, fill(block, atoms[k + 1, j]), pixels)
                    store(rows, k * row_step + t * width, even)
                    store(rows, (k + 1) * row_step + t * width, odd)
            for p in range(len(pairs)):
                a, b = pairs[p, 0] * row_step, pairs[p, 1] * row_step
                total = load(sums, p * width)
                for at in range(0, n * width, width):
                    left, right = load(rows, a + at), load(rows, b + at)
                    total = add_product(total, left, right)
                    if len(factors):
                        store(
                            rows, (len(atoms) + p) * row_step + at, add_product(zero, left, right)
                        )
                store(sums, p * width, total)
            for m in range(len(factors)):
                a, b = factors[m, 0] * row_step, factors[m, 1] * row_step
                total = load(sums, (len(pairs) + m) * width)
                for at in range(0, n * width, width):
                    total = add_product(total, load(rows, a + at), load(rows, b + at))
                store(sums, (len(pairs) + m) * width, total)
        for m in range(len(totals)):
            for i in range(min(width, totals.shape[1] - start)):
                totals[m, start + i] += sums[m * width + i]


@kernel
def add_lagged_products(
    block: np.ndarray, lags: np.ndarray, starts: np.ndarray, totals: np.ndarray
) -> None:
    """Add ``Σ_t block[t, i] · block[t, i + lags[j]]`` to ``totals[i, j]``; lags come in pairs."""
    width = LANE_BYTES // block.itemsize
    n_pixels = len(totals)
    sums = np.empty(len(lags) * width, block.dtype)
    for start in starts:
        for j in range(0, len(lags), 2):
            near, far = min(start + lags[j], n_pixels), min(start + lags[j + 1], n_pixels)
            even, odd = fill(block, 0), fill(block, 0)
            for frame in range(0, block.size, block.shape[1]):
                here = load(block, frame + start)
                even = add_product(even, here, load(block, frame + near))
                odd = add_product(odd, here, load(block, frame + far))
            store(sums, j * width, even)
            store(sums, (j + 1) * width, odd)
        for i in range(min(width, n_pixels - start)):
            for j in range(len(lags)):
                totals[start + i, j] += sums[j * width + i]


@lean_kernel
def project(image: np.ndarray, taps: np.ndarray, atoms: np.ndarray, out: np.ndarray) -> None:
    """Add ``Σ_j atoms[k, j] · image[i + taps[j]]`` to ``out[k, i]``, in full precision."""
    for k in range(len(out)):
        for j in range(len(taps)):
            weight, shifted = atoms[k, j], image[taps[j] :]
            for i in range(out.shape[1]):
                out[k, i] += weight * shifted[i]


@lean_kernel
def centre_products(totals: np.ndarray, lags: np.ndarray, mean: np.ndarray, n_frames: int) -> None:
    """Take the part that is due to the mean out of sums of lagged products."""
    for i in range(len(totals)):
        for j in range(len(lags)):
            if i + lags[j] < len(mean):
                totals[i, j] -= n_frames * mean[i] * mean[i + lags[j]]


@lean_kernel
def sum_of_products(
    sums: np.ndarray, terms: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    """Add ``coefficient · sums[a] · sums[b] · sums[c] · sums[d]`` to ``out[e]``, for each term."""
    for j in range(len(terms)):
        e, a, b, c, d = terms[j, 0], terms[j, 1], terms[j, 2], terms[j, 3], terms[j, 4]
        for i in range(out.shape[1]):
            out[e, i] += coefficients[j] * sums[a, i] * sums[b, i] * sums[c, i] * sums[d, i]

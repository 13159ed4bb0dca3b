"""Kernels that add up products over frames.

They work on `Lanes` of neighbouring pixels of the flattened field, so one compiled version
serves any number of atoms and dimensions. A block of frames has ``PADDING`` zeros after each
frame, and its sums reach the float64 totals only once they are complete.
"""

import numpy as np

from chomp.compiled import kernel, lean_kernel
from chomp.lanes import accessors

LANE_BYTES = 128
PADDING = LANE_BYTES // 4
_CACHED_FRAMES = 16  # whose projections fit in the first-level cache

load, store, splat = accessors(LANE_BYTES)


@kernel
def centre(
    chunk: np.ndarray,
    reference: np.ndarray,
    gain: np.ndarray,
    block: np.ndarray,
    totals: np.ndarray,
    frame_totals: np.ndarray,
) -> None:
    """Write ``(chunk − reference) · gain`` to ``block``, and add it up both ways.

    ``totals`` gains each pixel's sum and sum of squares. ``frame_totals``, ``(n_frames, 2)``,
    becomes each frame's sum and sum of absolute values.
    """
    n_frames, n_pixels = chunk.shape
    sums = np.zeros(n_pixels, block.dtype)
    squares = np.zeros(n_pixels, block.dtype)
    for t in range(n_frames):
        signed = absolute = block.dtype.type(0)
        for i in range(n_pixels):
            value = (chunk[t, i] - reference[i]) * gain[i]
            block[t, i] = value
            sums[i] += value
            squares[i] += value * value
            signed += value
            absolute += abs(value)
        frame_totals[t, 0], frame_totals[t, 1] = signed, absolute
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
    size = (len(atoms) + len(pairs)) * _CACHED_FRAMES * width
    room = np.empty(size + width, block.dtype)
    skip = -np.intp(room.ctypes.data) % LANE_BYTES // block.itemsize  # to start on a cache line
    rows = room[skip : skip + size].reshape(-1, _CACHED_FRAMES, width)
    sums = np.empty((len(totals), width), block.dtype)
    zero = splat(block.dtype.type(0))
    for start in starts:
        for m in range(len(totals)):
            store(sums, m, zero)
        for first in range(0, len(block), _CACHED_FRAMES):
            n = min(_CACHED_FRAMES, len(block) - first)
            for k in range(0, len(atoms), 2):
                for t in range(n):
                    even, odd = zero, zero
                    for j in range(len(taps)):
                        pixels = load(block, (first + t, start + taps[j]))
                        even = even + atoms[k, j] * pixels
                        odd = odd + atoms[k + 1, j] * pixels
                    store(rows, (k, t), even)
                    store(rows, (k + 1, t), odd)
            for p in range(len(pairs)):
                a, b, total = pairs[p, 0], pairs[p, 1], load(sums, p)
                for t in range(n):
                    product = load(rows, (a, t)) * load(rows, (b, t))
                    total = total + product
                    if len(factors):
                        store(rows, (len(atoms) + p, t), product)
                store(sums, p, total)
            for m in range(len(factors)):
                a, b, total = factors[m, 0], factors[m, 1], load(sums, len(pairs) + m)
                for t in range(n):
                    total = total + load(rows, (a, t)) * load(rows, (b, t))
                store(sums, len(pairs) + m, total)
        for m in range(len(totals)):
            for i in range(min(width, totals.shape[1] - start)):
                totals[m, start + i] += sums[m, i]


@kernel
def add_lagged_products(
    block: np.ndarray, lags: np.ndarray, starts: np.ndarray, totals: np.ndarray
) -> None:
    """Add ``Σ_t block[t, i] · block[t, i + lags[j]]`` to ``totals[i, j]``; lags come in fours."""
    width = LANE_BYTES // block.itemsize
    n_pixels = len(totals)
    sums = np.empty((len(lags), width), block.dtype)
    for start in starts:
        for j in range(len(lags)):
            store(sums, j, splat(block.dtype.type(0)))
        for first in range(0, len(block), _CACHED_FRAMES):
            for j in range(0, len(lags), 4):
                a, b = min(start + lags[j], n_pixels), min(start + lags[j + 1], n_pixels)
                c, d = min(start + lags[j + 2], n_pixels), min(start + lags[j + 3], n_pixels)
                with_a, with_b = load(sums, j), load(sums, j + 1)
                with_c, with_d = load(sums, j + 2), load(sums, j + 3)
                for t in range(first, min(first + _CACHED_FRAMES, len(block))):
                    here = load(block, (t, start))
                    with_a = with_a + here * load(block, (t, a))
                    with_b = with_b + here * load(block, (t, b))
                    with_c = with_c + here * load(block, (t, c))
                    with_d = with_d + here * load(block, (t, d))
                store(sums, j, with_a)
                store(sums, j + 1, with_b)
                store(sums, j + 2, with_c)
                store(sums, j + 3, with_d)
        for i in range(min(width, n_pixels - start)):
            for j in range(len(lags)):
                totals[start + i, j] += sums[j, i]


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


@lean_kernel
def mark_lone_peaks(
    energy: np.ndarray, steps: np.ndarray, least: float, ratio: float, marked: np.ndarray
) -> None:
    """Mark each pixel over ``least`` that holds ``ratio`` times the unmarked energy around it."""
    changed = True
    while changed:
        changed = False
        for i in range(len(energy)):
            if energy[i] > least and not marked[i]:
                around = 0.0
                for j in range(len(steps)):
                    other = i + steps[j]
                    if other != i and 0 <= other < len(energy) and not marked[other]:
                        around += energy[other]
                if energy[i] > ratio * around:
                    marked[i] = changed = True

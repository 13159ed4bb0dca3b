"""Kernels that test for a source once its neighbours are projected out, and search by that test.

A test uses only a window around the candidate. The neighbours' atoms are cut to the window
too, so they are removed exactly, however strong they are and whatever they overlap in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from chomp.compiled import lean_kernel, subroutine

_NEGLIGIBLE = 1e-10  # squared length, relative to an atom's, of a direction not worth keeping
_TIE = 1e-9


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
    window_index
        Which pixel of the window a step leads to, or −1. Its middle is the step 0.
    """

    window: np.ndarray
    lag_of: np.ndarray
    patch: np.ndarray
    reach: np.ndarray
    rivals: np.ndarray
    window_index: np.ndarray


class Data(NamedTuple):
    """The atoms, and the moments by slot. Outside the field, ``weight`` is 0 and ``row`` −1.

    ``correlation`` is as `noise_correlation` returns it. The mean is as precise as
    ``mean_frames`` frames of noise would make it.
    """

    atoms: np.ndarray
    n_frames: int
    mean_frames: float
    correlation: np.ndarray
    mean: np.ndarray
    weight: np.ndarray
    row: np.ndarray
    covariance: np.ndarray


class State(NamedTuple):
    """By slot: its score, may it be a source, is it one, and have its neighbours changed."""

    score: np.ndarray
    allowed: np.ndarray
    chosen: np.ndarray
    unsettled: np.ndarray


class Scratch(NamedTuple):
    """Working space: orthonormal vectors in the window, and the candidate's in the lag box."""

    weight: np.ndarray
    vectors: np.ndarray
    filters: np.ndarray
    matrix: np.ndarray


@subroutine
def _orthonormalise(vectors: np.ndarray, n: int, negligible: float) -> int:
    """Make row n orthonormal to those before it; return the new number of rows."""
    size = vectors.shape[1]
    for earlier in range(n):
        along = 0.0
        for i in range(size):
            along += vectors[earlier, i] * vectors[n, i]
        if along != 0:
            for i in range(size):
                vectors[n, i] -= along * vectors[earlier, i]
    length = 0.0
    for i in range(size):
        length += vectors[n, i] * vectors[n, i]
    if length <= negligible or n + 1 == len(vectors):
        return n
    scale = 1 / math.sqrt(length)
    for i in range(size):
        vectors[n, i] *= scale
    return n + 1


@subroutine
def _add_atoms(geometry: Geometry, atoms: np.ndarray, scratch: Scratch, step: int, n: int) -> int:
    """Extend the n orthonormal vectors by the whitened atoms ``step`` away from the centre."""
    vectors, origin = scratch.vectors, len(geometry.window_index) // 2 + step
    for k in range(len(atoms)):
        for i in range(vectors.shape[1]):
            vectors[n, i] = 0
        length = 0.0
        for m in range(len(geometry.patch)):
            i = geometry.window_index[origin + geometry.patch[m]]
            if i >= 0:
                vectors[n, i] = atoms[k, m] * scratch.weight[i]
                length += scratch.weight[i] ** 2
        n = _orthonormalise(vectors, n, _NEGLIGIBLE * length / len(geometry.patch))
    return n


@subroutine
def _span_neighbours(
    geometry: Geometry, data: Data, chosen: np.ndarray, scratch: Scratch, slot: int, itself: bool
) -> int:
    """Start the orthonormal vectors with the chosen sources in reach; return how many."""
    for i in range(len(geometry.window)):
        scratch.weight[i] = data.weight[slot + geometry.window[i]]
    n = 0
    for d in range(len(geometry.reach)):
        step = geometry.reach[d]
        if chosen[slot + step] and (itself or step != 0):
            n = _add_atoms(geometry, data.atoms, scratch, step, n)
    return n


@subroutine
def _decorrelate(correlation: np.ndarray, vectors: np.ndarray, first: int, end: int) -> None:
    """Mix these rows so that correlated noise is white, and of unit variance, along them."""
    size = len(correlation)
    for k in range(first, end if size else first):
        for earlier in range(first, k + 1):
            along = 0.0
            for i in range(size):
                if vectors[k, i] != 0:
                    row = 0.0
                    for j in range(size):
                        row += correlation[i, j] * vectors[earlier, j]
                    along += vectors[k, i] * row
            factor = along if earlier < k else 1 - 1 / math.sqrt(along)
            for i in range(size):
                vectors[k, i] -= factor * vectors[earlier, i]


@subroutine
def _filter_covariance(
    geometry: Geometry, data: Data, scratch: Scratch, slot: int, first: int, rank: int
) -> None:
    """Set ``matrix`` to the covariance of the whitened frames along ``rank`` of the vectors."""
    filters, matrix, lag_of = scratch.filters, scratch.matrix, geometry.lag_of
    for k in range(rank):
        for j in range(rank):
            matrix[k, j] = 0
        for i in range(len(lag_of)):
            filters[k, lag_of[i]] = scratch.vectors[first + k, i] * scratch.weight[i]
    for i in range(len(lag_of)):
        row, at = data.row[slot + geometry.window[i]], np.uintp(lag_of[i])
        used = False
        for k in range(rank):
            used |= filters[k, at] != 0
        if used:
            n_lags = np.uintp((lag_of[-1] - lag_of[i]) // 16 * 16 + 16)
            for k in range(rank):  # half of the form: this pixel with itself and those after it
                half = -0.5 * data.covariance[row, 0] * filters[k, at]
                for lag in range(n_lags):
                    half += data.covariance[row, lag] * filters[k, at + lag]
                for j in range(rank):
                    matrix[j, k] += filters[j, at] * half
    added_noise = data.correlation[0, 0] - 1 if len(data.correlation) else 0.0
    for k in range(rank):
        for j in range(k + 1):
            total = matrix[j, k] + matrix[k, j]
            for i in range(len(data.correlation)):
                total += added_noise * scratch.vectors[first + j, i] * scratch.vectors[first + k, i]
            matrix[j, k] = matrix[k, j] = total


@subroutine
def _diagonalise(matrix: np.ndarray, n: int) -> None:
    """Leave a small symmetric matrix's eigenvalues on its diagonal, by Jacobi's rotations."""
    for _ in range(30):
        rotated = False
        for p in range(n):
            for q in range(p + 1, n):
                off, gap = matrix[p, q], (matrix[q, q] - matrix[p, p]) / 2
                if abs(off) > 1e-9 * (abs(matrix[p, p]) + abs(matrix[q, q])):
                    rotated = True
                    tangent = off / (gap + math.copysign(math.sqrt(gap**2 + off**2), gap))
                    cosine = 1 / math.sqrt(1 + tangent**2)
                    for r in range(n):
                        if r != p and r != q:
                            a, b = matrix[r, p], matrix[r, q]
                            matrix[r, p] = matrix[p, r] = cosine * (a - tangent * b)
                            matrix[r, q] = matrix[q, r] = cosine * (b + tangent * a)
                    matrix[p, p] -= tangent * off
                    matrix[q, q] += tangent * off
                    matrix[p, q] = matrix[q, p] = 0
        if not rotated:
            return


@subroutine
def _score(geometry: Geometry, data: Data, state: State, scratch: Scratch, slot: int) -> float:
    """Return the log likelihood ratio of a source at ``slot``, given the other sources."""
    first = _span_neighbours(geometry, data, state.chosen, scratch, slot, False)
    rank = _add_atoms(geometry, data.atoms, scratch, 0, first) - first
    _decorrelate(data.correlation, scratch.vectors, first, first + rank)
    _filter_covariance(geometry, data, scratch, slot, first, rank)
    _diagonalise(scratch.matrix, rank)
    score = 0.0
    for k in range(rank):
        mean, variance = 0.0, max(scratch.matrix[k, k], 1.0)
        for i in range(len(geometry.window)):
            pixel_mean = data.mean[slot + geometry.window[i]]
            mean += scratch.vectors[first + k, i] * scratch.weight[i] * pixel_mean
        score += data.mean_frames * mean**2
        score += (data.n_frames - 1) * (variance - 1 - math.log(variance))
    return score / 2


@lean_kernel
def rescore(
    geometry: Geometry, data: Data, state: State, scratch: Scratch, slots: np.ndarray
) -> None:
    for slot in slots:
        state.score[slot] = _score(geometry, data, state, scratch, slot)


@subroutine
def _announce(geometry: Geometry, data: Data, state: State, scratch: Scratch, slot: int) -> None:
    """Bring the neighbours of a source that came or went up to date."""
    for step in geometry.reach:
        state.unsettled[slot + step] = step != 0
        if state.allowed[slot + step]:
            state.score[slot + step] = _score(geometry, data, state, scratch, slot + step)


@lean_kernel
def toggle_extremes(
    geometry: Geometry,
    data: Data,
    state: State,
    scratch: Scratch,
    slots: np.ndarray,
    adding: bool,
    cutoff: float,
    limit: int,
) -> int:
    """Add the slots that are strongest in their reach, or drop the weakest; return how many."""
    sign, n_toggled = 1 if adding else -1, 0
    for slot in slots:
        merit = sign * state.score[slot]
        extreme = n_toggled < limit and merit >= sign * cutoff
        for d in range(len(geometry.reach)):
            other = slot + geometry.reach[d]
            if state.allowed[other] and state.chosen[other] != adding:
                extreme &= sign * state.score[other] <= merit
        if extreme:
            n_toggled += 1
            state.chosen[slot] = adding
            _announce(geometry, data, state, scratch, slot)
    return n_toggled


@subroutine
def _best_rival(geometry: Geometry, data: Data, state: State, scratch: Scratch, slot: int) -> int:
    """Return the free slot that scores most among those overlapping ``slot``, which is free."""
    best, to_beat = slot, _score(geometry, data, state, scratch, slot) * (1 + _TIE)
    for step in geometry.rivals:
        rival = slot + step
        if step != 0 and state.allowed[rival] and not state.chosen[rival]:
            score = _score(geometry, data, state, scratch, rival)
            if score > to_beat:
                best, to_beat = rival, score
    return best


@lean_kernel
def move(geometry: Geometry, data: Data, state: State, scratch: Scratch, slots: np.ndarray) -> int:
    """Move each source to the best position that overlaps it; return how many moved."""
    n_moved = 0
    for slot in slots:
        state.chosen[slot] = False
        best = _best_rival(geometry, data, state, scratch, slot)
        state.chosen[best] = True
        state.unsettled[best] = False
        if best != slot:
            n_moved += 1
            _announce(geometry, data, state, scratch, slot)
            _announce(geometry, data, state, scratch, best)
    return n_moved


@lean_kernel
def merge(
    geometry: Geometry, data: Data, state: State, scratch: Scratch, slots: np.ndarray, cutoff: float
) -> int:
    """Replace two overlapping sources by one that leaves both under ``cutoff``; count the pairs.

    With smooth atoms, two positions on either side of a source can stand in for it together.
    """
    n_merged = 0
    for slot in slots:
        for d in range(len(geometry.rivals) // 2):
            other = slot + geometry.rivals[d]
            if not (state.chosen[slot] and state.chosen[other]):
                continue
            state.chosen[slot] = state.chosen[other] = False
            best = _best_rival(geometry, data, state, scratch, slot)
            if best != slot and best != other:
                state.chosen[best] = True
                first = _score(geometry, data, state, scratch, slot)
                if max(first, _score(geometry, data, state, scratch, other)) < cutoff:
                    n_merged += 1
                    for changed in (slot, other, best):
                        _announce(geometry, data, state, scratch, changed)
                    continue
                state.chosen[best] = False
            state.chosen[slot] = state.chosen[other] = True
    return n_merged


@lean_kernel
def residuals(
    geometry: Geometry,
    data: Data,
    state: State,
    scratch: Scratch,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    """Describe what the sources leave of each whitened pixel, along its unit residual vector.

    The rows of ``out`` become the share of the pixel that is left (1 − leverage), the variance,
    the mean, and the mean that a background of 1 would add.
    """
    size = len(geometry.window)
    for pixel in range(len(slots)):
        slot = slots[pixel]
        n = _span_neighbours(geometry, data, state.chosen, scratch, slot, True)
        for i in range(scratch.vectors.shape[1]):
            scratch.vectors[n, i] = i == size // 2 and data.weight[slot] > 0
        if _orthonormalise(scratch.vectors, n, 1e-4) > n:
            out[0, pixel] = scratch.vectors[n, size // 2] ** 2
            _decorrelate(data.correlation, scratch.vectors, n, n + 1)
            _filter_covariance(geometry, data, scratch, slot, n, 1)
            out[1, pixel] = scratch.matrix[0, 0]
            for i in range(size):
                weight = scratch.vectors[n, i] * scratch.weight[i]
                out[2, pixel] += weight * data.mean[slot + geometry.window[i]]
                out[3, pixel] += weight

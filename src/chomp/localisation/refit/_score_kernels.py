"""Kernels that test for a source once its neighbours are projected out.

A test uses only a window around the candidate. The neighbours' atoms are cut to the window
too, so they are removed exactly, however strong they are and whatever they overlap in turn.
"""

import math

import numpy as np

from chomp.compiled import lean_kernel, subroutine
from chomp.localisation.refit._tables import Data, Geometry, Scratch, State
from chomp.localisation.tuning import LEAST_NOVELTY, MISFIT_MEAN, MISFIT_TAIL, MISFIT_VARIANCE

_NEGLIGIBLE = 1e-10  # squared length, relative to an atom's, of a direction not worth keeping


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
def _add_atoms(
    geometry: Geometry, atoms: np.ndarray, scratch: Scratch, step: int, n: int, novelty: float
) -> int:
    """Extend the n orthonormal vectors by the whitened atoms ``step`` away from the centre.

    An atom adds none unless the share ``novelty`` of its energy is new.
    """
    vectors, origin = scratch.vectors, len(geometry.window_index) // 2 + step
    for k in range(len(atoms)):
        for i in range(vectors.shape[1]):
            vectors[n, i] = 0
        length = energy = 0.0
        for m in range(len(geometry.patch)):
            i = geometry.window_index[origin + geometry.patch[m]]
            if i >= 0:
                vectors[n, i] = atoms[k, m] * scratch.weight[i]
                length += scratch.weight[i] ** 2
                energy += vectors[n, i] ** 2
        n = _orthonormalise(
            vectors, n, _NEGLIGIBLE * length / len(geometry.patch) + novelty * energy
        )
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
            n = _add_atoms(geometry, data.atoms, scratch, step, n, 0.0)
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
    last = 0  # the last pixel that any filter uses
    for k in range(rank):
        for j in range(rank):
            matrix[k, j] = 0
        for i in range(len(lag_of)):
            filters[k, lag_of[i]] = scratch.vectors[first + k, i] * scratch.weight[i]
            last = max(last, i if scratch.vectors[first + k, i] != 0 else 0)
    for i in range(last + 1):
        row, at = data.row[slot + geometry.window[i]], np.uintp(lag_of[i])
        used = False
        for k in range(rank):
            used |= filters[k, at] != 0
        if used:
            n_lags = np.uintp((lag_of[last] - lag_of[i]) // 16 * 16 + 16)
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
def _discount_variance(
    geometry: Geometry, data: Data, scratch: Scratch, slot: int, first: int, rank: int
) -> None:
    """Set ``matrix`` to the candidate's covariance, less what its neighbours' courses explain.

    That is a Schur complement. It takes no more than a misfit of the neighbours could hold,
    so that two true sources which act together are both kept.
    """
    matrix, end = scratch.matrix, first + rank
    _filter_covariance(geometry, data, scratch, slot, 0, end)
    budget = explained = 0.0
    for p in range(first):
        budget += MISFIT_VARIANCE * max(matrix[p, p] - 1, 0.0)
    for p in range(first):  # Cholesky's elimination, on the signal without the noise
        pivot = max(matrix[p, p] - 1, 1.0)
        for j in range(p + 1, end):  # or sampling error could explain more than there is
            pivot = max(pivot, matrix[p, j] ** 2 / max(matrix[j, j], 1.0))
        scale = 1 / math.sqrt(pivot)
        for j in range(p + 1, end):
            matrix[p, j] *= scale
            explained += matrix[p, j] ** 2 if j >= first else 0.0
        for j in range(p + 1, first):
            for k in range(j, end):
                matrix[j, k] -= matrix[p, j] * matrix[p, k]
    share = budget / explained if explained > budget else 1.0
    for j in range(first, end):
        for k in range(j, end):
            for p in range(first):
                matrix[j, k] -= share * matrix[p, j] * matrix[p, k]
    for j in range(rank):
        for k in range(j, rank):
            matrix[j, k] = matrix[k, j] = matrix[first + j, first + k]


@subroutine
def _discount_means(scratch: Scratch, first: int, rank: int, tail: float) -> None:
    """Shrink the candidate's means by the most that its neighbours' could be off."""
    for k in range(first, first + rank):
        slack = math.sqrt(tail)
        for i in range(len(scratch.weight)):
            fitted = 0.0
            for p in range(first):
                fitted += scratch.means[p] * scratch.vectors[p, i]
            slack += MISFIT_MEAN * abs(fitted * scratch.vectors[k, i])
        scratch.means[k] = max(abs(scratch.means[k]) - slack, 0.0)


@subroutine
def _tails(geometry: Geometry, data: Data, chosen: np.ndarray, slot: int) -> tuple[float, float]:
    """Return the squared mean and the variance that neighbours may have beyond their patches."""
    square = variance = 0.0
    for d in range(len(geometry.reach)):
        if geometry.reach[d] != 0 and chosen[slot + geometry.reach[d]]:
            for m in range(len(geometry.patch)):
                pixel = slot + geometry.reach[d] + geometry.patch[m]
                square += (data.mean[pixel] * data.weight[pixel]) ** 2
                variance += data.covariance[data.row[pixel], 0] * data.weight[pixel] ** 2 - 1
    return MISFIT_TAIL * square, MISFIT_TAIL * max(variance, 0.0)


@subroutine
def _evidence(
    data: Data, scratch: Scratch, first: int, rank: int, tail: float
) -> tuple[float, float]:
    """Return the log likelihood ratio and the energy, from the ``means`` and the ``matrix``."""
    _diagonalise(scratch.matrix, rank)
    score = energy = 0.0
    for k in range(rank):
        square, variance = scratch.means[first + k] ** 2, max(scratch.matrix[k, k] - tail, 1.0)
        score += data.mean_frames * square
        score += (data.n_frames - 1) * (variance - 1 - math.log(variance))
        energy += data.mean_frames / data.n_frames * square + variance - 1
    return score / 2, energy


@subroutine
def assess(
    geometry: Geometry, data: Data, state: State, scratch: Scratch, slot: int
) -> tuple[float, float]:
    """Return the `_evidence` for a source at ``slot``, given the other sources."""
    first = _span_neighbours(geometry, data, state.chosen, scratch, slot, False)
    novelty = LEAST_NOVELTY if data.misfit_from < math.inf else 0.0
    rank = _add_atoms(geometry, data.atoms, scratch, 0, first, novelty) - first
    _decorrelate(data.correlation, scratch.vectors, first, first + rank)
    for k in range(0 if data.misfit_from < math.inf else first, first + rank):
        mean = 0.0
        for i in range(len(geometry.window)):
            mean += scratch.vectors[k, i] * scratch.weight[i] * data.mean[slot + geometry.window[i]]
        scratch.means[k] = mean
    _filter_covariance(geometry, data, scratch, slot, first, rank)
    score, energy = _evidence(data, scratch, first, rank, 0.0)
    if score <= data.misfit_from or first == 0:
        return score, energy
    tail_square, tail_variance = _tails(geometry, data, state.chosen, slot)
    _discount_variance(geometry, data, scratch, slot, first, rank)
    _discount_means(scratch, first, rank, tail_square)
    return _evidence(data, scratch, first, rank, tail_variance)


@lean_kernel
def assess_each(
    geometry: Geometry,
    data: Data,
    state: State,
    scratch: Scratch,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each slot's score and energy to its row of ``out``."""
    for i in range(len(slots)):
        out[i, 0], out[i, 1] = assess(geometry, data, state, scratch, slots[i])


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
            if data.misfit_from < math.inf:
                _discount_variance(geometry, data, scratch, slot, n, 1)
            else:
                _filter_covariance(geometry, data, scratch, slot, n, 1)
            out[1, pixel] = scratch.matrix[0, 0]
            for i in range(size):
                weight = scratch.vectors[n, i] * scratch.weight[i]
                out[2, pixel] += weight * data.mean[slot + geometry.window[i]]
                out[3, pixel] += weight

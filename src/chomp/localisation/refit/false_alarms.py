"""The score that pure noise exceeds, anywhere in a field, at a stated rate."""

import math
from functools import cache, lru_cache

import numpy as np
from scipy.special import betainc, chdtrc, erf

from chomp.localisation.patches import PatchOperator

_N_DRAWS = 4000


def score_threshold(operator: PatchOperator, n_frames: int, false_alarm_rate: float) -> float:
    """Return the score that the largest of a noise field's scores passes at this rate."""
    scores, tail = _null_tail(operator.n_atoms, n_frames)
    expected_peaks = operator.n_positions * tail
    for side, overlap in zip(operator.patch_shape, operator.step_overlaps, strict=True):
        if side > 1:
            # With smooth atoms neighbours pass together, so count only local maxima.
            expected_peaks = expected_peaks * erf(np.sqrt(scores * (1 - overlap) / 2))
    expected_peaks = np.maximum(expected_peaks, tail)
    return float(scores[expected_peaks >= -math.log1p(-false_alarm_rate)].max(initial=0.0))


@lru_cache(maxsize=32)
def _null_tail(n_atoms: int, n_frames: int) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate the chance that one position of pure noise exceeds each score.

    Twice the score is a mixture of χ² variables: ``n_atoms`` degrees of freedom for the mean,
    and some of the covariance's, since eigenvalues under 1 do not count. Their number is
    taken as binomial, with the mean that this many frames give.
    """
    n_entries = n_atoms * (n_atoms + 1) // 2
    share = _mean_covariance_score(n_atoms, n_frames - 1) / n_entries
    counts = np.arange(n_entries + 1)
    at_least = np.append(1.0, betainc(counts[1:], n_entries - counts[1:] + 1, share))
    scores = np.linspace(0, 60 + 2 * n_entries, 1500)
    return scores, -np.diff(at_least, append=0) @ chdtrc(n_atoms + counts[:, None], 2 * scores)


@cache
def _mean_covariance_score(n_atoms: int, freedom: int) -> float:
    """Return the null mean of ``freedom · Σ(e − 1 − ln e)`` over eigenvalues e above 1."""
    if freedom == 0:
        return 0.0
    rng = np.random.default_rng(0)
    rank = min(n_atoms, freedom)
    # Bartlett's factor of a Wishart matrix, whose cost does not grow with the frames.
    factor = np.tril(rng.standard_normal((_N_DRAWS, n_atoms, rank)), -1)
    diagonal = np.arange(rank)
    factor[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom - diagonal, (_N_DRAWS, rank)))
    eigenvalues = np.maximum(np.linalg.eigvalsh(factor.mT @ factor / freedom), 1)
    return float(freedom * np.sum(eigenvalues - 1 - np.log(eigenvalues)) / _N_DRAWS)

"""The scores and excerpts that the tasks record."""

from collections.abc import Sequence

import numpy as np

from chomp.deconvolution.result import Deconvolution
from chomp.deconvolution.scores import count_matches, score_spikes
from chomp.studies.trial import Record

EXCERPT_FRAMES, EXCERPT_TRACES = 600, 4
_REACH_S = 0.1


def spike_scores(spikes: np.ndarray, true_spikes: np.ndarray, frame_rate: float) -> Record:
    """Return the mean correlations over the traces that have spikes."""
    active = true_spikes[1:].any(axis=0)
    if not active.any():
        return {}
    fine, smooth = score_spikes(spikes[:, active], true_spikes[:, active], frame_rate).mean(axis=0)
    return {"correlation_40ms": fine, "correlation_200ms": smooth}


def event_scores(found: Deconvolution, true_spikes: np.ndarray, n_missed: int = 0) -> Record:
    """Match events to the frames that hold spikes, of which ``n_missed`` lie in no trace."""
    traces, frames = found.event_columns["trace"], found.event_columns["frame"]
    n_hits = sum(
        count_matches(frames[traces == trace], np.flatnonzero(true), _REACH_S * found.frame_rate)
        for trace, true in enumerate(true_spikes.T)
    )
    totals = {
        "event_precision": len(frames),
        "event_recall": int(np.count_nonzero(true_spikes)) + n_missed,
    }
    return {name: n_hits / total for name, total in totals.items() if total}


def excerpt(columns: Sequence[int] | np.ndarray, **series: np.ndarray) -> Record:
    """Keep the start of a few columns, for figures."""
    part = np.s_[:EXCERPT_FRAMES, columns[:EXCERPT_TRACES]]
    return {name: values[part].astype(np.float32) for name, values in series.items()}


def fit_series(found: Deconvolution) -> dict[str, np.ndarray]:
    """Return the series that figures draw."""
    names = "denoised", "denoised_lower", "denoised_upper", "spikes"
    return {name: getattr(found, name) for name in names}

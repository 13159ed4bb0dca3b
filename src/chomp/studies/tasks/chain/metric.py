"""Score each trace against the source at its location."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chomp.localisation.scores import matches
from chomp.studies.tasks.deconvolve.metric import spike_scores
from chomp.studies.tasks.localise.metric import centres


def score(truth: Mapping[str, Any], found: Mapping[str, Any], hit_radius: float) -> dict[str, Any]:
    """Give a missed source a trace of no spikes, and a false one a truth of none."""
    true, picks = truth["locations"], centres(found, hit_radius)
    partners = matches(true, picks, hit_radius)
    is_false = partners < 0
    columns = np.where(is_false, len(true) + is_false.cumsum() - 1, partners)
    n_false, n_frames = int(is_false.sum()), len(found["spikes"])

    spikes = np.zeros((n_frames, len(true) + n_false))
    spikes[:, columns] = found["spikes"]
    aligned = {**found, "spikes": spikes, "event_traces": columns[found["event_traces"]]}
    padded = {
        "frame_rate": truth["frame_rate"],
        "spike_times": [*truth["spike_times"], *[np.empty(0)] * n_false],
    }
    if "spike_counts" in truth:
        padded["spike_counts"] = np.pad(truth["spike_counts"], [(0, 0), (0, n_false)])
    totals = {"recall": len(true), "precision": len(picks)}
    shares = {name: (len(picks) - n_false) / total for name, total in totals.items() if total}
    return shares | spike_scores(padded, aligned)

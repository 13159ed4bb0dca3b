"""Count the cells and events, and score them if the truth is known."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chomp.imaging.scores import score_cells


def score(truth: Mapping[str, Any], found: Mapping[str, Any], hit_radius: float) -> dict[str, Any]:
    """Return the metrics that this truth and this answer allow."""
    record: dict[str, Any] = {"n_found": len(found["locations"])}
    for metric, key in ("n_active", "active"), ("n_events", "event_counts"):
        if key in found:
            record[metric] = int(np.sum(found[key]))
    if "locations" not in truth:
        return record
    scores = score_cells(truth["locations"], found["locations"], max_distance=hit_radius)
    if "calcium" in truth and "dff" in found:
        pairs = [
            (truth["calcium"][:, true], found["dff"][:, cell]) for true, cell in scores.matches
        ]
        pairs = [(true[np.isfinite(dff)], dff[np.isfinite(dff)]) for true, dff in pairs]
        if correlations := [np.corrcoef(true, dff)[0, 1] for true, dff in pairs if true.any()]:
            record["trace_correlation"] = np.median(correlations)
    return record | {"f1": scores.f1, "precision": scores.precision, "recall": scores.recall}

"""Score a method's picks against the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chomp.localisation.scores import aurc, matches, published_aurc


def centres(found: Mapping[str, Any], hit_radius: float) -> np.ndarray:
    """Return a method's picks: between pixels, if it knows them so and that can count."""
    return found["positions" if hit_radius and "positions" in found else "locations"]


def score(truth: Mapping[str, Any], found: Mapping[str, Any], hit_radius: float) -> dict[str, Any]:
    """Return the metrics, leaving out those that an empty field or list does not have."""
    true, picks = truth["locations"], centres(found, hit_radius)
    field_shape = truth["field_shape"].tolist()
    is_found = np.zeros(len(true) + 1, bool)  # the last stands for every miss
    is_found[matches(true, picks, hit_radius)] = True
    n_hits = int(is_found[:-1].sum())
    record = {"n_found": len(picks), "is_found": is_found[:-1]}
    if len(true):
        record["aurc"] = aurc(true, picks, field_shape, hit_radius=hit_radius)
        record["published_aurc"] = published_aurc(true, picks, field_shape, hit_radius=hit_radius)
        record["recall"] = n_hits / len(true)
    if len(picks):
        record["precision"] = n_hits / len(picks)
    return record

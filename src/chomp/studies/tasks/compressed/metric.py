"""Compare recovered states with the true ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chomp.deconvolution.scores import coverage, relative_error


def score(truth: Mapping[str, Any], found: Mapping[str, Any]) -> dict[str, Any]:
    """Return the metrics that this truth and this answer allow."""
    states, denoised = truth["states"], found["denoised"]
    frames = zip(truth["measurements"], truth["matrices"], states, strict=True)
    record = {
        "relative_error": relative_error(denoised, states),
        "error_norm": np.linalg.norm(denoised - states, axis=1).mean(),
        "noise_norm": np.mean([np.linalg.norm(y - np.dot(matrix, x)) for y, matrix, x in frames]),
    }
    if "innovations" in truth and "innovations" in found:
        record["innovation_error"] = relative_error(found["innovations"], truth["innovations"])
    if "denoised_lower" in found and "denoised_upper" in found:
        record["coverage"] = coverage(found["denoised_lower"], found["denoised_upper"], states)
    return record

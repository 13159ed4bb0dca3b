"""FCSS and its baseline. ``model`` holds what the scene knows of how it was made."""

from dataclasses import replace
from typing import Any

from chomp.deconvolution.compressed.deconvolve_compressed import deconvolve_compressed
from chomp.deconvolution.result import Deconvolution


def fcss(
    measurements: Any,
    matrices: Any,
    *,
    model: dict[str, Any],
    transition: str,
    given_noise_std: bool,
    **settings: Any,
) -> Deconvolution:
    """Solve for all frames at once."""
    choices = {"given": model.get("transition"), "scalar": None, "diagonal": "diagonal"}
    told: dict[str, Any] = model | {"transition": choices[transition]}
    if not given_noise_std:
        told["noise_std"] = None
    return deconvolve_compressed(measurements, matrices, **told, **settings)


def basis_pursuit(
    measurements: Any, matrices: Any, *, model: dict[str, Any], **settings: Any
) -> Deconvolution:
    """Solve for each frame alone, and take the innovations from the states."""
    alone = model | {"transition": 0.0, "sparsity": 1.0}
    found = fcss(measurements, matrices, model=alone, transition="given", **settings)
    innovations = found.innovations.copy()
    innovations[1:] -= model.get("transition", 0.0) * found.denoised[:-1]
    return replace(found, innovations=innovations)

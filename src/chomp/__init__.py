"""Find sources in a series of images with CHOMP and recover their events with FCSS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chomp.deconvolution.compressed.deconvolve_compressed import (
        deconvolve_compressed as deconvolve_compressed,
    )
    from chomp.deconvolution.traces.deconvolve import deconvolve as deconvolve
    from chomp.imaging.cells import find_cells as find_cells
    from chomp.imaging.extraction import extract_traces as extract_traces
    from chomp.imaging.registration import register as register
    from chomp.localisation.lasso.localise_group_lasso import (
        localise_group_lasso as localise_group_lasso,
    )
    from chomp.localisation.pursuit.cumulants import cumulants as cumulants
    from chomp.localisation.pursuit.localise import localise as localise
    from chomp.localisation.refit.localise_refit import localise_refit as localise_refit
    from chomp.localisation.scores import aurc as aurc
    from chomp.localisation.time_courses import time_courses as time_courses
    from chomp.simulation.scenes import simulate as simulate

__version__ = "0.1.0"

# Names load on first use, because every workflow job pays for `import chomp`.
_MODULE_OF = {
    "aurc": "localisation.scores",
    "cumulants": "localisation.pursuit.cumulants",
    "deconvolve": "deconvolution.traces.deconvolve",
    "deconvolve_compressed": "deconvolution.compressed.deconvolve_compressed",
    "extract_traces": "imaging.extraction",
    "find_cells": "imaging.cells",
    "localise": "localisation.pursuit.localise",
    "localise_group_lasso": "localisation.lasso.localise_group_lasso",
    "localise_refit": "localisation.refit.localise_refit",
    "register": "imaging.registration",
    "simulate": "simulation.scenes",
    "time_courses": "localisation.time_courses",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'chomp' has no attribute {name!r}")
    return getattr(import_module(f"chomp.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Find sources in a series of images with CHOMP and recover their events with FCSS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chomp.deconvolution.compressed.deconvolve_compressed import (
        deconvolve_compressed as deconvolve_compressed,
    )
    from chomp.deconvolution.result import Deconvolution as Deconvolution
    from chomp.deconvolution.traces.deconvolve import deconvolve as deconvolve
    from chomp.imaging.analysis import Analysis as Analysis
    from chomp.imaging.analysis import VolumeAnalysis as VolumeAnalysis
    from chomp.imaging.cells import find_cells as find_cells
    from chomp.imaging.extraction import extract_traces as extract_traces
    from chomp.imaging.motion import Registration as Registration
    from chomp.imaging.registration.register import register as register
    from chomp.imaging.results import Cells as Cells
    from chomp.imaging.rois import Roi as Roi
    from chomp.imaging.traces import Traces as Traces
    from chomp.io.cells_file import CellsFile as CellsFile
    from chomp.io.movie import open_movie as open_movie
    from chomp.io.rois import read_rois as read_rois
    from chomp.io.traces import read_traces as read_traces
    from chomp.loading import load as load
    from chomp.localisation.lasso.localise_group_lasso import (
        localise_group_lasso as localise_group_lasso,
    )
    from chomp.localisation.learn_basis import learn_basis as learn_basis
    from chomp.localisation.pursuit.cumulants import Cumulants as Cumulants
    from chomp.localisation.pursuit.cumulants import cumulants as cumulants
    from chomp.localisation.pursuit.localise import localise as localise
    from chomp.localisation.refit.localise_refit import localise_refit as localise_refit
    from chomp.localisation.scores import aurc as aurc
    from chomp.localisation.sources import Sources as Sources
    from chomp.localisation.time_courses import time_courses as time_courses
    from chomp.recording.analyse_movie import analyse_movie as analyse_movie
    from chomp.simulation.calcium import simulate_calcium as simulate_calcium
    from chomp.simulation.compressive import simulate_compressive as simulate_compressive
    from chomp.simulation.movies import simulate_movie as simulate_movie
    from chomp.simulation.scenes import Scene as Scene
    from chomp.simulation.scenes import simulate as simulate
    from chomp.studies.results import StudyResults as StudyResults
    from chomp.studies.results import SweepResults as SweepResults

__version__ = "0.2.0"

# Names load on first use, because every workflow job pays for `import chomp`.
_MODULE_OF = {
    "Analysis": "imaging.analysis",
    "Cells": "imaging.results",
    "CellsFile": "io.cells_file",
    "Cumulants": "localisation.pursuit.cumulants",
    "Deconvolution": "deconvolution.result",
    "Registration": "imaging.motion",
    "Roi": "imaging.rois",
    "Scene": "simulation.scenes",
    "Sources": "localisation.sources",
    "StudyResults": "studies.results",
    "SweepResults": "studies.results",
    "Traces": "imaging.traces",
    "VolumeAnalysis": "imaging.analysis",
    "analyse_movie": "recording.analyse_movie",
    "aurc": "localisation.scores",
    "cumulants": "localisation.pursuit.cumulants",
    "deconvolve": "deconvolution.traces.deconvolve",
    "deconvolve_compressed": "deconvolution.compressed.deconvolve_compressed",
    "extract_traces": "imaging.extraction",
    "find_cells": "imaging.cells",
    "learn_basis": "localisation.learn_basis",
    "load": "loading",
    "localise": "localisation.pursuit.localise",
    "localise_group_lasso": "localisation.lasso.localise_group_lasso",
    "localise_refit": "localisation.refit.localise_refit",
    "open_movie": "io.movie",
    "read_rois": "io.rois",
    "read_traces": "io.traces",
    "register": "imaging.registration.register",
    "simulate": "simulation.scenes",
    "simulate_calcium": "simulation.calcium",
    "simulate_compressive": "simulation.compressive",
    "simulate_movie": "simulation.movies",
    "time_courses": "localisation.time_courses",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'chomp' has no attribute {name!r}")
    return getattr(import_module(f"chomp.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Run all the stages on one recording."""

import os
import tempfile
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from chomp.deconvolution.checks import MIN_FRAMES
from chomp.imaging.analysis import Analysis, VolumeAnalysis
from chomp.imaging.results import Cells
from chomp.io.atomic import output_folder
from chomp.io.cells_file import CELLS_FILE, read_analysis
from chomp.io.cells_writer import save_cells
from chomp.recording.exports import NWB_FILE
from chomp.recording.recording import Recording
from chomp.recording.settings import RecordingSettings
from chomp.recording.stages.deconvolve_cells import deconvolve_cells
from chomp.recording.stages.export_cells import export_arguments, export_cells
from chomp.recording.stages.extract_traces import extract_traces
from chomp.recording.stages.find_cells import cell_arguments, find_cells
from chomp.recording.stages.register import has_same_motion, register

Announce = Callable[[str], AbstractContextManager[object]]


def analyse_movie(
    movie: Any,
    *,
    frame_rate: float,
    diameter: float | tuple[float, float] | None = None,
    rois: str | os.PathLike[str] | np.ndarray | Cells | None = None,
    dark_level: float | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Analysis | VolumeAnalysis:
    """Take a calcium movie to its cells, traces and spikes, as ``chomp cells`` does.

    Parameters
    ----------
    movie
        An array of ``(n_frames, n_rows, n_columns)``, the path of a file or folder, or a list
        of either: the consecutive parts of one recording.
    frame_rate
        Frames per second of one plane.
    diameter
        A typical cell's width in pixels, or its height and width. By default it is estimated.
    rois
        Outlines in place of detection: a file of them, a label image, or earlier `Cells`.
    dark_level
        What a pixel reads with no light. By default it is estimated.
    out
        A folder for all that ``chomp cells`` writes. By default nothing is kept on disk.
    overwrite
        Whether to replace earlier results in ``out``. Their motion is used again if it can be.
    **settings
        The other options of ``chomp cells``, with underscores: ``channel``, ``plane``,
        ``exclude``, ``dataset``, ``axes``, ``trials``, ``correct_motion``, ``nonrigid``,
        ``max_shift``, ``align_channel``, ``drop_outlying``, ``threshold``, ``basis``,
        ``examples``, ``confidence``, ``decay_time_s``, ``nwb`` and ``nwb_metadata``.

    Returns
    -------
    Analysis
        With ``.cells``, ``.traces`` and ``.spikes``. For several planes it is a `VolumeAnalysis`,
        which has one of these for each. Each of its ``.warnings`` is also issued as a warning.

    Raises
    ------
    ValueError
        If the movie cannot be read, or a setting does not suit it.
    """
    with tempfile.TemporaryDirectory(prefix="chomp-") as name:
        scratch = Path(name)
        checked = RecordingSettings.checked(
            frame_rate=frame_rate,
            diameter=diameter,
            rois=_as_file(rois, scratch / "rois"),
            basis=_as_file(settings.pop("basis", None), scratch / "basis"),
            dark_level=dark_level,
            **settings,
        )
        if out is None and (checked.nwb or checked.nwb_metadata):
            raise ValueError("give a folder as `out` for the NWB file")
        with Recording(movie, checked) as recording:
            check(recording, checked)
            if out is None:
                _analyse(recording, checked, scratch / CELLS_FILE)
            else:
                write_results(recording, checked, Path(out), overwrite=overwrite)
        analysis = read_analysis(Path(scratch if out is None else out, CELLS_FILE))
    for message in analysis.warnings:
        warnings.warn(message, stacklevel=2)
    return analysis


def check(recording: Recording, settings: RecordingSettings) -> None:
    """Raise now the errors that would otherwise come after the passes over the movie."""
    for plane in recording.planes:
        n_frames = recording.movie(plane).shape[0]
        if n_frames < MIN_FRAMES:
            raise ValueError(f"a recording needs at least {MIN_FRAMES} frames, not {n_frames}")
        recording.movie(plane, settings.align_channel)
        cell_arguments(recording, plane, settings)
    export_arguments(settings)


def write_results(
    recording: Recording,
    settings: RecordingSettings,
    out: Path,
    *,
    overwrite: bool,
    announce: Announce = nullcontext,
    report: Callable[[str], object] = warnings.warn,
) -> None:
    """Run every stage, and let the results appear in ``out`` whole or not at all.

    ``announce`` is entered with each stage's title, and ``report`` is told what was set aside.
    """
    given = settings.rois, settings.basis, settings.examples, settings.nwb_metadata
    inputs = [*recording.files, *filter(None, given)]
    with output_folder(
        out, writer="cells", overwrite=overwrite, inputs=inputs, optional=[NWB_FILE], report=report
    ) as folder:
        _analyse(recording, settings, folder / CELLS_FILE, out / CELLS_FILE, announce)
        with announce("Writing results"):
            export_cells(settings, folder / CELLS_FILE, folder)


def _analyse(
    recording: Recording,
    settings: RecordingSettings,
    path: Path,
    earlier: Path | None = None,
    announce: Announce = nullcontext,
) -> None:
    known = earlier and has_same_motion(recording, settings, earlier)
    with announce("Reusing the motion" if known else "Correcting motion"):
        register(recording, settings, path, earlier=earlier)
    with announce("Finding cells"):
        find_cells(recording, settings, path, path)
    with announce("Extracting traces"):
        extract_traces(recording, settings, path, path)
    with announce("Deconvolving"):
        deconvolve_cells(settings, path, path)


def _as_file(given: Any, stem: Path) -> Any:
    """Put cells or an array in a file, since that is how the stages take them."""
    if isinstance(given, Cells):
        save_cells(stem.with_suffix(".h5"), given)
        return stem.with_suffix(".h5")
    if isinstance(given, np.ndarray):
        np.save(stem.with_suffix(".npy"), given, allow_pickle=False)
        return stem.with_suffix(".npy")
    return given

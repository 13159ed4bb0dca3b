"""The fourth stage: from the cells' traces to their spikes."""

import warnings
from pathlib import Path

import numpy as np
from scipy import special

from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.io.cells_file import CellsFile
from chomp.io.cells_writer import CellsWriter, continue_cells_file
from chomp.recording.recording import collecting_warnings
from chomp.recording.settings import SpikeSettings

_CHANCE = 0.002  # of taking the parts of a continuous recording for trials


def deconvolve_cells(settings: SpikeSettings, previous: Path, out: Path) -> None:
    """Add the deconvolution of each plane's ΔF/F to the file from `extract_traces`.

    Excluded and outlying frames count as missing observations, so time runs on through them.
    """
    with continue_cells_file(previous, out) as results:
        results.add_settings(**SpikeSettings.part_of(settings))
        for plane in results.planes:
            said: list[str] = []
            with collecting_warnings(said):
                _add_spikes(plane, settings)
            plane.set_active(plane.n_events > 0)  # `find_cells` had only binned frames to go by
            plane.add_warnings(said)


def _add_spikes(plane: CellsWriter, settings: SpikeSettings) -> None:
    joins = plane.part_starts[1:]
    if len(joins) and not settings.trials and not _has_gaps(plane, joins):
        joins = joins[:0]
    breaks = np.union1d(joins, np.flatnonzero(plane.motion.gain_steps))
    plane.add_spikes(
        deconvolve(
            plane["dff"][:, block],
            frame_rate=plane.cells.frame_rate,
            confidence=settings.confidence,
            decay_time_s=settings.decay_time_s,
            breaks=breaks.tolist(),
        )
        for block in plane.cell_blocks() or [slice(0, 0)]  # no cells still give the columns
    )


def _has_gaps(plane: CellsFile, joins: np.ndarray) -> bool:
    """Say whether the traces jump more where parts join than elsewhere, and warn if so."""
    jumps = np.zeros(plane.n_frames - 1)
    for block in plane.cell_blocks():
        squares = np.nan_to_num(np.diff(plane["dff"][:, block], axis=0)) ** 2
        jumps += (squares / np.maximum(squares.mean(axis=0), np.finfo(np.float32).tiny)).sum(axis=1)
    # By Fisher's method, from the share of all frames that jump at least as much as each join.
    shares = 1 - np.searchsorted(np.sort(jumps), jumps[joins - 1]) / len(jumps)
    if special.gammaincc(len(joins), -np.log(shares).sum()) > _CHANCE:
        return False
    warnings.warn(
        "The traces jump where the parts join, so these were taken as separate in time. Give "
        "`trials` to have the tables name them.",
        stacklevel=2,
    )
    return True

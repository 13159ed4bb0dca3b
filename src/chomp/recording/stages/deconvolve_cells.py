"""The fourth stage: from the cells' traces to their spikes."""

from pathlib import Path

import numpy as np

from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.io.cells_file import CellsFile, continue_cells_file
from chomp.recording.recording import collecting_warnings
from chomp.recording.settings import SpikeSettings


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


def _add_spikes(plane: CellsFile, settings: SpikeSettings) -> None:
    joins = plane.part_starts[1:] if settings.trials else np.empty(0, int)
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

"""From the cells' traces to their spikes."""

from pathlib import Path

import numpy as np

from chomp.deconvolution import checks
from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.io.cells_file import CellsFile

_SERIES = ("denoised", "denoised_lower", "denoised_upper", "spikes")


def check_spike_settings(n_frames: int, *, confidence: float, decay_time_s: float | None) -> None:
    """Raise now the errors that would otherwise come after the passes over the movie."""
    if n_frames < checks.MIN_FRAMES:
        raise ValueError(f"a recording needs at least {checks.MIN_FRAMES} frames, not {n_frames}")
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
    if decay_time_s is not None:
        checks.positive("the decay time", decay_time_s)


def add_spikes(path: Path, *, confidence: float, decay_time_s: float | None) -> None:
    """Deconvolve the ΔF/F in a file from `write_cells`, and store the results beside it.

    Excluded frames count as missing observations, so time runs on through them.
    """
    with CellsFile(path, "r+") as results:
        stored = {name: results.add_series(name) for name in _SERIES}
        events, fits = [], []
        for block in results.cell_blocks() or [slice(0, 0)]:  # no cells still give the columns
            found = deconvolve(
                results["dff"][:, block],
                frame_rate=results.cells.frame_rate,
                confidence=confidence,
                decay_time_s=decay_time_s,
            )
            for name, series in stored.items():
                series[:, block] = np.ascontiguousarray(getattr(found, name), np.float32)
            columns = dict(found.event_columns)
            events.append({"cell": block.start + columns.pop("trace"), **columns})
            fits.append(found.per_trace)
            del found  # before the next block's are made
        for name, tables in {"events": events, "fits": fits}.items():
            results.add_table(name, {c: np.concatenate([t[c] for t in tables]) for c in tables[0]})
        results.add_settings(confidence=confidence, decay_time_s=decay_time_s)

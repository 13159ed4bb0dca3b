"""Write ``cells.h5``, stage by stage or at once. `chomp.io.cells_file` describes its layout."""

import json
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp.deconvolution.result import SERIES, Deconvolution
from chomp.imaging.analysis import Analysis
from chomp.imaging.motion import AlignmentQuality, Registration, with_gaps
from chomp.imaging.results import Cells
from chomp.imaging.traces import TRACE_SERIES, Traces
from chomp.io import formats
from chomp.io.atomic import atomic_file
from chomp.io.cells_file import CHUNK_CELLS, CellsFile
from chomp.io.hdf5_fields import as_text, field_names, write_fields
from chomp.io.hdf5_writing import WritableHdf5

_CHUNK_FRAMES = 8192


class CellsWriter(CellsFile):
    """A `CellsFile` that can be added to. Its methods are in the order of the stages."""

    def _open(self, path: str | os.PathLike[str]) -> h5py.File:
        return WritableHdf5(path, "r+")

    def add_source(self, parts: Sequence[Path], motion_key: str) -> None:
        """Record what a later run needs in order to use the same movie and motion."""
        self._file["parts"], self._file.attrs["motion_key"] = as_text(parts), motion_key

    def add_settings(self, **settings: Any) -> None:
        """Record the settings of a stage."""
        self._file.attrs["settings"] = json.dumps(self.settings | settings, default=str)

    def add_warnings(self, messages: Iterable[str]) -> None:
        """Add to the recording's one list of warnings. Those of a volume's plane name it."""
        where = "" if self._group is self._file else f"Plane {self.plane}: "
        messages = dict.fromkeys([*self.warnings, *(where + text for text in messages)])
        self._file.pop("all_warnings", None)
        self._file["all_warnings"] = as_text(messages)

    def add_frames(self, excluded: np.ndarray, part_starts: np.ndarray) -> None:
        """Record which frames were read."""
        write_fields(self._group, {"excluded": excluded, "part_starts": np.asarray(part_starts)})

    def add_motion(self, motion: Registration) -> None:
        """Store the motion of all the frames."""
        values = dict(vars(motion))
        write_fields(self._group, {"motion_warnings": values.pop("warnings"), **values})

    def add_quality(self, quality: AlignmentQuality) -> None:
        """Store what shows how well the motion was undone."""
        write_fields(self._group.create_group("quality"), vars(quality))

    def add_cells(self, cells: Cells) -> None:
        """Store every field of the cells but their motion."""
        write_fields(self._group, {n: getattr(cells, n) for n in field_names(Cells, but="motion")})

    def add_traces(self, traces: Traces, channel: int | None = None) -> None:
        """Store traces, of the frames that were read or of all, as the cells' or a channel's."""
        group = self._group if channel is None else self._group.create_group(f"channels/{channel}")
        group.attrs["dark_level"] = traces.dark_level
        for name in TRACE_SERIES:
            stored, values = self._add_series(group, name), getattr(traces, name)
            unread = self.excluded & (len(values) < self.n_frames)
            for block in self.cell_blocks():
                stored[:, block] = with_gaps(values[:, block], unread)

    def add_spikes(self, blocks: Iterable[Deconvolution]) -> None:
        """Store the deconvolutions of consecutive blocks of cells, one at a time."""
        stored = {name: self._add_series(self._group, name) for name in SERIES}
        events, fits, first = [], [], 0
        for found in blocks:
            block = slice(first, first + found.denoised.shape[1])
            for name, series in stored.items():
                series[:, block] = np.ascontiguousarray(getattr(found, name), np.float32)
            columns = dict(found.event_columns)
            events.append({"cell": first + columns.pop("trace"), **columns})
            if self.settings.get("trials"):
                events[-1] |= self._trials_of(columns["frame"])
            fits.append(found.per_trace)
            first = block.stop
            del found  # before the next block's are made
        for name, tables in {"events": events, "fits": fits}.items():
            columns = {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
            write_fields(self._group.create_group(name, track_order=True), columns)

    def set_active(self, active: np.ndarray) -> None:
        """Change which cells count as active."""
        self["active"][:] = self.cells.active[:] = active

    def _trials_of(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        trials = np.searchsorted(self.part_starts, frames, side="right") - 1
        since_start = (frames - self.part_starts[trials]) / self.cells.frame_rate
        return {"trial": trials, "time_in_trial_s": since_start}

    def _add_series(self, group: h5py.Group, name: str) -> h5py.Dataset:
        shape = self.n_frames, self.n_cells
        # Chunks of equal size, since a part-filled one takes as much disk as a full one.
        n_chunks = -(-self.n_frames // _CHUNK_FRAMES)
        chunks = -(-self.n_frames // n_chunks), min(self.n_cells, CHUNK_CELLS)
        return group.create_dataset(name, shape, np.float32, chunks=chunks if shape[1] else None)


def start_cells_file(
    path: Path, *, name: str, files: Sequence[str | Path], planes: Sequence[int | None]
) -> CellsWriter:
    """Make a file with no results yet, and open it for writing."""
    with WritableHdf5(path, "w") as file:
        formats.CELLS.mark(file)
        file.attrs.update(
            name=as_text([name])[0],
            settings="{}",
        )
        file["files"] = as_text(files)
        if len(planes) == 1:
            write_fields(file, {"plane": planes[0]})
        else:
            file["planes"] = planes
            for number in planes:
                file.create_group(f"plane{number}")
    return CellsWriter(path)


def continue_cells_file(previous: Path, out: Path) -> CellsWriter:
    """Open ``out`` for writing, as a copy of ``previous`` unless they are the same."""
    if previous != out:
        shutil.copyfile(previous, out)
    return CellsWriter(out)


def save_cells(path: str | os.PathLike[str], cells: Cells) -> None:
    """Write a file of cells alone, which ``--rois`` and ``--basis`` take."""
    with atomic_file(path) as new, start_cells_file(new, name="", files=[], planes=[None]) as file:
        file.add_frames(np.isnan(cells.shifts[:, 0]), np.zeros(1, int))
        file.add_motion(cells.motion)
        file.add_cells(cells)


def save_analysis(path: str | os.PathLike[str], planes: Sequence[Analysis]) -> None:
    """Write what `read_analysis` reads."""
    first, numbers = planes[0], [each.plane for each in planes]
    with (
        atomic_file(path) as new,
        start_cells_file(new, name=first.name, files=first.files, planes=numbers) as results,
    ):
        results.add_settings(**first.settings)
        results.add_warnings(first.warnings)
        for plane, analysis in zip(results.planes, planes, strict=True):
            plane.add_frames(analysis.excluded, analysis.part_starts)
            plane.add_motion(analysis.cells.motion)
            plane.add_cells(analysis.cells)
            for channel, traces in [(None, analysis.traces), *analysis.channels.items()]:
                plane.add_traces(traces, channel)
            plane.add_spikes([analysis.spikes])

"""The HDF5 file that holds all the results for one recording.

Series are ``(n_frames, n_cells)`` over the recording's own frames, excluded ones included.
They are written and read in blocks of cells, so no stage needs them all in memory.

The results of a single plane lie at the root. A volume has a group for each plane, ``plane0``
and so on, laid out in the same way. Format 2 only adds to format 1.
"""

import copy
import json
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from chomp import __version__
from chomp.deconvolution.result import PER_TRACE, SERIES, Deconvolution
from chomp.imaging.analysis import Analysis, VolumeAnalysis
from chomp.imaging.motion import AlignmentQuality, Registration, with_gaps
from chomp.imaging.results import Cells
from chomp.imaging.traces import TRACE_SERIES, Traces
from chomp.io.atomic import atomic_file
from chomp.io.hdf5_fields import as_text, read_fields, write_fields
from chomp.io.hdf5_writing import WritableHdf5

CELLS_FILE = "cells.h5"
FORMAT, FORMAT_VERSION = "chomp cells", 2

_CHUNK_FRAMES, _CHUNK_CELLS = 8192, 16
_BLOCK_SAMPLES = 2**21


class CellsFile:
    """The results for one recording. Use it in a ``with`` block.

    ``results[name]`` is an HDF5 dataset, such as ``"dff"`` or ``"spikes"``, that is read when
    sliced. In a volume, that and all else about cells and frames belongs to each of `planes`.

    Attributes
    ----------
    name : str
    plane : int or None
        Which plane these results are of, if the recording has several.
    first_cell : int
        The number that this plane's first cell has in the tables of the whole recording.

    Raises
    ------
    ValueError
        If the file is of another kind, or of a newer format.
    """

    def __init__(self, path: str | os.PathLike[str], mode: str = "r") -> None:
        if not Path(path).is_file() or not h5py.is_hdf5(path):
            raise ValueError(f"{path} is missing, or is not an HDF5 file")
        self._file = h5py.File(path) if mode == "r" else WritableHdf5(path, mode)
        kind, version = self._file.attrs.get("format"), self._file.attrs.get("format_version", 0)
        if kind != FORMAT or version > FORMAT_VERSION:
            self._file.close()
            raise ValueError(
                f"{path} has format version {version}, but this chomp reads up to "
                f"{FORMAT_VERSION}: upgrade chomp"
                if kind == FORMAT
                else f"{path} was not written by chomp cells"
            )
        self.name: str = self._file.attrs["name"]
        self._group: h5py.Group = self._file
        self.plane: int | None = read_fields(self._file, ["plane"]).get("plane")
        self.first_cell = 0

    def __getitem__(self, name: str) -> h5py.Dataset:
        return self._of_one_plane[name]

    def __contains__(self, name: str) -> bool:
        return name in self._group

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    # The whole recording.

    @cached_property
    def planes(self) -> list["CellsFile"]:
        """The results of each plane: a list of just these results, unless they are a volume's."""
        if "planes" not in self._group:
            return [self]
        planes: list[CellsFile] = []
        for number in self._file["planes"][:].tolist():
            plane = copy.copy(self)
            plane._group, plane.plane = self._file[f"plane{number}"], number
            plane.first_cell = sum(earlier.n_cells for earlier in planes)
            planes.append(plane)
        return planes

    @property
    def files(self) -> list[str]:
        """The files of the movie, in order."""
        return self._texts("files")

    @property
    def parts(self) -> list[str]:
        """The files and folders as they were given, as absolute paths. Format 1 has `files`."""
        return self._texts("parts" if "parts" in self._file else "files")

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting the results, from every stage and plane."""
        return self._texts("all_warnings")

    @property
    def settings(self) -> dict[str, Any]:
        """The settings of the stages that have run."""
        return json.loads(self._file.attrs["settings"])

    @property
    def motion_key(self) -> str | None:
        """A digest of the files and settings that the motion was estimated from."""
        return self._file.attrs.get("motion_key")

    @property
    def n_cells(self) -> int:
        """The number of cells; in a volume, those of all its planes."""
        return sum(len(plane["scores"]) for plane in self.planes if "scores" in plane)

    # One plane.

    @property
    def n_frames(self) -> int:
        """The number of frames, excluded ones included."""
        return len(self["excluded"])

    @cached_property
    def excluded(self) -> np.ndarray:
        """For each frame, whether the user left it out. See also ``motion.outlying``."""
        return self["excluded"][:]

    @cached_property
    def part_starts(self) -> np.ndarray:
        """The first frame of each part. They are trials if ``settings["trials"]`` says so."""
        return self["part_starts"][:] if "part_starts" in self else np.zeros(1, int)

    @cached_property
    def motion(self) -> Registration:
        """The motion, with NaN at excluded frames."""
        stored = read_fields(self._of_one_plane, _names(Registration, but="warnings"))
        if "motion_warnings" in self:
            stored["warnings"] = read_fields(self._group, ["motion_warnings"])["motion_warnings"]
        return replace(Registration.rigid(stored["shifts"]), **stored)

    @cached_property
    def quality(self) -> AlignmentQuality | None:
        """The motion that is left, and a clip before and after. Format 1 has none."""
        if "quality" not in self._of_one_plane:
            return None
        return AlignmentQuality(**read_fields(self["quality"], _names(AlignmentQuality)))

    @cached_property
    def cells(self) -> Cells:
        """The cells. Their ``shifts`` are NaN at excluded frames."""
        n_pixels = self["mean_image"].size
        stored = read_fields(self._group, _names(Cells, but="motion"), n_pixels)
        return Cells(**stored, motion=self.motion)

    @property
    def channels(self) -> list[int]:
        """The other channels that have traces, such as ``results["channels/1/dff"]``."""
        return sorted(map(int, self._of_one_plane.get("channels", ())))

    @property
    def dark_level(self) -> float:
        """What a pixel reads with no light."""
        if "dark_level" in self._of_one_plane.attrs:
            return float(self._group.attrs["dark_level"])
        return min(0.0, float(np.percentile(self["mean_image"][:], 1)))  # as format 1 took it

    @cached_property
    def events(self) -> dict[str, np.ndarray]:
        """The columns of the table of events, ordered by cell and then by frame."""
        return read_fields(self["events"], self["events"])

    @cached_property
    def fits(self) -> dict[str, np.ndarray]:
        """The status and fitted parameters of each cell's deconvolution."""
        return read_fields(self["fits"], self["fits"])

    @cached_property
    def n_events(self) -> np.ndarray:
        """The number of events of each cell."""
        return np.bincount(self.events["cell"], minlength=self.n_cells)

    def cell_blocks(self) -> list[slice]:
        """Split the cells into blocks whose series are quick to read and small in memory."""
        width = _CHUNK_CELLS * max(1, _BLOCK_SAMPLES // (_CHUNK_CELLS * self.n_frames))
        return [slice(n, min(n + width, self.n_cells)) for n in range(0, self.n_cells, width)]

    # Writing, in the order of the stages.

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
        write_fields(self._group, {n: getattr(cells, n) for n in _names(Cells, but="motion")})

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
        chunks = -(-self.n_frames // n_chunks), min(self.n_cells, _CHUNK_CELLS)
        return group.create_dataset(name, shape, np.float32, chunks=chunks if shape[1] else None)

    @property
    def _of_one_plane(self) -> h5py.Group:
        if "planes" in self._group:
            raise ValueError("these results are of several planes: take one from their `planes`")
        return self._group

    def _texts(self, name: str) -> list[str]:
        return self._file[name].asstr()[:].tolist() if name in self._file else []


def start_cells_file(
    path: Path, *, name: str, files: Sequence[str | Path], planes: Sequence[int | None]
) -> CellsFile:
    """Make a file with no results yet, and open it for writing."""
    with WritableHdf5(path, "w") as file:
        file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            chomp_version=__version__,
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
    return CellsFile(path, "r+")


def continue_cells_file(previous: Path, out: Path) -> CellsFile:
    """Open ``out`` for writing, as a copy of ``previous`` unless they are the same."""
    if previous != out:
        shutil.copyfile(previous, out)
    return CellsFile(out, "r+")


def read_cells(path: str | os.PathLike[str]) -> Analysis | VolumeAnalysis | Cells:
    """Return what `analyse_movie` did, or just the `Cells` if the file holds no more."""
    with CellsFile(path) as results:
        if "dff" not in results.planes[0]:
            return results.cells
    return read_analysis(path)


def read_analysis(path: str | os.PathLike[str]) -> Analysis | VolumeAnalysis:
    """Read the whole of a finished file into memory."""
    with CellsFile(path) as results:
        planes = [_read_plane(plane) for plane in results.planes]
        return planes[0] if len(planes) == 1 else VolumeAnalysis(planes, results.warnings)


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


def _read_plane(plane: CellsFile) -> Analysis:
    frame_rate = plane.cells.frame_rate
    channels = {
        number: Traces(
            **read_fields(plane[f"channels/{number}"], [*TRACE_SERIES, "dark_level"]),
            frame_rate=frame_rate,
        )
        for number in plane.channels
    }
    series = {name: plane[name][:] for name in TRACE_SERIES}
    return Analysis(
        cells=plane.cells,
        traces=Traces(**series, frame_rate=frame_rate, dark_level=plane.dark_level),
        spikes=_read_spikes(plane),
        channels=channels,
        excluded=plane.excluded,
        part_starts=plane.part_starts,
        plane=plane.plane,
        warnings=plane.warnings,
        name=plane.name,
        files=plane.files,
        settings=plane.settings,
    )


def _read_spikes(plane: CellsFile) -> Deconvolution:
    """What an earlier release did not store is NaN."""
    shape = plane.n_frames, plane.n_cells
    stored: dict[str, Any] = {
        name: plane[name][:] if name in plane else np.full(shape, np.nan, np.float32)
        for name in SERIES
    }
    stored |= {name: plane.fits.get(name, np.full(shape[1], np.nan)) for name in PER_TRACE}
    events = dict(plane.events)
    return Deconvolution(
        **stored,
        event_columns={"trace": events.pop("cell"), **events},
        frame_rate=plane.cells.frame_rate,
        confidence=plane.settings["confidence"],
    )


def _names(result: type, *, but: str = "") -> list[str]:
    return [field.name for field in fields(result) if field.name != but]

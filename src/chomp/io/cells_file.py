"""The HDF5 file that holds all the results for one recording.

Series are ``(n_frames, n_cells)`` over the recording's own frames, excluded ones included.
They are written and read in blocks of cells, so no stage needs them all in memory.

The results of a single plane lie at the root. A volume has a group for each plane, ``plane0``
and so on, laid out in the same way. Format 2 only adds to format 1.
"""

import copy
import json
import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from chomp.deconvolution.result import PER_TRACE, SERIES, Deconvolution
from chomp.imaging.analysis import Analysis, VolumeAnalysis
from chomp.imaging.motion import AlignmentQuality, Registration
from chomp.imaging.results import Cells
from chomp.imaging.traces import TRACE_SERIES, Traces
from chomp.io import formats
from chomp.io.hdf5_fields import field_names, read_fields

CELLS_FILE = "cells.h5"

CHUNK_CELLS = 16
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

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not Path(path).is_file() or not h5py.is_hdf5(path):
            raise ValueError(f"{path} is missing, or is not an HDF5 file")
        self._file = self._open(path)
        try:
            formats.CELLS.check(self._file, path)
        except ValueError:
            self._file.close()
            raise
        self.name: str = self._file.attrs["name"]
        self._group: h5py.Group = self._file
        self.plane: int | None = read_fields(self._file, ["plane"]).get("plane")
        self.first_cell = 0

    def _open(self, path: str | os.PathLike[str]) -> h5py.File:
        return h5py.File(path)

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
    def planes(self) -> list[Self]:
        """The results of each plane: a list of just these results, unless they are a volume's."""
        if "planes" not in self._group:
            return [self]
        planes: list[Self] = []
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
        stored = read_fields(self._of_one_plane, field_names(Registration, but="warnings"))
        if "motion_warnings" in self:
            stored["warnings"] = read_fields(self._group, ["motion_warnings"])["motion_warnings"]
        return replace(Registration.rigid(stored["shifts"]), **stored)

    @cached_property
    def quality(self) -> AlignmentQuality | None:
        """The motion that is left, and a clip before and after. Format 1 has none."""
        if "quality" not in self._of_one_plane:
            return None
        return AlignmentQuality(**read_fields(self["quality"], field_names(AlignmentQuality)))

    @cached_property
    def cells(self) -> Cells:
        """The cells. Their ``shifts`` are NaN at excluded frames."""
        n_pixels = self["mean_image"].size
        stored = read_fields(self._group, field_names(Cells, but="motion"), n_pixels)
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
        """The status and fitted parameters of each cell's deconvolution. NaN if not stored."""
        unknown = {name: np.full(self.n_cells, np.nan) for name in PER_TRACE}
        return unknown | read_fields(self["fits"], self["fits"])

    @cached_property
    def n_events(self) -> np.ndarray:
        """The number of events of each cell."""
        return np.bincount(self.events["cell"], minlength=self.n_cells)

    def cell_blocks(self) -> list[slice]:
        """Split the cells into blocks whose series are quick to read and small in memory."""
        width = CHUNK_CELLS * max(1, _BLOCK_SAMPLES // (CHUNK_CELLS * self.n_frames))
        return [slice(n, min(n + width, self.n_cells)) for n in range(0, self.n_cells, width)]

    @property
    def _of_one_plane(self) -> h5py.Group:
        if "planes" in self._group:
            raise ValueError("these results are of several planes: take one from their `planes`")
        return self._group

    def _texts(self, name: str) -> list[str]:
        return self._file[name].asstr()[:].tolist() if name in self._file else []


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
    stored |= {name: plane.fits[name] for name in PER_TRACE}
    events = dict(plane.events)
    return Deconvolution(
        **stored,
        event_columns={"trace": events.pop("cell"), **events},
        frame_rate=plane.cells.frame_rate,
        confidence=plane.settings["confidence"],
    )

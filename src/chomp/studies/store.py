"""The HDF5 files that hold the records of a batch of trials.

A record maps names to numbers, text, arrays and lists of arrays. Records of the same form share a
group, with a dataset for each name and a row for each record; ``_scene``, ``_part`` and ``_trial``
say whose each row is. Arrays that differ in shape lie end to end, beside their ``_shapes``. The
dataset ``job`` says, as JSON, what the file was asked to hold. Nothing is pickled.
"""

import json
import mmap
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp.io.atomic import atomic_file
from chomp.io.hdf5_writing import WritableHdf5

Record = dict[str, Any]
FAILURE = "_reason"  # the one key in the record of a trial that failed

_SHAPES, _LENGTHS = "_shapes:", "_lengths:"
_INDEX = ("_scene", "_part", "_trial")
_BYTES_HELD = 2**25


def is_storable(value: Any) -> bool:
    """Say whether a record can hold a value."""
    if isinstance(value, list) and value:
        arrays = all(isinstance(item, np.ndarray) and item.ndim for item in value)
        return arrays and len({(item.dtype, item.shape[1:]) for item in value}) == 1
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufc" and not np.ma.isMaskedArray(value)
    return isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 2**63)


class Writer:
    """Gathers records, and writes them a group at a time."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self._rows: dict[tuple[Any, ...], list[list[np.ndarray]]] = defaultdict(list)
        self._n_bytes = 0

    def add(self, scene: str, part: str, trial: int, record: Mapping[str, Any]) -> None:
        """Add what a part, such as a method, made of one trial."""
        row = {}
        for name, value in (*zip(_INDEX, (scene, part, trial), strict=True), *record.items()):
            if isinstance(value, list):
                row[_LENGTHS + name] = np.array([len(item) for item in value])
                value = np.concatenate(value)
            row[name] = np.array(value.encode(errors="replace") if type(value) is str else value)
            self._n_bytes += row[name].nbytes + 100
        form = tuple((name, value.dtype.char, value.ndim) for name, value in row.items())
        self._rows[form].append(list(row.values()))
        if self._n_bytes > _BYTES_HELD:
            self.flush()

    def flush(self) -> None:
        """Write the records that are held."""
        for form, rows in self._rows.items():
            group = self._file.create_group(str(len(self._file)), track_order=True)
            for (name, _, _), column in zip(form, zip(*rows, strict=True), strict=True):
                name = name.replace("%", "%25").replace("/", "%2F")
                shapes = [value.shape for value in column]
                if len(set(shapes)) == 1:
                    group[name] = np.array(column)
                else:
                    group[name] = np.concatenate([value.ravel() for value in column])
                    group[_SHAPES + name] = shapes
        self._rows.clear()
        self._n_bytes = 0


@contextmanager
def writing(path: Path, job: Mapping[str, Any]) -> Iterator[Writer]:
    """Write a file of records, which appears whole or not at all."""
    with atomic_file(path) as scratch, WritableHdf5(scratch) as file:
        file["job"] = json.dumps(job)
        yield (writer := Writer(file))
        writer.flush()


def read_job(path: Path) -> dict[str, Any]:
    """Return what a file was asked to hold."""
    try:
        with h5py.File(path, locking=False) as file:
            return json.loads(file["job"][()])
    except (OSError, KeyError):
        raise ValueError(f"{path} is damaged: delete it, and it will be computed again") from None


class Group:
    """Records of one form. Its ``columns`` are mapped from the file, and cost nothing unread."""

    def __init__(self, group: h5py.Group, contents: mmap.mmap) -> None:
        self.columns: dict[str, np.ndarray] = {}
        for name, dataset in group.items():
            offset = dataset.id.get_offset() if dataset.size else 0
            column = np.frombuffer(contents, dataset.dtype, dataset.size, offset)
            name = name.replace("%2F", "/").replace("%25", "%")
            self.columns[name] = column.reshape(dataset.shape)
        self.scenes, self.parts, self.trials = (self.columns.pop(name) for name in _INDEX)
        self._ragged = {}
        for name in [name for name in self.columns if name.startswith(_SHAPES)]:
            shapes = self.columns.pop(name)
            ends = np.cumsum([0, *shapes.prod(axis=1)]).tolist()
            self._ragged[name.removeprefix(_SHAPES)] = shapes.tolist(), ends

    def keys(self) -> Iterator[tuple[str, str, int]]:
        """Yield the scene, the part and the trial of each row."""
        names = (column.astype(str).tolist() for column in (self.scenes, self.parts))
        return zip(*names, self.trials.tolist(), strict=True)

    def record(self, row: int) -> Record:
        """Return a copy of one row."""
        record: Record = {}
        value: Any
        for name, column in self.columns.items():
            if name in self._ragged:
                shapes, ends = self._ragged[name]
                value = column[ends[row] : ends[row + 1]].reshape(shapes[row]).copy()
            else:
                value = column[row].copy() if column.ndim > 1 else column.item(row)
            if _LENGTHS + name in record:
                value = np.split(value, np.cumsum(record.pop(_LENGTHS + name))[:-1])
            record[name] = value.decode() if type(value) is bytes else value
        return record


def read_groups(path: str | os.PathLike[str]) -> list[Group]:
    """Return the groups of a file."""
    with Path(path).open("rb") as raw, h5py.File(path, locking=False) as file:
        contents = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)
        return [Group(group, contents) for name, group in file.items() if name != "job"]


class Records:
    """The records in some files, by their scene, part and trial."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        self._places: dict[tuple[str, str, int], list[tuple[Group, int]]] = defaultdict(list)
        for group in (group for path in paths for group in read_groups(path)):
            for row, key in enumerate(group.keys()):
                self._places[key].append((group, row))

    def __iter__(self) -> Iterator[tuple[str, str, int]]:
        return iter(self._places)

    def every(self, scene: str, part: str, trial: int) -> list[Record]:
        """Return such a record from each file that has one."""
        return [group.record(row) for group, row in self._places.get((scene, part, trial), ())]

    def get(self, scene: str, part: str, trial: int) -> Record | None:
        """Return a record, if any file has it."""
        places = self._places.get((scene, part, trial))
        return places[0][0].record(places[0][1]) if places else None

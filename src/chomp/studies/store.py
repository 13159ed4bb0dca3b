"""The files that hold finished batches.

A batch is a zip file of blocks, and a block holds the records of consecutive trials of one step:
their scalars as JSON, and their arrays end to end. Nothing is pickled.
"""

import json
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from chomp.studies.trial import Record

FAILURE = "_reason"  # the one key in the record of a trial that failed


class Block:
    """The records of the step ``key`` from trial ``start`` on, gathered for a batch."""

    def __init__(self, key: str, start: int) -> None:
        self._name = f"{key}-{start}"
        self._rows: list[dict[str, Any]] = []
        self._arrays = bytearray()

    def append(self, record: Record) -> None:
        """Add the next trial's record."""
        row: dict[str, Any] = {}
        for name, value in record.items():
            if isinstance(value, np.ndarray | list | tuple):
                array = np.asarray(value)
                row[name] = [array.dtype.str, array.shape, len(self._arrays)]
                self._arrays += array.tobytes() + bytes(
                    -array.nbytes % 16
                )  # keeps the next aligned
            else:
                row[name] = value.item() if isinstance(value, np.generic) else value
        self._rows.append(row)

    def write(self, batch: zipfile.ZipFile) -> None:
        """Add the block to a batch."""
        batch.writestr(f"{self._name}.json", json.dumps(self._rows))
        batch.writestr(f"{self._name}.bin", self._arrays)


@lru_cache(maxsize=32)
def _opened(path: Path) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def read_records(
    folder: Path, key: str, pieces: Iterable[Sequence[Any]], *, arrays: bool = True
) -> Iterator[Record]:
    """Yield a step's records, holding one block at a time.

    Each piece is ``(batch file, the block's first trial, first trial wanted, stop)``.
    """
    for file, block_start, start, stop in pieces:
        batch = _opened(folder / file)
        rows = json.loads(batch.read(f"{key}-{block_start}.json"))
        data = batch.read(f"{key}-{block_start}.bin") if arrays else None
        for row in rows[start - block_start : stop - block_start]:
            for name, value in row.items() if data is not None else ():
                if type(value) is list:
                    dtype, shape, offset = value
                    row[name] = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)  # type: ignore[arg-type]
            yield row

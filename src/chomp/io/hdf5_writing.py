"""Write HDF5 files so that a full disk is an ordinary error.

HDF5 crashes the process if a write fails while it closes a dataset. So it is never told of a
failure: we keep the error, and raise it once the file is closed.
"""

import io
import os
from typing import Any

import h5py


class _Disk(io.FileIO):
    """A file that notes the first failure to write, and ignores all writing after it."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


class WritableHdf5(h5py.File):
    """An ``h5py.File`` of mode ``"w"`` or ``"r+"``. Closing it raises any failure to write."""

    def __init__(self, path: str | os.PathLike[str], mode: str = "w") -> None:
        self._disk = _Disk(path, "w+" if mode == "w" else mode)
        super().__init__(self._disk, mode)

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._disk.close()
            if self._disk.error:
                raise self._disk.error

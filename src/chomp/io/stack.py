"""An array in a file, read a piece at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from chomp.chunks import Frames, as_array

if TYPE_CHECKING:
    from chomp.io.scanimage import ScanOrder

Index = tuple[slice, ...]

_MAPPED_BYTES = 2**25


class Stack(ABC):
    """An array of any dimension that stays in its file until it is sliced.

    Attributes
    ----------
    files : tuple of Path
        The files that hold it: one, except in a multi-file OME-TIFF.
    axes : str
        A letter for each axis where the file names them (``T``, ``Z``, ``C``, ``Y``, ``X``),
        and ``?`` elsewhere.
    dtype : numpy.dtype
        The type that reads return, in the machine's byte order.
    time_axis : int
        The axis along which it will be read piece by piece.
    scan_order : ScanOrder or None
        How ScanImage interleaved the pages, if it wrote them.
    is_ome : bool
        Whether OME metadata named the axes.
    lost_metadata : str or None
        The missing file that should have named them.
    """

    time_axis = 0
    scan_order: "ScanOrder | None" = None
    is_ome = False
    lost_metadata: str | None = None

    def __init__(self, path: Path, shape: tuple[int, ...], stored: np.dtype, axes: str) -> None:
        if stored.kind not in "biuf":
            raise ValueError(f"{path} holds values of type {stored}, not real numbers")
        if not shape or 0 in shape:
            raise ValueError(f"{path} holds no frames: its shape is {shape}")
        self.path, self.shape, self.axes = path, shape, axes
        self.files: tuple[Path, ...] = (path,)
        self.dtype = np.dtype(np.float32) if stored.char in "?e" else stored.newbyteorder("=")

    @abstractmethod
    def read(self, index: Index) -> np.ndarray:
        """Return the values under one slice, with a positive step, for each axis."""

    def release(self) -> None:  # noqa: B027
        """Give back whatever is held open. A later read takes it again."""

    def __getitem__(self, frames: slice) -> np.ndarray:
        rest = (slice(None),) * (len(self.shape) - 1)
        return self.read((frames, *rest)).astype(self.dtype, copy=False)


class Run(NamedTuple):
    """Frames of one channel and plane that follow each other in one stack."""

    stack: Stack
    axes: str
    times: range
    cuts: Mapping[str, int]  # the positions along the stack's axes C and Z
    channel: Any = 0  # labels that sort into the order of the recording's channels and planes
    plane: Any = 0
    part: object = None  # the same for the runs that make up one part of the recording

    @property
    def field_shape(self) -> tuple[int, int]:
        return self.stack.shape[self.axes.index("Y")], self.stack.shape[self.axes.index("X")]

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return some of the frames, as ``(n_frames, n_rows, n_columns)``."""
        times = self.times[start:stop]
        cuts = {axis: slice(at, at + 1) for axis, at in self.cuts.items()}
        cuts["T"] = slice(times.start, times.stop, times.step)
        values = self.stack.read(tuple(cuts.get(axis, slice(None)) for axis in self.axes))
        order = sorted(range(values.ndim), key=lambda n: "TYX".find(self.axes[n]))
        return values.transpose(order).reshape(len(times), *self.field_shape)


class ArrayStack(Stack):
    """An array in memory, or any frames that can be sliced. ``path`` is where it came from."""

    def __init__(self, values: Frames, axes: str, path: Path | None = None) -> None:
        super().__init__(path or Path("the array"), values.shape, np.dtype(values.dtype), axes)
        self._values = values
        self.files = (path,) if path else ()

    def read(self, index: Index) -> np.ndarray:
        return as_array(self._values[index[0]])[:, *index[1:]]


class RawStack(Stack):
    """An array stored in one uncompressed run of bytes."""

    def __init__(
        self,
        path: Path,
        shape: tuple[int, ...],
        stored: np.dtype,
        axes: str,
        *,
        offset: int,
        fortran_order: bool = False,
    ) -> None:
        super().__init__(path, shape, stored, axes)
        self._stored, self._offset, self._fortran_order = stored, offset, fortran_order
        held = (path.stat().st_size - offset) // stored.itemsize
        if held < math.prod(shape):
            raise missing_frames(path, shape[0], max(held, 0) // math.prod(shape[1:]))

    def read(self, index: Index) -> np.ndarray:
        if self._fortran_order:
            return self._read(self.shape[::-1], index[::-1]).T
        return self._read(self.shape, index)

    def _read(self, shape: tuple[int, ...], index: Index) -> np.ndarray:
        wanted = [range(size)[cut] for size, cut in zip(shape, index, strict=True)]
        values = np.empty([len(positions) for positions in wanted], self._stored)
        item_bytes = math.prod(shape[1:]) * self._stored.itemsize
        if values.shape[1:] == shape[1:] and wanted[0].step == 1:
            read_into(self.path, [self._offset + wanted[0].start * item_bytes], [values])
            return values
        # Mapped pages count as resident memory, so each map serves only a few of them.
        step = max(1, _MAPPED_BYTES // item_bytes)
        for first in range(0, len(values), step):
            items = wanted[0][first : first + step]
            mapped = np.memmap(self.path, self._stored, "r", self._offset, shape)
            values[first : first + step] = mapped[items.start : items.stop : items.step, *index[1:]]
        return values


def read_into(path: Path, offsets: list[int], arrays: list[np.ndarray]) -> None:
    """Fill each array with the bytes at its offset in the file."""
    with path.open("rb") as file:
        for offset, array in zip(offsets, arrays, strict=True):
            file.seek(offset)
            if file.readinto(array.data) < array.nbytes:
                raise ValueError(f"{path} is truncated: it ends in the middle of a frame")


def missing_frames(path: Path, claimed: int, held: int) -> ValueError:
    """Return the error for a file that holds fewer frames than its header says."""
    return ValueError(
        f"{path} is truncated or unfinished: its header claims {claimed} frames, "
        f"but it holds {held}"
    )


def choose_dataset(
    path: Path, shapes: Mapping[str, tuple[int, ...]], wanted: str | None, min_dims: int
) -> str:
    """Return the only name in ``shapes``, or the only one that has ``wanted`` as a part."""
    listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items()) or "none"
    names = [name for name in shapes if not wanted or f"/{wanted.strip('/')}/" in f"/{name}/"]
    if wanted and not names:
        raise ValueError(f"{path} has no dataset {wanted!r}; it has: {listing}")
    if not names:
        raise ValueError(f"{path} has no dataset of numbers with {min_dims} or more axes")
    if len(names) > 1:
        raise ValueError(
            f"the dataset is ambiguous: {path} has {listing}. Choose one with `dataset`"
        )
    return names[0]


def open_npy(path: Path) -> Stack:
    """Open a ``.npy`` file. Its header is parsed, and nothing in it is ever unpickled."""
    with path.open("rb") as file:
        try:
            if np.lib.format.read_magic(file) == (1, 0):
                shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
        except ValueError as error:
            raise ValueError(f"{path} is truncated or not a .npy file: {error}") from None
        offset = file.tell()
    axes = "?" * len(shape)
    return RawStack(path, shape, dtype, axes, offset=offset, fortran_order=fortran_order)

"""Read a chunked HDF5 dataset in order of time, unpacking each chunk once.

A layer is all the chunks that share a stretch of time. Where chunks are long in time, a layer
is too large for memory, and every read of a few frames would unpack all of it again.
"""

import math
import tempfile
from itertools import product

import h5py
import numpy as np

from chomp.io.stack import Index

CACHED_LAYER_BYTES = 2**26  # a larger layer is unpacked into a temporary file
_BLOCK_BYTES = 2**25


def layer_bytes(dataset: h5py.Dataset, time_axis: int) -> int:
    """Return the size of one layer when unpacked, or 0 if the dataset has no chunks."""
    depth = dataset.chunks[time_axis] if dataset.chunks else 0
    return dataset.nbytes // dataset.shape[time_axis] * min(depth, dataset.shape[time_axis])


class SpooledLayers:
    """A dataset whose latest layer is kept in a temporary file, in blocks that have time first."""

    def __init__(self, dataset: h5py.Dataset, time_axis: int) -> None:
        self._dataset, self._axis = dataset, time_axis
        self._depth = dataset.chunks[time_axis]
        self._field = _without(dataset.shape, time_axis)
        self._blocks = _blocks(dataset, time_axis)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._layer: int | None = None
        self._offsets: list[int] = []

    def __del__(self) -> None:
        self._file.close()

    def __getitem__(self, index: Index) -> np.ndarray:
        times = np.arange(*index[self._axis].indices(self._dataset.shape[self._axis]))
        values = np.empty((len(times), *self._field), self._dataset.dtype)
        for layer in np.unique(times // self._depth).tolist():
            self._unpack(layer)
            places = np.flatnonzero(times // self._depth == layer)
            within = times[places] % self._depth
            for block, offset in zip(self._blocks, self._offsets, strict=True):
                target = values[places[0] : places[-1] + 1, *block]
                stored = np.empty((within[-1] + 1 - within[0], *target.shape[1:]), values.dtype)
                self._file.seek(offset + within[0] * stored[0].nbytes)
                self._file.readinto(stored.data)
                target[:] = stored[:: index[self._axis].step]
        return np.moveaxis(values[:, *_without(index, self._axis)], 0, self._axis)

    def _unpack(self, layer: int) -> None:
        if layer == self._layer:
            return
        self._layer, self._offsets = None, []
        self._file.seek(0)
        times = slice(layer * self._depth, (layer + 1) * self._depth)
        for block in self._blocks:
            values = self._dataset[*block[: self._axis], times, *block[self._axis :]]
            self._offsets.append(self._file.tell())
            try:
                self._file.write(np.ascontiguousarray(np.moveaxis(values, self._axis, 0)).data)
            except OSError as error:
                raise ValueError(
                    f"cannot unpack {self._dataset.file.filename} in {tempfile.gettempdir()} "
                    f"({error.strerror}): set TMPDIR to a folder with more room"
                ) from None
        self._layer = layer


def _blocks(dataset: h5py.Dataset, time_axis: int) -> list[Index]:
    """Split the axes other than time into blocks of whole chunks."""
    sides = list(dataset.chunks)
    axes = _without(tuple(range(dataset.ndim)), time_axis)
    for axis in reversed(axes):
        n_fitting = max(1, _BLOCK_BYTES // (math.prod(sides) * dataset.dtype.itemsize))
        sides[axis] = min(sides[axis] * n_fitting, dataset.shape[axis])
    cuts = [[slice(n, n + sides[a]) for n in range(0, dataset.shape[a], sides[a])] for a in axes]
    return list(product(*cuts))


def _without(values: tuple, place: int) -> tuple:
    return values[:place] + values[place + 1 :]

"""Arrays in HDF5 files, NWB's imaging series among them."""

import math
from pathlib import Path

import h5py
import numpy as np

from chomp.io.stack import Index, Stack

_NWB_SERIES = {"TwoPhotonSeries", "OnePhotonSeries", "ImageSeries"}
_AXIS_OF_LABEL = {
    **dict.fromkeys(["t", "time", "frame", "frames"], "T"),
    **dict.fromkeys(["y", "row", "rows", "height"], "Y"),
    **dict.fromkeys(["x", "column", "columns", "width"], "X"),
    **dict.fromkeys(["z", "plane", "planes"], "Z"),
    **dict.fromkeys(["c", "channel", "channels"], "C"),
}
_MAX_CACHE_BYTES = 2**28


class Hdf5Stack(Stack):
    """One dataset of an HDF5 file."""

    def __init__(self, path: Path, dataset: h5py.Dataset) -> None:
        super().__init__(path, dataset.shape or (), dataset.dtype, _axes(dataset))
        _check_written(path, dataset)
        self.name = dataset.name
        self._open: h5py.Dataset | None = None
        # With a whole layer of chunks cached, each is read once in a pass over the frames.
        self._cache_bytes = 0
        if dataset.chunks:
            layer = dataset.nbytes * dataset.chunks[0] // dataset.shape[0]
            self._cache_bytes = min(2 * layer, _MAX_CACHE_BYTES)

    def read(self, index: Index) -> np.ndarray:
        dataset = self._open
        if dataset is None:
            file = h5py.File(self.path, "r", rdcc_nbytes=self._cache_bytes, rdcc_nslots=100_003)
            dataset = self._open = file[self.name]
        try:
            return dataset[index]
        except OSError as error:
            raise ValueError(f"cannot read {self.name} in {self.path}: {error}") from None

    def release(self) -> None:
        self._open = None


def open_hdf5(path: Path, dataset: str | None, min_dims: int) -> Stack:
    """Open the named dataset, or else the only one with at least ``min_dims`` axes."""
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        cause = "is truncated" if "truncated" in str(error) else "cannot be read as HDF5"
        raise ValueError(f"{path} {cause}: {error}") from None
    with file:
        if dataset is not None and isinstance(file.get(dataset), h5py.Dataset):
            return Hdf5Stack(path, file[dataset])
        found = _candidates(file, min_dims)
        listing = ", ".join(f"{each.name} {each.shape}" for each in found) or "none"
        if dataset is not None:
            found = [each for each in found if f"/{dataset.strip('/')}/" in f"{each.name}/"]
            if not found:
                raise ValueError(f"{path} has no dataset {dataset!r}; it has: {listing}")
        if not found:
            raise ValueError(f"{path} has no dataset of numbers with {min_dims} or more axes")
        if len(found) > 1:
            raise ValueError(
                f"the dataset is ambiguous: {path} has {listing}. Choose one with --dataset"
            )
        return Hdf5Stack(path, found[0])


def _candidates(file: h5py.File, min_dims: int) -> list[h5py.Dataset]:
    found = []

    def visit(_: str, item: h5py.HLObject) -> None:
        is_array = isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and item.size
        if is_array and item.ndim >= min_dims:
            found.append(item)

    file.visititems(visit)
    return [each for each in found if _is_nwb_series(each)] or found


def _is_nwb_series(dataset: h5py.Dataset) -> bool:
    kind = dataset.parent.attrs.get("neurodata_type", "")
    return (kind.decode() if isinstance(kind, bytes) else kind) in _NWB_SERIES


def _axes(dataset: h5py.Dataset) -> str:
    if _is_nwb_series(dataset) and dataset.ndim in (3, 4):
        # NWB puts x first. Its `dimension` field, also x first, gives away files that do not.
        width_height = tuple(dataset.parent.get("dimension", ())[:2])
        swapped = width_height == dataset.shape[2:0:-1] != dataset.shape[1:3]
        return ("TYXZ" if swapped else "TXYZ")[: dataset.ndim]
    if "MATLAB_class" in dataset.attrs and dataset.ndim == 3:
        return "TXY"  # MATLAB stores its rows × columns × frames in reverse
    return "".join(_AXIS_OF_LABEL.get(axis.label.lower(), "?") for axis in dataset.dims)


def _check_written(path: Path, dataset: h5py.Dataset) -> None:
    # HDF5 returns zeros for whatever an interrupted acquisition never wrote.
    if dataset.chunks:
        grid = [-(-size // side) for size, side in zip(dataset.shape, dataset.chunks, strict=True)]
        share = dataset.id.get_num_chunks() / math.prod(grid)
    else:
        share = float(dataset.is_virtual or dataset.id.get_storage_size() > 0)
    if share < 1:
        raise ValueError(
            f"{path} is unfinished: its header claims more frames than it holds. "
            f"Only {math.floor(100 * share)}% of {dataset.name} {dataset.shape} was written"
        )

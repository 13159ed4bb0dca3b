"""Arrays in HDF5 files, NWB's imaging series among them."""

import math
import posixpath
from pathlib import Path

import h5py
import numpy as np

from chomp.io.hdf5_layers import CACHED_LAYER_BYTES, SpooledLayers, layer_bytes
from chomp.io.stack import Index, Stack, choose_dataset

_NWB_SERIES = {"TwoPhotonSeries", "OnePhotonSeries", "ImageSeries"}
_AXIS_OF_LABEL = {
    **dict.fromkeys(["t", "time", "frame", "frames"], "T"),
    **dict.fromkeys(["y", "row", "rows", "height"], "Y"),
    **dict.fromkeys(["x", "column", "columns", "width"], "X"),
    **dict.fromkeys(["z", "plane", "planes"], "Z"),
    **dict.fromkeys(["c", "channel", "channels"], "C"),
}
_CACHE_SLOTS = 100_003  # HDF5 advises a prime, well above the number of chunks cached


class Hdf5Stack(Stack):
    """One dataset of an HDF5 file, under a name that may be a link to another file."""

    def __init__(self, path: Path, file: h5py.File, name: str) -> None:
        dataset, group = file[name], file[posixpath.dirname(name) or "/"]
        super().__init__(path, dataset.shape or (), dataset.dtype, _axes(dataset, group))
        _check_written(path, dataset)
        self.name = name
        self._open: h5py.Dataset | SpooledLayers | None = None
        attributes = dataset.attrs if _nwb_type(group) else {}
        self._conversion = float(attributes.get("conversion", 1))
        self._offset = float(attributes.get("offset", 0))
        if (self._conversion, self._offset) != (1, 0):
            self.dtype = np.result_type(self.dtype, np.float32)

    def read(self, index: Index) -> np.ndarray:
        if self._open is None:
            self._open = self._reopen()
        try:
            values = self._open[index]
        except OSError as error:
            raise ValueError(f"cannot read {self.name} in {self.path}: {error}") from None
        if (self._conversion, self._offset) == (1, 0):
            return values
        return (values * self._conversion + self._offset).astype(self.dtype)

    def release(self) -> None:
        self._open = None

    def _reopen(self) -> h5py.Dataset | SpooledLayers:
        """Open it so that each chunk is unpacked once in a pass over the frames."""
        file = h5py.File(
            self.path, "r", rdcc_nbytes=2 * CACHED_LAYER_BYTES, rdcc_nslots=_CACHE_SLOTS
        )
        dataset = file[self.name]
        if layer_bytes(dataset, self.time_axis) > CACHED_LAYER_BYTES:
            return SpooledLayers(dataset, self.time_axis)
        return dataset


def open_hdf5(path: Path, dataset: str | None, min_dims: int) -> Stack:
    """Open the named dataset, or else the only one with at least ``min_dims`` axes."""
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        cause = "is truncated" if "truncated" in str(error) else "cannot be read as HDF5"
        raise ValueError(f"{path} {cause}: {error}") from None
    with file:
        if dataset is not None and isinstance(file.get(dataset), h5py.Dataset):
            name = dataset
        else:
            name = choose_dataset(path, _candidates(file, min_dims), dataset, min_dims)
        _check_present(path, file, name)
        return Hdf5Stack(path, file, name)


def _candidates(file: h5py.File, min_dims: int) -> dict[str, tuple[int, ...]]:
    """Return the shapes of the arrays that could be meant. In NWB, those are its series."""
    arrays: dict[str, tuple[int, ...]] = {}
    series: dict[str, tuple[int, ...]] = {}
    seen = set()
    wanted_series = _NWB_SERIES if min_dims >= 3 else {*_NWB_SERIES, "RoiResponseSeries"}
    links: dict[str, object] = {}
    file.visititems_links(lambda name, link: links.update({f"/{name}": link}))
    for name, link in links.items():
        item = file.get(name)
        if item is None and isinstance(link, h5py.ExternalLink):
            arrays[name] = ()  # it may be the movie, so it must not be passed over
        elif _nwb_type(item) in wanted_series:
            series[f"{name}/data"] = getattr(item.get("data"), "shape", ())
        elif isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and item not in seen:
            seen.add(item)
            is_matlab_text = item.attrs.get("MATLAB_class") == b"char" or name.startswith("/#")
            if item.ndim >= min_dims and (item.size or 0) > 1 and not is_matlab_text:
                arrays[name] = item.shape
    if min_dims < 3:  # traces are wanted, not the movie that they came from
        series = {name: shape for name, shape in series.items() if 0 < len(shape) < 3} or series
    series = {name: shape for name, shape in series.items() if shape and all(shape)} or series
    return series or {name: arrays[name] for name in arrays if not name.endswith("/image_mask")}


def _check_present(path: Path, file: h5py.File, name: str) -> None:
    group = file[posixpath.dirname(name) or "/"]
    if "external_file" in group and _nwb_type(group) in _NWB_SERIES:
        others = ", ".join(group["external_file"].asstr()[:3])
        raise ValueError(
            f"{group.name} in {path} holds no frames, only the names of the external files that "
            f"do ({others}): give those files instead"
        )
    if file.get(name) is None:
        target = getattr(file.get(name, getlink=True), "filename", "a dataset")
        raise ValueError(f"{name} in {path} is a link to {target}, which is missing or lacks it")


def _nwb_type(item: h5py.HLObject | None) -> str:
    kind = item.attrs.get("neurodata_type", "") if isinstance(item, h5py.Group) else ""
    return kind.decode() if isinstance(kind, bytes) else kind


def _axes(dataset: h5py.Dataset, group: h5py.Group) -> str:
    if _nwb_type(group) in _NWB_SERIES and dataset.ndim in (3, 4):
        # NWB puts x first. Its `dimension` field, also x first, gives away files that do not.
        width_height = tuple(group.get("dimension", ())[:2])
        swapped = width_height == dataset.shape[2:0:-1] != dataset.shape[1:3]
        return ("TYXZ" if swapped else "TXYZ")[: dataset.ndim]
    is_ours = str(dataset.file.attrs.get("format")).startswith("chomp ") and dataset.ndim == 2
    if is_ours or _nwb_type(group) == "RoiResponseSeries":
        return "T".ljust(dataset.ndim, "?")
    if "MATLAB_class" in dataset.attrs and dataset.ndim == 3:
        return "TXY"  # MATLAB stores its rows × columns × frames in reverse
    return "".join(_AXIS_OF_LABEL.get(axis.label.lower(), "?") for axis in dataset.dims)


def _check_written(path: Path, dataset: h5py.Dataset) -> None:
    # HDF5 returns zeros for whatever an interrupted acquisition never wrote.
    if dataset.is_virtual:
        share = _count_virtual_values(dataset) / dataset.size
    elif dataset.chunks:
        grid = [-(-size // side) for size, side in zip(dataset.shape, dataset.chunks, strict=True)]
        share = dataset.id.get_num_chunks() / math.prod(grid)
    else:
        share = float(dataset.id.get_storage_size() > 0)
    if share < 1:
        raise ValueError(
            f"{path} is unfinished: its header claims more frames than it holds. "
            f"Only {math.floor(100 * share)}% of {dataset.name} {dataset.shape} was written"
        )


def _count_virtual_values(dataset: h5py.Dataset) -> int:
    """Return how many values of a virtual dataset have a source. HDF5 makes the rest up."""
    path = Path(dataset.file.filename)
    count = 0
    for target, file_name, name, _ in dataset.virtual_sources():
        # HDF5 also looks beside the virtual file, in case the two were moved together.
        places = [path.parent / file_name, path.parent / Path(file_name).name, Path(file_name)]
        source = path if file_name == "." else next(filter(Path.is_file, places), None)
        if source is None:
            raise ValueError(f"{path} takes {dataset.name} from {file_name}, which is missing")
        with h5py.File(source, "r") as file:
            if name not in file:
                raise ValueError(f"{path} takes {dataset.name} from {name}, missing in {source}")
            _check_written(source, file[name])
            is_unlimited = target.get_select_type() == h5py.h5s.SEL_HYPERSLABS and (
                target.is_regular_hyperslab()
                and any(h5py.h5s.UNLIMITED in part for part in target.get_regular_hyperslab())
            )
            held = file[name].size
            count += held if is_unlimited else min(held, target.get_select_npoints())
    return count

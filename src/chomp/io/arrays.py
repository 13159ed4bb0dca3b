"""Open a ``.npy``, HDF5, MATLAB, TIFF or AVI file as a lazy array."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chomp.io.stack import Stack, open_npy

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".nwb", ".mat")
SUFFIXES = (*TIFF_SUFFIXES, *HDF5_SUFFIXES, ".npy", ".avi")


def checked_suffix(path: Path, suffixes: tuple[str, ...]) -> str:
    """Return a file's suffix in lower case; refuse any other suffix, or a missing file."""
    if not path.is_file():
        raise ValueError(f"{path} is a folder" if path.is_dir() else f"{path} does not exist")
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise ValueError(f"cannot read {path}: its name must end in {', '.join(suffixes)}")
    return suffix


def open_stack(path: Path, *, dataset: str | None, min_dims: int) -> Stack:
    """Open a file by its suffix, importing only the library that it needs."""
    suffix = checked_suffix(path, SUFFIXES)
    if suffix in HDF5_SUFFIXES:
        from h5py import is_hdf5

        from chomp.io.hdf5_stack import open_hdf5

        if suffix == ".mat" and not is_hdf5(path):
            from chomp.io.matlab_stack import open_matlab

            return open_matlab(path, dataset, min_dims)
        return open_hdf5(path, dataset, min_dims)
    if dataset is not None:
        raise ValueError(f"only HDF5, NWB and MATLAB files have datasets, and {path} is none")
    if suffix in TIFF_SUFFIXES:
        from chomp.io.tiff_stack import open_tiff

        return open_tiff(path)
    if suffix == ".avi":
        from chomp.io.avi_stack import AviStack

        return AviStack(path)
    return open_npy(path)


@contextmanager
def open_array(
    path: str | os.PathLike[str], *, dataset: str | None = None, min_dims: int = 2
) -> Iterator[Stack]:
    """Open one file as an array that is read only when sliced along its first axis.

    The axes stay as they are stored.

    Parameters
    ----------
    path : path
        A ``.npy``, HDF5, MATLAB, TIFF or AVI file.
    dataset : str, optional
        The dataset of an HDF5 file. By default, the only one with ``min_dims`` axes or more.

    Raises
    ------
    ValueError
        If the file is missing, truncated or not numeric, or the dataset is ambiguous.
    """
    stack = open_stack(Path(path), dataset=dataset, min_dims=min_dims)
    try:
        yield stack
    finally:
        stack.release()

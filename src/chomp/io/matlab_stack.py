"""Arrays in MATLAB's files up to version 7, which are read whole. Version 7.3 is HDF5."""

import zlib
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from chomp.io.stack import ArrayStack, Stack, choose_dataset


def open_matlab(path: Path, dataset: str | None, min_dims: int) -> Stack:
    """Open a variable, or a field such as ``data/traces``, with its axes as MATLAB shows them."""
    wanted = None if dataset is None else dataset.replace(".", "/").strip("/")
    try:
        variables = loadmat(path)
    except (MatReadError, ValueError, OSError, IndexError, TypeError, zlib.error) as error:
        raise ValueError(f"{path} is truncated, damaged or not a MATLAB file: {error}") from None
    arrays: dict[str, np.ndarray] = {}
    for name, value in variables.items():
        if not name.startswith("__"):  # SciPy's notes on the file
            arrays |= _numeric_arrays(name, value)
    shapes = {
        name: values.shape for name, values in sorted(arrays.items()) if values.ndim >= min_dims
    }
    if wanted is None:  # MATLAB's vectors have two axes too, but a table is likelier meant
        shapes = {name: shape for name, shape in shapes.items() if 1 not in shape} or shapes
    name = wanted if wanted in arrays else choose_dataset(path, shapes, wanted, min_dims)
    return ArrayStack(arrays[name], "?" * arrays[name].ndim, path)


def _numeric_arrays(name: str, value: object) -> dict[str, np.ndarray]:
    """Return the arrays of several numbers in a variable, and in its fields if it is a struct."""
    if not isinstance(value, np.ndarray):
        return {}
    found = {name: value} if value.dtype.kind in "biuf" and value.size > 1 else {}
    for field in (value.dtype.names or ()) if value.size == 1 else ():
        found |= _numeric_arrays(f"{name}/{field}", value[field].item())
    return found

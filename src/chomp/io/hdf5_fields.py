"""Store the fields of a dataclass in an HDF5 group, by their names."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import h5py
import numpy as np
from scipy import sparse

_SPARSE_PARTS = ("data", "indices", "indptr")


def write_fields(group: h5py.Group, values: Mapping[str, Any]) -> None:
    """Store numbers as attributes, and arrays, sparse matrices and tuples as members.

    None is not stored.
    """
    for name, value in values.items():
        if sparse.issparse(value):
            write_fields(group, {f"{name}/{part}": getattr(value, part) for part in _SPARSE_PARTS})
        elif isinstance(value, np.ndarray | tuple | list):
            array = np.asarray(value)
            group[name] = as_text(array.tolist()) if array.dtype.kind in "UO" else array
            if isinstance(value, tuple):
                group[name].attrs["tuple"] = True
        elif value is not None:
            group.attrs[name] = value


def read_fields(group: h5py.Group, names: Iterable[str], n_columns: int = 0) -> dict[str, Any]:
    """Return those of ``names`` that the group holds. Sparse matrices have ``n_columns``."""
    values = {}
    for name in names:
        if name in group.attrs:
            values[name] = np.asarray(group.attrs[name]).item()
        elif isinstance(stored := group.get(name), h5py.Group):
            parts = tuple(stored[part][:] for part in _SPARSE_PARTS)
            values[name] = sparse.csr_array(parts, shape=(len(parts[-1]) - 1, n_columns))
        elif stored is not None:
            is_text = h5py.check_string_dtype(stored.dtype)
            array = np.array(stored.asstr()[:].tolist(), str) if is_text else stored[:]
            values[name] = tuple(array.tolist()) if "tuple" in stored.attrs else array
    return values


def field_names(result: type, *, but: str = "") -> list[str]:
    """Return the names of a dataclass's fields."""
    return [field.name for field in fields(result) if field.name != but]


def as_text(names: Iterable[str | os.PathLike[str]]) -> np.ndarray:
    """Return names as HDF5 takes them. That of a file need not be UTF-8."""
    texts = [os.fsencode(name).decode(errors="replace").replace("\0", "") for name in names]
    return np.array(texts, h5py.string_dtype())

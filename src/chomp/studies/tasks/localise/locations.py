"""Read the true locations of a user's sources."""

from pathlib import Path

import numpy as np

from chomp.io.text_table import read_text_table

# The names that columns may have, in the order of the frames' axes. A field has the last of each.
_AXIS_NAMES = [("z", "y", "x"), ("plane", "row", "column"), ("plane", "row", "col")]


def read_locations(path: Path, n_dims: int) -> np.ndarray:
    """Return ``(n, n_dims)`` from a ``.npy`` file or a table with a row for each source."""
    if path.suffix.lower() == ".npy":
        return np.load(path)
    try:
        table = read_text_table(path, header=None, decimal=None)
    except ValueError:  # "14,3" is two columns or one, and we know how many there must be
        table = read_text_table(path, header=None, decimal="." if n_dims > 1 else ",")
    names = [str(name).strip().lower() for name in table.names or ()]
    values = table.values[~np.isnan(table.values).all(axis=1)]
    for known in _AXIS_NAMES:
        if set(known[-n_dims:]) <= set(names):
            return values[:, [names.index(name) for name in known[-n_dims:]]]
    values = values[:, ~np.isnan(values).all(axis=0)]
    if values.shape[1] != n_dims:
        wanted = ", ".join(_AXIS_NAMES[0][-n_dims:])
        raise ValueError(
            f"{path} has {values.shape[1]} columns; give {n_dims}, or name them {wanted}"
        )
    return values

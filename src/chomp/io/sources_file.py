"""``sources.h5``: the sources of one field."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp.io import formats
from chomp.io.atomic import atomic_file
from chomp.io.hdf5_writing import WritableHdf5
from chomp.localisation.sources import Allowances, LassoSources, RefitSources, Sources


def write_sources(path: Path, sources: Sources) -> None:
    """Write each field as a dataset, the allowances as a group and the settings as JSON."""
    stored = {name: value for name, value in vars(sources).items() if value is not None}
    with WritableHdf5(path) as file:
        formats.SOURCES.mark(file)
        file.attrs.update(
            settings=json.dumps(stored.pop("settings", None)),
        )
        file.create_group("allowances").update(vars(stored.pop("allowances")))
        file.update(stored)


def save_sources(path: str | Path, sources: Sources) -> None:
    """Write the file whole or not at all."""
    with atomic_file(path) as partial:
        write_sources(partial, sources)


def read_sources(path: str | Path) -> Sources:
    """Return what the method returned, with any basis, time courses and settings stored beside it.

    Format 1 has no positions between pixels, and set nothing aside.
    """
    with h5py.File(path) as file:
        formats.SOURCES.check(file, path)
        stored = _datasets(file)
        allowances = Allowances(**_datasets(file.get("allowances", {})))
        settings = json.loads(file.attrs["settings"])
    stored.setdefault("positions", stored["locations"].astype(float))
    stored |= {"allowances": allowances, "settings": settings}
    if "penalty" in stored:
        return LassoSources(**stored)
    return RefitSources(**stored) if "background" in stored else Sources(**stored)


def _datasets(group: h5py.Group) -> dict[str, Any]:
    values = {name: item[()] for name, item in group.items() if isinstance(item, h5py.Dataset)}
    return {name: each if np.ndim(each) else each.item() for name, each in values.items()}

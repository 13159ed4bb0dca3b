"""The files that hold the sources of one field."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp import __version__
from chomp.io.tables import write_csv
from chomp.localisation.sources import Sources

FORMAT, FORMAT_VERSION = "chomp sources", 1

_AXIS_NAMES = {1: ["position"], 2: ["row", "column"], 3: ["plane", "row", "column"]}


def write_sources(
    folder: Path,
    sources: Sources,
    basis: np.ndarray,
    time_courses: np.ndarray,
    settings: Mapping[str, Any],
) -> None:
    """Write ``sources.csv``, and ``sources.h5`` with everything."""
    n_sources, n_dims = sources.locations.shape
    names = _AXIS_NAMES.get(n_dims, [f"axis_{axis}" for axis in range(n_dims)])
    centres = dict(zip(names, sources.locations.T, strict=True))
    write_csv(
        folder / "sources.csv", {"source": np.arange(n_sources), **centres, "score": sources.scores}
    )
    with h5py.File(folder / "sources.h5", "w") as file:
        file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            chomp_version=__version__,
            settings=json.dumps(settings),
        )
        file.update(vars(sources), basis=basis, time_courses=time_courses)

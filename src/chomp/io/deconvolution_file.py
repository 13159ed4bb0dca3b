"""The files that hold a deconvolution."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp import __version__
from chomp.deconvolution.result import SERIES, Deconvolution
from chomp.io.tables import write_csv

FORMAT, FORMAT_VERSION = "chomp deconvolution", 1
SERIES_FOLDER = "deconvolution_csv"


def write_deconvolution(
    folder: Path, found: Deconvolution, names: Sequence[str], settings: Mapping[str, Any]
) -> None:
    """Write ``events.csv``, ``parameters.csv``, and ``deconvolution.h5`` with everything."""
    labels, events = np.array(names, object), found.event_columns
    counts = np.bincount(events["trace"], minlength=len(names))
    parameters = {"trace": np.arange(len(names)), "name": labels, "n_events": counts}
    tables = {
        "events": {"trace": events["trace"], "name": labels[events["trace"]], **events},
        "parameters": parameters | found.per_trace,
    }
    with h5py.File(folder / "deconvolution.h5", "w") as file:
        file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            chomp_version=__version__,
            frame_rate=found.frame_rate,
            settings=json.dumps(settings),
        )
        file.update({name: getattr(found, name) for name in SERIES}, names=list(names))
        for table, columns in tables.items():
            write_csv(folder / f"{table}.csv", columns)
            for name, values in columns.items():
                is_text = values.dtype.kind in "OU"
                file[f"{table}/{name}"] = values.astype(h5py.string_dtype()) if is_text else values


def write_series(folder: Path, found: Deconvolution, names: Sequence[str]) -> None:
    """Write each series as a table with a column for each trace."""
    (folder / SERIES_FOLDER).mkdir()
    times = np.arange(len(found.denoised)) / found.frame_rate
    for series in SERIES:
        columns = dict(zip(names, getattr(found, series).T, strict=True))
        clock = {} if "time_s" in columns else {"time_s": times}
        write_csv(folder / SERIES_FOLDER / f"{series}.csv", clock | columns)

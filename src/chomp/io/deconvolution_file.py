"""The files that hold a deconvolution."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp.deconvolution.result import (
    EVENT_COLUMNS,
    PER_TRACE,
    SERIES,
    Deconvolution,
    peak_over_noise,
)
from chomp.io import formats
from chomp.io.atomic import atomic_file
from chomp.io.hdf5_writing import WritableHdf5
from chomp.io.tables import write_csv

SERIES_FOLDER = "deconvolution_csv"


def write_deconvolution(
    folder: Path, found: Deconvolution, names: Sequence[str], settings: Mapping[str, Any]
) -> None:
    """Write ``events.csv``, ``parameters.csv``, and ``deconvolution.h5`` with everything."""
    found = replace(found, names=list(names), settings=dict(settings))
    save_deconvolution(folder / "deconvolution.h5", found)
    for table, columns in _tables(found).items():
        write_csv(folder / f"{table}.csv", columns)


def save_deconvolution(path: str | Path, found: Deconvolution) -> None:
    """Write the HDF5 file that `read_deconvolution` opens."""
    tables = _tables(found)
    with atomic_file(path) as scratch, WritableHdf5(scratch, "w") as file:
        formats.DECONVOLUTION.mark(file)
        file.attrs.update(
            frame_rate=found.frame_rate,
            settings=json.dumps(found.settings | {"confidence": float(found.confidence)}),
        )
        file.update({name: getattr(found, name) for name in SERIES})
        file["names"] = tables["parameters"]["name"].astype(h5py.string_dtype())
        for table, columns in tables.items():
            for name, values in columns.items():
                is_text = values.dtype.kind in "OU"
                file[f"{table}/{name}"] = values.astype(h5py.string_dtype()) if is_text else values


def read_deconvolution(path: str | Path) -> Deconvolution:
    """Return the result in a ``deconvolution.h5``, with the traces' names and the settings.

    Raises
    ------
    ValueError
        If the file holds something else, or was written by a later release.
    """
    with h5py.File(path) as file:
        formats.DECONVOLUTION.check(file, path)
        settings, frame_rate = json.loads(file.attrs["settings"]), float(file.attrs["frame_rate"])
        series = {name: file[name][:] for name in SERIES}
        events, parameters = _read_table(file["events"]), _read_table(file["parameters"])
    if "snr" not in parameters:  # release 0.1.0 did not store it
        calcium = series["denoised"] - series["baseline"]
        parameters["snr"] = peak_over_noise(calcium, parameters["noise_std"])
    traces = 0 if series["denoised"].ndim == 1 else slice(None)
    return Deconvolution(
        **series,
        **{name: parameters[name][traces] for name in PER_TRACE},
        event_columns={name: events[name] for name in EVENT_COLUMNS},
        frame_rate=frame_rate,
        confidence=settings["confidence"],
        names=parameters["name"].tolist(),
        settings=settings,
    )


def _tables(found: Deconvolution) -> dict[str, dict[str, np.ndarray]]:
    events, parameters = found.event_columns, found.parameter_columns
    names = parameters["name"][events["trace"]]
    return {"events": {"trace": events["trace"], "name": names, **events}, "parameters": parameters}


def _read_table(group: h5py.Group) -> dict[str, np.ndarray]:
    return {
        name: column.asstr()[:].astype(str) if column.dtype == object else column[:]
        for name, column in group.items()
    }


def write_series(folder: Path, found: Deconvolution, names: Sequence[str]) -> None:
    """Write each series as a table with a column for each trace."""
    (folder / SERIES_FOLDER).mkdir()
    times = np.arange(len(found.denoised)) / found.frame_rate
    for series in SERIES:
        columns = dict(zip(names, getattr(found, series).T, strict=True))
        clock = {} if "time_s" in columns else {"time_s": times}
        write_csv(folder / SERIES_FOLDER / f"{series}.csv", clock | columns)

"""Open anything that chomp has stored."""

import os
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import h5py

from chomp.io import formats

# By the file's attribute `format`. Only the reader that is needed is imported.
_READERS = {
    formats.CELLS.name: "chomp.io.cells_file:read_cells",
    formats.DECONVOLUTION.name: "chomp.io.deconvolution_file:read_deconvolution",
    formats.SOURCES.name: "chomp.io.sources_file:read_sources",
}
_FILE_NAMES = ("cells.h5", "deconvolution.h5", "sources.h5")


def load(path: str | os.PathLike[str]) -> Any:
    """Open stored results, of this release or an earlier one.

    Parameters
    ----------
    path
        A file that a command or a result's ``save`` wrote, the output folder of a command, or
        the folder of a sweep or a study.

    Returns
    -------
    Analysis
        For a ``cells.h5``, or a `VolumeAnalysis` if it holds several planes.
    Deconvolution
        For a ``deconvolution.h5``.
    Sources
        For a ``sources.h5``.
    SweepResults
        For a sweep's folder. A study's gives `StudyResults`, whose tables have a column ``sweep``.

    Raises
    ------
    ValueError
        If chomp did not write it, or a later release did.
    """
    path = Path(path)
    if path.is_dir():
        stored = [name for name in _FILE_NAMES if (path / name).is_file()]
        if len(stored) > 1:
            raise ValueError(f"{path} holds {' and '.join(stored)}: name one of them")
        if not stored:
            return resolve_name("chomp.studies.results:load_results")(path)
        path /= stored[0]
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    kind = None
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            kind = str(file.attrs.get("format"))
    if kind not in _READERS:
        raise ValueError(f"{path} holds no results of chomp, such as {', '.join(_FILE_NAMES)}")
    return resolve_name(_READERS[kind])(path)

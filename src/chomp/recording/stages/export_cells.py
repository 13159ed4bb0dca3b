"""The last stage: from ``cells.h5`` to the tables, the page and other programs' formats."""

import shutil
from pathlib import Path
from typing import Any

from chomp.io.cells_file import CELLS_FILE, CellsFile
from chomp.io.nwb import require_pynwb
from chomp.io.nwb_metadata import read_nwb_metadata
from chomp.recording.exports import export
from chomp.recording.settings import ExportSettings


def export_cells(settings: ExportSettings, previous: Path, folder: Path) -> None:
    """Fill a folder with the file from `deconvolve_cells`, as ``cells.h5``, and its exports."""
    folder.mkdir(parents=True, exist_ok=True)
    if previous != folder / CELLS_FILE:
        shutil.copyfile(previous, folder / CELLS_FILE)
    with CellsFile(folder / CELLS_FILE, "r+") as results:
        results.add_settings(**ExportSettings.part_of(settings))
    export(folder, **export_arguments(settings))


def export_arguments(settings: ExportSettings) -> dict[str, Any]:
    """Read the user's metadata, and check that NWB can be written if it is asked for."""
    if settings.nwb or settings.nwb_metadata:
        require_pynwb()
    if settings.nwb_metadata:
        return {"nwb": True, "nwb_metadata": read_nwb_metadata(settings.nwb_metadata)}
    return {"nwb": settings.nwb}

"""The last stage: from ``cells.h5`` to the tables, the page and other programs' formats."""

from pathlib import Path
from typing import Any

from chomp.io.cells_file import CELLS_FILE
from chomp.io.cells_writer import continue_cells_file
from chomp.io.nwb import require_pynwb
from chomp.io.nwb_metadata import read_nwb_metadata
from chomp.recording.exports import export
from chomp.recording.settings import ExportSettings


def export_cells(settings: ExportSettings, previous: Path, folder: Path) -> None:
    """Fill a folder with the file from `deconvolve_cells`, as ``cells.h5``, and its exports."""
    folder.mkdir(parents=True, exist_ok=True)
    with continue_cells_file(previous, folder / CELLS_FILE) as results:
        results.add_settings(**ExportSettings.part_of(settings))
    export(folder, **export_arguments(settings))


def export_arguments(settings: ExportSettings) -> dict[str, Any]:
    """Read the user's metadata, and check that NWB can be written if it is asked for."""
    if settings.nwb or settings.nwb_metadata:
        require_pynwb()
    if settings.nwb_metadata:
        return {"nwb": True, "nwb_metadata": read_nwb_metadata(settings.nwb_metadata)}
    return {"nwb": settings.nwb}

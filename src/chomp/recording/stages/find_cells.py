"""The second stage: from a movie and its motion to its cells."""

from pathlib import Path
from typing import Any

from chomp.imaging import cells
from chomp.io.arrays import open_array
from chomp.io.cells_file import CellsFile
from chomp.io.cells_writer import continue_cells_file
from chomp.io.regions import read_centres
from chomp.io.rois import read_rois
from chomp.recording.recording import Recording, collecting_warnings
from chomp.recording.settings import CellSettings


def find_cells(recording: Recording, settings: CellSettings, previous: Path, out: Path) -> None:
    """Add each plane's cells to the file from `register`."""
    with continue_cells_file(previous, out) as results:
        results.add_settings(**CellSettings.part_of(settings))
        for plane in results.planes:
            said: list[str] = []
            with collecting_warnings(said):
                found = cells.find_cells(
                    recording.movie(plane.plane),
                    motion=plane.motion,
                    **cell_arguments(recording, plane.plane, settings),
                )
            plane.add_cells(found)
            if not len(found.locations):
                said.append("No cells were found.")
            plane.add_warnings(said)


def cell_arguments(
    recording: Recording, plane: int | None, settings: CellSettings
) -> dict[str, Any]:
    """Read the user's files, and check all that can be checked without reading a frame."""
    shape = recording.movie(plane).shape
    given: dict[str, Any] = {"frame_rate": settings.frame_rate, "diameter": settings.diameter}
    cells.check_settings(shape, **given)
    if settings.rois:
        given["rois"] = read_rois(settings.rois, shape[1:], plane, len(recording.planes))
    if settings.examples:
        given["examples"] = read_centres(settings.examples, shape[1:])
    if settings.basis and settings.basis.suffix.lower() == ".h5":
        with CellsFile(settings.basis) as earlier:
            same = [each for each in earlier.planes if each.plane == plane]
            given["basis"] = (same or earlier.planes)[0]["basis"][:]
    elif settings.basis:
        with open_array(settings.basis) as atoms:
            given["basis"] = atoms[:]
    return given | {"threshold": settings.threshold}

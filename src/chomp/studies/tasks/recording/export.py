"""Export each recording to its folder under ``outputs``, and list them all on one page."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from chomp.io.cells_file import CELLS_FILE
from chomp.io.hdf5_writing import WritableHdf5
from chomp.recording.page.overview import write_overview
from chomp.recording.settings import ExportSettings
from chomp.recording.stages.export_cells import export_cells
from chomp.studies.contract import Spec
from chomp.studies.tasks.recording.contract import failure_in
from chomp.studies.tasks.recording.outputs import OUTPUTS, delivering


def export(job: Spec, previous: str) -> None:
    """Export one recording. One that has failed only loses its earlier results."""
    with delivering(Path(job["results"], OUTPUTS, job["path"])) as scratch:
        if not failure_in(Path(previous)):
            shutil.copyfile(previous, scratch / CELLS_FILE)
            with WritableHdf5(scratch / CELLS_FILE, "r+") as file:
                file.attrs["name"] = job["name"]  # only now, so that a new name reruns no stage
            export_cells(ExportSettings(**job["stage_settings"]), scratch / CELLS_FILE, scratch)


def overview(folder: Path, stage_files: Mapping[str, str], output: Path) -> None:
    """Write the page of all recordings, given the last stage's file for each path in outputs."""
    reasons = {path: failure_in(folder / "work" / file) for path, file in stage_files.items()}
    folders = {path: folder / OUTPUTS / path for path, reason in reasons.items() if not reason}
    write_overview(folders, output, {path: reason for path, reason in reasons.items() if reason})

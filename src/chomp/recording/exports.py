"""From the HDF5 file of results to the forms that people and other programs open."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from chomp.io.cells_file import CELLS_FILE, CellsFile
from chomp.io.imagej import write_imagej
from chomp.io.nwb import write_nwb
from chomp.io.nwb_metadata import NwbMetadata
from chomp.io.regions import write_regions
from chomp.io.suite2p import write_suite2p
from chomp.io.tables import write_csv
from chomp.recording.page.render import PAGE as PAGE
from chomp.recording.page.render import write_page

NWB_FILE, SUITE2P_FOLDER = "cells.nwb", "suite2p"
REGIONS_FILE, IMAGEJ_FILE = "regions.json", "RoiSet.zip"

Columns = dict[str, np.ndarray]


def export(folder: Path, *, nwb: bool, nwb_metadata: NwbMetadata | None = None) -> None:
    """Write every export beside the ``cells.h5`` in a folder."""
    with CellsFile(folder / CELLS_FILE) as results:
        cells = _of_all_planes(results, _cell_columns)
        write_csv(folder / "cells.csv", cells)
        write_csv(folder / "events.csv", _of_all_planes(results, _event_columns))
        outlines = [
            (plane.plane, roi.name, roi.pixels)
            for plane in results.planes
            for roi in plane.cells.rois()
        ]
        labels = {key: cells[key] for key in ("name", "plane") if key in cells}
        write_regions(folder / REGIONS_FILE, [pixels for *_, pixels in outlines], **labels)
        write_imagej(folder / IMAGEJ_FILE, outlines)
        write_suite2p(results, folder / SUITE2P_FOLDER)
        write_page(results, folder / PAGE)
        if nwb:
            write_nwb(results, folder / NWB_FILE, nwb_metadata)


def _of_all_planes(results: CellsFile, columns_of: Callable[[CellsFile], Columns]) -> Columns:
    """Join the planes' tables, numbering the cells through them all."""
    tables = []
    for plane in results.planes:
        table = columns_of(plane)
        table["cell"] = table["cell"] + plane.first_cell
        if plane.plane is not None:
            table["plane"] = np.full(len(table["cell"]), plane.plane)
        tables.append(table)
    return {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}


def _event_columns(plane: CellsFile) -> Columns:
    return dict(plane.events)


def _cell_columns(plane: CellsFile) -> Columns:
    cells = plane.cells
    observed_s = np.count_nonzero(~(plane.excluded | plane.motion.outlying)) / cells.frame_rate
    return {
        "cell": np.arange(plane.n_cells),
        "row": cells.locations[:, 0],
        "column": cells.locations[:, 1],
        "n_pixels": np.diff(cells.masks.indptr),
        "score": cells.scores,
        "active": cells.active,
        "n_events": plane.n_events,
        "event_rate_hz": plane.n_events / observed_s,
        **{name: plane.fits[name] for name in ("noise_std", "decay_time_s", "status", "snr")},
        "name": cells.names,
    }

"""From the HDF5 file of results to the forms that people and other programs open."""

from pathlib import Path

import numpy as np

from chomp.io.cells_file import CELLS_FILE, CellsFile
from chomp.io.nwb import write_nwb
from chomp.io.regions import write_regions
from chomp.io.suite2p import write_suite2p
from chomp.io.tables import write_csv
from chomp.recording.page.render import write_page

NWB_FILE, PAGE, SUITE2P_FOLDER = "cells.nwb", "report.html", "suite2p"
REGIONS_FILE = "regions.json"


def export(folder: Path, *, nwb: bool) -> None:
    """Write every export beside the ``cells.h5`` in a folder."""
    with CellsFile(folder / CELLS_FILE) as results:
        write_csv(folder / "cells.csv", _cell_columns(results))
        write_csv(folder / "events.csv", results.events)
        write_regions(folder / REGIONS_FILE, results.regions)
        write_suite2p(results, folder / SUITE2P_FOLDER)
        write_page(results, folder / PAGE)
        if nwb:
            write_nwb(results, folder / NWB_FILE)


def _cell_columns(results: CellsFile) -> dict[str, np.ndarray]:
    cells = results.cells
    observed_s = np.count_nonzero(~results["excluded"][:]) / cells.frame_rate
    return {
        "cell": np.arange(results.n_cells),
        "row": cells.locations[:, 0],
        "column": cells.locations[:, 1],
        "n_pixels": np.diff(cells.masks.indptr),
        "score": cells.scores,
        "active": cells.active,
        "n_events": results.n_events,
        "event_rate_hz": results.n_events / observed_s,
        **{name: results.fits[name] for name in ("noise_std", "decay_time_s", "status")},
    }


def check_replaceable(folder: Path) -> None:
    """Refuse a folder where the results would replace another program's."""
    for name in () if (folder / CELLS_FILE).exists() else (NWB_FILE, REGIONS_FILE, SUITE2P_FOLDER):
        if (folder / name).exists():
            raise ValueError(
                f"{folder / name} is not from chomp, and would be replaced: choose another --out"
            )

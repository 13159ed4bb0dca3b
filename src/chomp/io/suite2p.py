"""A folder that suite2p's GUI and roiextractors open."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from chomp.io.cells_file import CellsFile

# suite2p's users take F - 0.7 Fneu as a cell's own light, so that is what it must give.
NEUROPIL_COEFFICIENT = 0.7


def write_suite2p(results: CellsFile, folder: Path) -> None:
    """Write ``folder/plane0``. Excluded frames are interpolated, and marked in ``badframes``."""
    plane = folder / "plane0"
    plane.mkdir(parents=True)
    n_cells = results.n_cells
    np.save(plane / "stat.npy", np.array(_cell_statistics(results), dtype=object))
    np.save(plane / "ops.npy", np.array(_settings(results), dtype=object))
    np.save(plane / "iscell.npy", np.ones((n_cells, 2)))

    blocks = results.cell_blocks()
    own, neuropil, spikes = results["fluorescence"], results["neuropil"], results["spikes"]
    series = {
        "F": (own[:, block] + NEUROPIL_COEFFICIENT * neuropil[:, block] for block in blocks),
        "Fneu": (neuropil[:, block] for block in blocks),
        "spks": (spikes[:, block] for block in blocks),
    }
    for name, values in series.items():
        _write_by_cell(plane / f"{name}.npy", (n_cells, results.n_frames), values)


def _write_by_cell(path: Path, shape: tuple[int, int], blocks: Iterable[np.ndarray]) -> None:
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            _bridged(np.ascontiguousarray(block.T, "<f4")).tofile(file)


def _bridged(rows: np.ndarray) -> np.ndarray:
    """Fill the gaps in each row, in place, with straight lines."""
    for row in rows:
        if (gaps := np.isnan(row)).any() and not gaps.all():
            row[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), row[~gaps])
    return rows


def _cell_statistics(results: CellsFile) -> list[dict[str, Any]]:
    cells = results.cells
    weights = np.split(cells.masks.data, cells.masks.indptr[1:-1])
    typical_size = np.median(np.diff(cells.masks.indptr)) if results.n_cells else 1
    return [
        {
            "ypix": pixels[:, 0],
            "xpix": pixels[:, 1],
            "lam": (weights[n] / weights[n].sum()).astype(np.float32),
            "med": np.rint(cells.locations[n]).astype(int).tolist(),
            "radius": float(np.sqrt(len(pixels) / np.pi)),
            "npix": len(pixels),
            "npix_norm": float(len(pixels) / typical_size),
            "active": bool(cells.active[n]),
            "score": float(cells.scores[n]),
        }
        for n, pixels in enumerate(results.regions)
    ]


def _settings(results: CellsFile) -> dict[str, Any]:
    cells = results.cells
    n_rows, n_columns = cells.field_shape
    decay_times = results.fits["decay_time_s"][cells.active & (results.fits["status"] == "ok")]
    down, right = _bridged(np.array(cells.shifts.T))
    return {
        "Ly": n_rows,
        "Lx": n_columns,
        "yrange": [0, n_rows],
        "xrange": [0, n_columns],
        "nframes": results.n_frames,
        "nplanes": 1,
        "nchannels": 1,
        "fs": cells.frame_rate,
        "tau": float(np.median(decay_times)) if len(decay_times) else 1.0,
        "diameter": cells.diameter,
        "neucoeff": NEUROPIL_COEFFICIENT,
        "meanImg": cells.mean_image.astype(np.float32),
        "Vcorr": cells.score_images[-1].astype(np.float32),
        "yoff": down,
        "xoff": right,
        "corrXY": np.nan_to_num(results["correlations"][:]),
        "badframes": results["excluded"][:],
        "filelist": results.files,
    }

"""A folder that the GUIs of suite2p 0.14 and 1.x open, as does roiextractors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from chomp.io.cells_file import CellsFile
from chomp.io.suite2p_statistics import (
    conventional_levels,
    enhanced_mean,
    shape_statistics,
    trace_statistics,
)

# suite2p's users take F - 0.7 Fneu as a cell's own light, so that is what it must give.
NEUROPIL_COEFFICIENT = 0.7
_BATCH_SIZE = 500  # suite2p's default; its GUI needs one to deconvolve merged cells


def write_suite2p(results: CellsFile, folder: Path) -> None:
    """Write ``folder/plane0`` and so on. Frames that were left out are interpolated."""
    for number, plane in enumerate(results.planes):
        own = folder / f"plane{number}"
        own.mkdir(parents=True)
        described = zip(shape_statistics(plane.cells), _write_series(plane, own), strict=True)
        np.save(own / "stat.npy", np.array([shape | trace for shape, trace in described], object))
        np.save(own / "iscell.npy", np.ones((plane.n_cells, 2)))
        if plane.channels:
            _write_second_channel(plane, own)
        settings = _settings(plane)
        recording = _recording(plane) | {"nplanes": len(results.planes), "iplane": number}
        # 0.14 keeps everything in ops.npy, and 1.x reads the two halves to show all planes.
        for name, values in {
            "ops": settings | recording,
            "settings": settings,
            "db": recording,
        }.items():
            np.save(own / f"{name}.npy", np.array(values, object))


def _write_series(plane: CellsFile, folder: Path) -> list[dict[str, float]]:
    """Write the traces, and return what describes each.

    The demixed light of a cell rests near zero if it is no brighter than the neuropil, and the
    usual scripts divide by the resting ``F - 0.7 Fneu``. So the demixed changes are put on the
    means that suite2p itself would measure.
    """
    under, around = (
        level[:, None] - plane.dark_level for level in conventional_levels(plane.cells)
    )
    statistics = []
    with (
        _by_cell(folder / "F.npy", plane) as f_file,
        _by_cell(folder / "Fneu.npy", plane) as neuropil_file,
        _by_cell(folder / "spks.npy", plane) as spikes_file,
    ):
        for block in plane.cell_blocks():
            own, neuropil = (_rows(plane, name, block) for name in ("fluorescence", "neuropil"))
            for rows in (own, neuropil):
                rows -= rows.mean(axis=1, dtype=float, keepdims=True)
            statistics += trace_statistics(own)
            f_file.write((under[block] + own + NEUROPIL_COEFFICIENT * neuropil).astype("<f4").data)
            neuropil_file.write((around[block] + neuropil).astype("<f4").data)
            spikes_file.write(_rows(plane, "spikes", block).data)
    return statistics


def _write_second_channel(plane: CellsFile, folder: Path) -> None:
    """Write the first of the other channels, since suite2p has room for one."""
    channel = f"channels/{plane.channels[0]}"
    dark_level = np.float32(plane[channel].attrs["dark_level"])
    with (
        _by_cell(folder / "F_chan2.npy", plane) as f_file,
        _by_cell(folder / "Fneu_chan2.npy", plane) as neuropil_file,
    ):
        for block in plane.cell_blocks():
            neuropil = _rows(plane, f"{channel}/neuropil", block) - dark_level
            f_file.write((_rows(plane, f"{channel}/fluorescence", block) + neuropil).data)
            neuropil_file.write(neuropil.data)


@contextmanager
def _by_cell(path: Path, plane: CellsFile) -> Iterator[BinaryIO]:
    """Start a ``.npy`` file of float32 ``(n_cells, n_frames)``, to be filled in blocks of rows."""
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (plane.n_cells, plane.n_frames)}
        np.lib.format.write_array_header_1_0(file, header)
        yield file


def _rows(plane: CellsFile, series: str, block: slice) -> np.ndarray:
    return _bridged(np.ascontiguousarray(plane[series][:, block].T, "<f4"))


def _bridged(rows: np.ndarray) -> np.ndarray:
    """Fill the gaps in each row, in place, with straight lines; an empty row becomes 0."""
    for row in rows:
        if (gaps := np.isnan(row)).all():
            row[:] = 0
        elif gaps.any():
            row[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), row[~gaps])
    return rows


def _settings(plane: CellsFile) -> dict[str, Any]:
    cells = plane.cells
    decay_times = plane.fits["decay_time_s"][cells.active & (plane.fits["status"] == "ok")]
    return {
        "fs": float(cells.frame_rate),
        "tau": float(np.median(decay_times)) if len(decay_times) else 1.0,
        "diameter": np.maximum(1, np.rint(cells.cell_size)).astype(int).tolist(),
        "batch_size": _BATCH_SIZE,
        "neucoeff": NEUROPIL_COEFFICIENT,
        "extraction": {"neuropil_coefficient": NEUROPIL_COEFFICIENT},
        "detection": {"soma_crop": False},
        "soma_crop": False,
        "io": {"save_mat": False},
    }


def _recording(plane: CellsFile) -> dict[str, Any]:
    cells, motion = plane.cells, plane.motion
    n_rows, n_columns = cells.field_shape
    down, right = _bridged(np.array(motion.shifts.T))
    activity = (
        cells.score_images[-1] if cells.correlation_image is None else cells.correlation_image
    )
    images = {"meanImg": cells.mean_image, "meanImgE": enhanced_mean(cells), "Vcorr": activity}
    if cells.max_image is not None:
        images["max_proj"] = cells.max_image
    return {name: np.nan_to_num(image).astype(np.float32) for name, image in images.items()} | {
        "Ly": n_rows,
        "Lx": n_columns,
        "yrange": [0, n_rows],
        "xrange": [0, n_columns],
        "nframes": plane.n_frames,
        "nchannels": 2 if plane.channels else 1,
        "yoff": down,
        "xoff": right,
        "corrXY": np.nan_to_num(motion.correlations),
        "badframes": plane.excluded | motion.outlying,
        "frames_per_file": np.diff(plane.part_starts, append=plane.n_frames),
        "filelist": plane.files,
    }

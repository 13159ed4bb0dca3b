"""What the page shows, cut down to a size that a browser opens at once.

Arrays travel as base64. A series takes one byte for each cell and bin of frames: its level
within the cell's own range. Bins are single frames for as long as that fits the budget.
"""

import base64
from typing import Any

import numpy as np

from chomp import __version__
from chomp.imaging.results import Cells
from chomp.io.cells_file import CellsFile

SERIES_BYTES = 20_000_000
MAX_EVENTS = 250_000
MAX_OUTLINE_ROWS = 300_000
MAX_IMAGE_SIDE = 1024
MAX_MOTION_BINS = 20_000
MAX_ATOMS = 24

_MISSING = 255
_LISTED_FILES = 6
# Each series of the page, with its source and the reduction that keeps what matters in a bin.
_SERIES = {
    "dff_low": ("dff", np.fmin),
    "dff_high": ("dff", np.fmax),
    "lower": ("denoised_lower", np.fmin),
    "upper": ("denoised_upper", np.fmax),
    "denoised": ("denoised", np.fmax),
    "spikes": ("spikes", np.fmax),
}
_ORDER_NOTES = {
    1: "Evidence for a cell in the mean, where silent cells show too.",
    2: "Evidence for a cell in the variance, where active cells show.",
}


def page_contents(results: CellsFile) -> dict[str, Any]:
    """Return everything that ``page.js`` reads."""
    cells, n_cells = results.cells, results.n_cells
    bin_frames = _ceil(results.n_frames, max(1, SERIES_BYTES // (len(_SERIES) * max(1, n_cells))))
    series, ranges = _series(results, bin_frames)
    spans = _outlines(results.regions)
    image_step = _ceil(max(cells.field_shape), MAX_IMAGE_SIDE)
    table = {
        "row": cells.locations[:, 0],
        "column": cells.locations[:, 1],
        "active": cells.active,
        "score": cells.scores,
        "n_pixels": np.diff(cells.masks.indptr),
        "n_events": results.n_events,
        "n_spans": [len(each) for each in spans],
    }
    return {
        "name": results.name,
        "field_shape": cells.field_shape,
        "n_frames": results.n_frames,
        "frame_rate": cells.frame_rate,
        "diameter": cells.diameter,
        "bin": bin_frames,
        "series": {name: _packed(levels, np.uint8) for name, levels in series.items()},
        "cells": {name: _packed(column) for name, column in (table | ranges).items()},
        "spans": _packed(np.concatenate([np.empty((0, 3)), *spans]), "<i4"),
        "events": _events(results),
        "remarks": {n: f"· {s}" for n, s in enumerate(results.fits["status"]) if s != "ok"},
        "image_step": image_step,
        "images": _images(cells, image_step),
        "basis": [_atom(atom) for atom in cells.basis[:MAX_ATOMS]],
        "motion": _motion(results),
        "facts": _facts(results),
        "run": _run(results),
        "notes": _notes(results, bin_frames),
    }


def _ceil(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def _packed(values: Any, dtype: Any = "<f4") -> str:
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


def _binned(values: np.ndarray, bin_frames: int, reduce: np.ufunc) -> np.ndarray:
    binned = values[::bin_frames].copy()
    for offset in range(1, bin_frames):  # several times faster than reduceat
        later = values[offset::bin_frames]
        reduce(binned[: len(later)], later, out=binned[: len(later)])
    return binned


def _levels(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    scale = (_MISSING - 1) / np.where(high > low, high - low, np.float32(1))
    levels = np.clip((values - low) * scale + 0.5, 0, _MISSING - 1)
    return np.fmin(levels, _MISSING).astype(np.uint8)


def _series(
    results: CellsFile, bin_frames: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return each series as levels ``(n_cells, n_bins)``, and each cell's ranges."""
    shape = results.n_cells, _ceil(results.n_frames, bin_frames)
    series = {name: np.empty(shape, np.uint8) for name in _SERIES}
    ranges = {name: np.empty(shape[0]) for name in ("low", "high", "tallest", "peak", "rest")}
    excluded = _binned(results["excluded"][:], bin_frames, np.logical_and)
    for block in results.cell_blocks():
        read = {source: results[source][:, block] for source in dict(_SERIES.values())}
        binned = {
            name: _binned(read[source], bin_frames, reduce)
            for name, (source, reduce) in _SERIES.items()
        }
        low = np.fmin.reduce(binned["dff_low"])
        high, tallest, peak = (
            np.fmax.reduce(binned[n]) for n in ("dff_high", "spikes", "denoised")
        )
        for name, values in binned.items():
            levels = _levels(values, 0, tallest) if name == "spikes" else _levels(values, low, high)
            levels[excluded] = _MISSING
            series[name][block] = levels.T
        rest = np.partition(series["denoised"][block], shape[1] // 4)[:, shape[1] // 4]
        for column, values in zip(ranges.values(), (low, high, tallest, peak, rest), strict=True):
            column[block] = values
    return series, ranges


def _outlines(regions: list[np.ndarray]) -> list[np.ndarray]:
    """Return, for each row of each region, the row with its first and last column."""
    spans = []
    for pixels in regions:
        rows, columns = pixels[np.lexsort(pixels.T[::-1])].T
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        lasts = np.append(firsts[1:], len(rows)) - 1
        spans.append(np.column_stack([rows[firsts], columns[firsts], columns[lasts]]))
    step = max(1, _ceil(sum(map(len, spans)), MAX_OUTLINE_ROWS))
    return [each[::step] for each in spans]


def _events(results: CellsFile) -> dict[str, str]:
    events = results.events
    shown = np.arange(len(events["cell"]))
    if len(shown) > MAX_EVENTS:
        by_size = np.lexsort((-events["amplitude"], events["cell"]))
        rank = shown - np.searchsorted(events["cell"], events["cell"])
        shown = by_size[rank < MAX_EVENTS // results.n_cells]
    names = ("cell", "frame", "amplitude", "amplitude_lower", "amplitude_upper")
    return {name: _packed(events[name][shown]) for name in names}


def _picture(image: np.ndarray, low: float, high: float) -> dict[str, Any]:
    levels = _levels(np.nan_to_num(image), low, high)
    return {"width": image.shape[1], "pixels": _packed(levels, np.uint8)}


def _images(cells: Cells, step: int) -> list[dict[str, Any]]:
    images = [("Mean", "The mean of the aligned frames.", cells.mean_image, 0.5)]
    for order, image in enumerate(cells.score_images, start=1):
        note = _ORDER_NOTES.get(order, f"Evidence for a cell in the cumulant of order {order}.")
        images.append((f"Order {order}", note, np.sqrt(np.maximum(image, 0)), 5))
    return [
        {"name": name, "note": note}
        | _picture(image[::step, ::step], *np.percentile(image, [black, 99.7]))
        for name, note, image, black in images
    ]


def _atom(atom: np.ndarray) -> dict[str, Any]:
    return _picture(atom, -np.abs(atom).max(), np.abs(atom).max())


def _motion(results: CellsFile) -> dict[str, Any]:
    shifts, bin_frames = results.cells.shifts, _ceil(results.n_frames, MAX_MOTION_BINS)
    return {
        "bin": bin_frames,
        "reach": max(1.0, 1.1 * float(np.nanmax(np.abs(shifts)))),
        "ranges": [
            _packed(_binned(values, bin_frames, reduce))
            for values in (*shifts.T, results["correlations"][:])
            for reduce in (np.fmin, np.fmax)
        ],
    }


def _facts(results: CellsFile) -> dict[str, str]:
    cells = results.cells
    minutes, seconds = divmod(round(results.n_frames / cells.frame_rate), 60)
    return {
        "Cells": f"{results.n_cells:,}",
        "Active": f"{cells.active.sum():,}",
        "Silent": f"{(~cells.active).sum():,}",
        "Events": f"{results.n_events.sum():,}",
        "Frames": f"{results.n_frames:,} at {cells.frame_rate:g} Hz",
        "Length": f"{minutes} min {seconds} s",
        "Rows × columns": "{} × {}".format(*cells.field_shape),
    }


def _run(results: CellsFile) -> dict[str, str]:
    files = results.files
    if len(files) > _LISTED_FILES:
        files = [*files[: _LISTED_FILES - 2], f"… {len(files):,} in all …", files[-1]]
    given = {"diameter": results.cells.diameter} | results.settings
    settings = (f"{key} {value}" for key, value in given.items() if value not in (None, ""))
    return {
        "Files": "\n".join(files) or "none: the movie is simulated",
        "Settings": ", ".join(settings)[:2000],
        "Version": f"chomp {__version__}",
    }


def _notes(results: CellsFile, bin_frames: int) -> dict[str, str]:
    cut = []
    if bin_frames > 1:
        cut.append(f"The page holds the range of every {bin_frames} frames.")
    if results.n_events.sum() > MAX_EVENTS:
        cut.append(f"Each cell shows its {MAX_EVENTS // results.n_cells} largest events.")
    largest = np.nanmax(np.hypot(*results.cells.shifts.T))
    registered = not np.isnan(results["correlations"][:]).all()
    return {
        "trace-note": " ".join([*cut, "All the data is in cells.h5."] if cut else []),
        "denoised-key": f"denoised, with {results.settings['confidence']:.0%} bounds",
        "motion-note": f"largest shift {largest:.1f} pixels" if registered else "not corrected",
    }

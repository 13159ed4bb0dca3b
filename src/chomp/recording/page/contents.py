"""What the page shows, cut down to a size that a browser opens at once.

Arrays travel as base64. A series holds a level within the cell's own range for each cell and bin
of frames. Levels take two bytes and bins are single frames, for as long as that fits the budget.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil, prod, sqrt
from typing import Any, Self

import numpy as np

from chomp import __version__
from chomp.imaging.results import Cells
from chomp.io.cells_file import CellsFile
from chomp.recording.page import motion
from chomp.recording.page.packing import binned, greys, levels, packed

# The budgets, each for all the planes together.
SERIES_BYTES = 20_000_000
MAX_EVENTS = 250_000
MAX_IMAGE_PIXELS = 2**21
MAX_CLIP_PIXELS = 2**23
MAX_MOTION_BINS = 20_000

_MAX_ATOMS = 24
_LISTED_FILES = 6
_MAX_SETTINGS_TEXT = 2000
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
_BLACK_PERCENTILE_OF_EVIDENCE = 5


@dataclass(frozen=True)
class _Detail:
    """How much of a recording fits the budgets."""

    level_type: np.dtype
    bin_frames: int
    motion_bin_frames: int
    image_step: int
    clip_pixels: int
    events_per_cell: int | None

    @classmethod
    def of(cls, results: CellsFile) -> Self:
        planes, n_cells = results.planes, max(1, results.n_cells)
        n_frames, n_pixels = planes[0].n_frames, prod(planes[0].cells.field_shape)
        n_bins = max(1, SERIES_BYTES // (len(_SERIES) * n_cells))
        n_events = sum(plane.n_events.sum() for plane in planes)
        return cls(
            level_type=np.dtype("<u2" if 2 * n_frames <= n_bins else "u1"),
            bin_frames=ceil(n_frames / n_bins),
            motion_bin_frames=ceil(len(planes) * n_frames / MAX_MOTION_BINS),
            image_step=ceil(sqrt(len(planes) * n_pixels / MAX_IMAGE_PIXELS)),
            clip_pixels=MAX_CLIP_PIXELS // len(planes),
            events_per_cell=MAX_EVENTS // n_cells if n_events > MAX_EVENTS else None,
        )

    def note(self) -> str:
        cut = []
        if self.bin_frames > 1:
            cut.append(f"The page holds the range of every {self.bin_frames} frames.")
        if self.events_per_cell is not None:
            cut.append(f"Each cell shows its {self.events_per_cell} largest events.")
        return " ".join([*cut, "All the data is in cells.h5."] if cut else [])


def page_contents(results: CellsFile) -> dict[str, Any]:
    """Return everything that the page's scripts read."""
    first, detail = results.planes[0], _Detail.of(results)
    trials = pairwise([*first.part_starts.tolist(), first.n_frames])
    return {
        "name": results.name,
        "n_frames": first.n_frames,
        "frame_rate": first.cells.frame_rate,
        "confidence": f"{100 * results.settings['confidence']:g}%",
        "missing": np.iinfo(detail.level_type).max,
        "bin": detail.bin_frames,
        "motion_bin": detail.motion_bin_frames,
        "image_step": detail.image_step,
        "trials": [
            {"first": start, "last": stop - 1, "label": f"trial {number}"}
            for number, (start, stop) in enumerate(trials if results.settings.get("trials") else [])
        ],
        "warnings": results.warnings,
        "facts": facts(results),
        "run": _run(results),
        "planes": [_plane(plane, detail) for plane in results.planes],
    }


def _plane(plane: CellsFile, detail: _Detail) -> dict[str, Any]:
    cells = plane.cells
    series, ranges = _series(plane, detail)
    columns = {
        "number": plane.first_cell + np.arange(plane.n_cells),
        "row": cells.locations[:, 0],
        "column": cells.locations[:, 1],
        "active": cells.active,
        "score": cells.scores,
        "snr": plane.fits["snr"],
        "n_pixels": np.diff(cells.masks.indptr),
        "n_events": plane.n_events,
    }
    statuses = enumerate(plane.fits["status"])
    return {
        "number": plane.plane,
        "field_shape": cells.field_shape,
        "cell_size": cells.cell_size.tolist(),
        "names": cells.names.tolist(),
        "columns": {name: packed(values, "<f8") for name, values in (columns | ranges).items()},
        "remarks": {cell: status.replace("_", " ") for cell, status in statuses if status != "ok"},
        "pixels": packed(cells.masks.indices, "<u4"),
        "weights": packed(cells.masks.data),
        "series": {name: packed(values, detail.level_type) for name, values in series.items()},
        "events": _events(plane, detail.events_per_cell),
        "images": _images(cells, detail.image_step),
        "basis": [_atom(atom) for atom in cells.basis[:_MAX_ATOMS]],
        "gaps": motion.gaps(plane),
        "motion": motion.motion_plots(plane, detail.motion_bin_frames),
        "clip": motion.clip(plane, detail.clip_pixels),
        "notes": {
            "trace-note": detail.note(),
            "gap-note": motion.gap_note(plane),
            "motion-note": motion.motion_note(plane),
        },
    }


def _series(
    plane: CellsFile, detail: _Detail
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return each series as levels ``(n_cells, n_bins)``, and each cell's ranges."""
    n_bins = ceil(plane.n_frames / detail.bin_frames)
    series = {name: np.empty((plane.n_cells, n_bins), detail.level_type) for name in _SERIES}
    ranges = {name: np.empty(plane.n_cells) for name in ("low", "high", "tallest", "peak", "rest")}
    left_out = plane.excluded | plane.motion.outlying
    for block in plane.cell_blocks():
        read = {source: plane[source][:, block] for source in dict(_SERIES.values())}
        for values in read.values():
            values[left_out] = np.nan  # the fit runs through these frames, with wide bounds
        bins = {
            name: binned(read[source], detail.bin_frames, reduce)
            for name, (source, reduce) in _SERIES.items()
        }
        low = np.fmin.reduce(np.fmin(bins["dff_low"], bins["lower"]))
        high = np.fmax.reduce(np.fmax(bins["dff_high"], bins["upper"]))
        tallest, peak = (np.fmax.reduce(bins[name]) for name in ("spikes", "denoised"))
        for name, values in bins.items():
            bottom, top = (0, tallest) if name == "spikes" else (low, high)
            series[name][block] = levels(values, bottom, top, detail.level_type).T
        quartile = n_bins * np.count_nonzero(~left_out) // (4 * plane.n_frames)
        rest = np.partition(series["denoised"][block], quartile)[:, quartile]
        for column, values in zip(ranges.values(), (low, high, tallest, peak, rest), strict=True):
            column[block] = values
    return series, ranges


def _events(plane: CellsFile, per_cell: int | None) -> dict[str, str]:
    events = plane.events
    shown = np.arange(len(events["cell"]))
    if per_cell is not None:
        by_size = np.lexsort((-events["amplitude"], events["cell"]))
        rank = shown - np.searchsorted(events["cell"], events["cell"])
        shown = by_size[rank < per_cell]
    names = ("cell", "frame", "amplitude", "amplitude_lower", "amplitude_upper")
    return {name: packed(events[name][shown]) for name in names}


def _picture(image: np.ndarray) -> dict[str, Any]:
    return {"width": image.shape[1], "pixels": packed(image, np.uint8)}


def _images(cells: Cells, step: int) -> list[dict[str, Any]]:
    summaries = [
        ("Mean", "The mean of the aligned frames.", cells.mean_image),
        ("Maximum", "Each pixel's brightest moment.", cells.max_image),
        ("Correlation", "How closely each pixel follows its neighbours.", cells.correlation_image),
    ]
    images = [
        {"name": name, "note": note, "close_up": True} | _picture(greys(image[::step, ::step]))
        for name, note, image in summaries
        if image is not None
    ]
    for order, image in enumerate(cells.score_images, start=1):
        note = _ORDER_NOTES.get(order, f"Evidence for a cell in the cumulant of order {order}.")
        evidence = greys(
            np.sqrt(np.maximum(image[::step, ::step], 0)), _BLACK_PERCENTILE_OF_EVIDENCE
        )
        images.append({"name": f"Order {order}", "note": note} | _picture(evidence))
    return images


def _atom(atom: np.ndarray) -> dict[str, Any]:
    return _picture(levels(atom, -np.abs(atom).max(), np.abs(atom).max()))


def facts(results: CellsFile) -> dict[str, str]:
    """Return the recording's headline numbers, under their names."""
    planes, first = results.planes, results.planes[0]
    n_active = sum(plane.cells.active.sum() for plane in planes)
    minutes, seconds = divmod(round(first.n_frames / first.cells.frame_rate), 60)
    numbers = {
        "Cells": f"{results.n_cells:,}",
        "Active": f"{n_active:,}",
        "Silent": f"{results.n_cells - n_active:,}",
        "Events": f"{sum(plane.n_events.sum() for plane in planes):,}",
        "Frames": f"{first.n_frames:,} at {first.cells.frame_rate:g} Hz",
        "Length": f"{minutes} min {seconds} s",
        "Rows × columns": "{} × {}".format(*first.cells.field_shape),
    }
    if len(planes) > 1:
        numbers["Planes"] = str(len(planes))
    if results.settings.get("trials"):
        numbers["Trials"] = f"{len(first.part_starts):,}"
    return numbers


def _run(results: CellsFile) -> dict[str, str]:
    files = results.files
    if len(files) > _LISTED_FILES:
        files = [*files[: _LISTED_FILES - 2], f"… {len(files):,} in all …", files[-1]]
    settings = (
        f"{key} {value}" for key, value in results.settings.items() if value not in (None, "")
    )
    return {
        "Files": "\n".join(files) or "none: the movie was not in a file",
        "Settings": ", ".join(settings)[:_MAX_SETTINGS_TEXT],
        "Cell diameter": ", ".join(f"{plane.cells.diameter:.3g}" for plane in results.planes)
        + " pixels",
        "Dark level": ", ".join(f"{plane.dark_level:.5g}" for plane in results.planes),
        "Version": f"chomp {__version__}",
    }

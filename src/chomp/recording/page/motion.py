"""What the page shows of one plane's motion, and of the frames that were left out."""

from typing import Any

import numpy as np

from chomp.io.cells_file import CellsFile
from chomp.recording.page.packing import binned, greys, jpeg_address, packed

_NAMED_GAPS = 8
_JPEG_MAX_ROWS = 65_500


def motion_plots(plane: CellsFile, bin_frames: int) -> list[dict[str, Any]]:
    """Return the plots of the shifts, of the motion that is left, and of the match."""
    motion, quality = plane.motion, plane.quality

    def line(name: str, colour: str, values: np.ndarray) -> dict[str, Any]:
        extremes = [packed(binned(values, bin_frames, reduce)) for reduce in (np.fmin, np.fmax)]
        return {"name": name, "colour": colour, "range": extremes}

    lines = [
        line("down", "blue", motion.shifts[:, 0]),
        line("right", "vermilion", motion.shifts[:, 1]),
    ]
    if motion.local_shifts.size:
        lines.append(line("non-rigid part", "purple", motion.local_motion))
    reach = _reach(motion.shifts, motion.local_motion)
    plots = [{"label": "shift (px)", "low": -reach, "high": reach, "lines": lines}]
    if quality:
        checks = {
            ("motion before alignment", "grey"): quality.motion_before,
            ("residual motion", "green"): quality.motion_after,
        }
        lines = [
            {"name": name, "colour": colour, "points": [packed(quality.frames), packed(values)]}
            for (name, colour), values in checks.items()
        ]
        plots.append(
            {"label": "motion (px)", "low": 0, "high": _reach(*checks.values()), "lines": lines}
        )
    if np.isfinite(motion.correlations).any():
        lines = [line("match with the reference", "muted", motion.correlations)]
        plots.append({"label": "correlation", "low": 0, "high": 1, "lines": lines})
    return plots


def _reach(*series: np.ndarray) -> float:
    """Return an axis limit a little past the largest value, and at least one pixel."""
    return max(1.0, *(1.1 * float(np.nanmax(np.abs(values), initial=0)) for values in series))


def largest_shift(plane: CellsFile) -> float:
    """Return the farthest that a frame was moved as a whole, in pixels."""
    return float(np.nanmax(np.hypot(*plane.motion.shifts.T), initial=0))


def _residual_motion(plane: CellsFile) -> float:
    """Return the typical motion that is left, in pixels; NaN if it could not be measured."""
    left = plane.quality.motion_after if plane.quality else np.empty(0)
    return float(np.nanmedian(left)) if np.isfinite(left).any() else np.nan


def motion_note(plane: CellsFile) -> str:
    """Say in a few words what was corrected, and what is left."""
    motion, left = plane.motion, _residual_motion(plane)
    if not plane.settings.get("correct_motion", True):
        notes = ["not corrected"]
    elif largest := largest_shift(plane):
        notes = [f"largest shift {largest:.1f} pixels"]
    else:
        notes = ["no frame was shifted"]
    if motion.local_shifts.size:
        notes.append(f"non-rigid part {np.nanmedian(motion.local_motion):.1f} pixels")
    if motion.scan_offset:
        notes.append(f"scan offset {motion.scan_offset:g} pixels")
    notes.append(f"residual motion {'not measured' if np.isnan(left) else f'{left:.2f} pixels'}")
    return " · ".join(notes)


def clip(plane: CellsFile, max_pixels: int) -> dict[str, Any] | None:
    """Return the clips before and after alignment, each as its pictures one below another."""
    quality = plane.quality
    if not quality or not quality.clip_before.size:
        return None
    _, n_rows, n_columns = quality.clip_before.shape
    kept = slice(max(2, min(max_pixels // n_columns, _JPEG_MAX_ROWS) // n_rows))
    before, after = greys(np.array([quality.clip_before[kept], quality.clip_after[kept]]))
    return {
        "frames": quality.clip_frames[kept].tolist(),
        "aspect": n_columns / n_rows,
        "before": jpeg_address(before.reshape(-1, n_columns)),
        "after": jpeg_address(after.reshape(-1, n_columns)),
    }


def gaps(plane: CellsFile) -> list[dict[str, Any]]:
    """Return each run of frames that was left out, with a label that says why."""
    return [
        {"first": first, "last": last, "label": f"{why} {_span(first, last)}"}
        for why, runs in _runs_left_out(plane).items()
        for first, last in runs
    ]


def gap_note(plane: CellsFile) -> str:
    """Name the frames that were left out, for those too few to label in the plots."""
    notes = []
    for why, runs in _runs_left_out(plane).items():
        more = f" and {len(runs) - _NAMED_GAPS:,} more" if len(runs) > _NAMED_GAPS else ""
        if runs:
            notes.append(
                f"{why} frames {', '.join(_span(*run) for run in runs[:_NAMED_GAPS])}{more}"
            )
    return f"Shaded: {'; '.join(notes)}." if notes else ""


def _runs_left_out(plane: CellsFile) -> dict[str, list[list[int]]]:
    runs = {}
    for why, frames in {"excluded": plane.excluded, "outlying": plane.motion.outlying}.items():
        edges = np.flatnonzero(np.diff(frames, prepend=False, append=False))
        runs[why] = np.column_stack([edges[::2], edges[1::2] - 1]).tolist()
    return runs


def _span(first: int, last: int) -> str:
    return f"{first}–{last}" if last > first else str(first)

"""Merge a sweep's scores into its tables, one method and condition at a time."""

import csv
import json
import os
import platform
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from chomp import __version__
from chomp.io.atomic import output_folder
from chomp.io.tables import spreadsheet_cell
from chomp.studies.design import Design
from chomp.studies.digests import trial_seed
from chomp.studies.settings import TRIAL_COLUMNS
from chomp.studies.statistics import write_statistics
from chomp.studies.steps import processor
from chomp.studies.store import FAILURE, Group, read_groups
from chomp.studies.tasks.recording.outputs import OUTPUTS, withdraw_others
from chomp.studies.trials import EXTRA

FORMAT_VERSION = 1
_TIMING_METRICS, _TIMING_NOTES = ("seconds", "peak_memory_mb"), ("machine", "processor")
_IN_MANIFEST = ("settings", "columns", "contract", "folder", "series", "scenes", "methods")
_FILES_HELD = 64


class _Rows:
    """The records that some jobs wrote, by scene and method."""

    def __init__(self, work: Path, jobs: Sequence[Mapping[str, Any]]) -> None:
        self._read = lru_cache(_FILES_HELD)(_rows_in)
        self._files: dict[tuple[str, str], dict[Path, list[range]]] = defaultdict(dict)
        self.names: dict[str, None] = {}
        for job in jobs:
            path = work / job["file"]
            self.names |= {name: None for group in read_groups(path) for name in group.columns}
            for scene, methods, start, stop in job["work"]:
                for method in methods:
                    self._files[scene, method].setdefault(path, []).append(range(start, stop))

    def columns(self, scene: str, method: str, n_trials: int, names: Sequence[str]) -> np.ndarray:
        """Return the cells of the first trials, as ``(len(names), n_trials)``."""
        cells = np.full((len(names), n_trials), None)
        for path, ranges in self._files[scene, method].items():
            for group, listed in self._read(path)[scene, method].items():
                rows = np.array(listed)
                trials = group.trials[rows]
                is_planned = sum((r.start <= trials) & (trials < r.stop) for r in ranges)
                rows = rows[(is_planned > 0) & (trials < n_trials)]
                for column, name in zip(cells, names, strict=True):
                    if name in group.columns:
                        column[group.trials[rows]] = _as_cells(group.columns[name][rows])
        return cells


def _rows_in(path: Path) -> dict[tuple[str, str], dict[Group, list[int]]]:
    rows: dict[tuple[str, str], dict[Group, list[int]]] = defaultdict(lambda: defaultdict(list))
    for group in read_groups(path):
        for row, (scene, part, _) in enumerate(group.keys()):
            rows[scene, part][group].append(row)
    return rows


def _as_cells(values: np.ndarray) -> Any:
    if values.dtype.kind == "S":
        return [spreadsheet_cell(text.decode()) for text in values.tolist()]
    return np.where(np.isnan(values), None, values.astype(object))  # type: ignore[call-overload]


def write_tables(folder: Path, spec: Mapping[str, Any]) -> None:
    """Write a sweep's tables and manifest, from what `chomp.studies.run.freeze` says of it."""
    design, scores = Design.model_validate(spec["design"]), _Rows(folder / "work", spec["scores"])
    taken = {*TRIAL_COLUMNS, *design.settings, *design.metrics}
    metrics = {name: name for name in design.metrics}
    for name in sorted(name for name in scores.names if name.startswith(EXTRA)):
        column = name.removeprefix(EXTRA)
        metrics[name] = f"own_{column}" if column in taken else column
    design = design.model_copy(update={"metrics": list(metrics.values())})

    with output_folder(folder, writer="tables", overwrite=True, optional=["timing.csv"]) as out:
        notes = ["warnings"] if "warnings" in scores.names else []
        reasons = dict(_write_rows(out / "trials.csv", spec, "n_trials", scores, metrics, notes))
        write_statistics(out, design)
        if spec["timings"]:
            timings, columns = _Rows(folder / "work", spec["timings"]), _TIMING_METRICS
            named = dict(zip(columns, columns, strict=True))
            list(
                _write_rows(
                    out / "timing.csv", spec, "n_timed_trials", timings, named, _TIMING_NOTES
                )
            )
        manifest = _manifest(spec, design) | _outcome(spec, reasons)
        (out / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")
    withdraw_others(folder / OUTPUTS, spec["exports"])


def _write_rows(
    path: Path,
    spec: Mapping[str, Any],
    count: str,
    rows: _Rows,
    metrics: Mapping[str, str],
    notes: Sequence[str],
) -> Iterator[tuple[int, Counter[str | None]]]:
    """Write a row for each trial. Yield each series' number, with its reasons for failure."""
    _, *named, _ = spec["series"][0]["columns"]
    header = ["condition", "trial", *named, *metrics.values(), "status", "reason", "seed", "label"]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(spreadsheet_cell, [*header, *notes]))
        for index, series in enumerate(spec["series"]):
            condition, *named, label = map(spreadsheet_cell, series["columns"].values())
            scene, names = series["scene"], [FAILURE, *metrics, *notes]
            cells = rows.columns(scene, series["method"], series[count], names)
            for trial, (reason, *values) in enumerate(cells.T.tolist()):
                seed = trial_seed(spec["scenes"][scene]["seed"], trial)
                outcome = "failed" if reason else "ok", reason, seed, label
                values[len(metrics) : len(metrics)] = outcome
                writer.writerow([condition, trial, *named, *values])
            yield index, Counter(cells[0].tolist())


def _outcome(spec: Mapping[str, Any], reasons: Mapping[int, Counter[str | None]]) -> dict[str, Any]:
    by_label: dict[str, Counter[str | None]] = defaultdict(Counter)
    for index, counts in reasons.items():
        by_label[spec["series"][index]["columns"]["label"]] += counts
    total = sum(by_label.values(), Counter[str | None]())
    return {
        "n_rows": total.total(),
        "n_failed": total.total() - total[None],
        "first_reason": next(filter(None, total), None),
        "always_failed": {label: next(iter(of)) for label, of in by_label.items() if not of[None]},
    }


def _manifest(spec: Mapping[str, Any], design: Design) -> dict[str, Any]:
    first = [series for series in spec["series"] if series["columns"]["condition"] == 0]
    methods = [spec["methods"][series["method"]] for series in first]
    return {
        "format_version": FORMAT_VERSION,
        **{key: spec[key] for key in _IN_MANIFEST},
        "design": design.model_dump(mode="json"),
        "condition_0": {
            "scene": spec["scenes"][first[0]["scene"]]["settings"],
            "methods": [{key: m[key] for key in ("name", "function", "settings")} for m in methods],
        },
        "code": {
            "version": __version__,
            "modules": spec["modules"],
            "libraries": {name: version(name) for name in ("numba", "numpy", "scipy")},
        },
        "machine": {
            "system": platform.platform(),
            "processor": processor(),
            "n_cores": os.cpu_count(),
            "python": platform.python_version(),
        },
    }

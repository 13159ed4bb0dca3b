"""Merge a sweep's batches into its tables, a block at a time."""

import csv
import json
import math
import os
import platform
import re
import shutil
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from chomp.io.atomic import atomic_file
from chomp.io.tables import spreadsheet_cell
from chomp.studies.results import Cell, Results
from chomp.studies.store import FAILURE

FORMAT_VERSION = 1
TIMING_METRICS = ("seconds", "peak_memory_mb")


def mean_interval(values: ArrayLike) -> tuple[float, float, float, int]:
    """Return the mean of the finite values, Student's 95% interval for it, and their number."""
    finite = np.asarray(values, float)
    finite = finite[np.isfinite(finite)]
    n = len(finite)
    mean = float(finite.mean()) if n else math.nan
    half = float(stdtrit(n - 1, 0.975) * finite.std(ddof=1) / n**0.5) if n > 1 else math.nan
    return mean, mean - half, mean + half, n


@contextmanager
def _csv_writer(path: Path, header: Sequence[str]) -> Iterator[Any]:
    with atomic_file(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        yield writer


def _write_trials(
    results: Results, step: str, metrics: Sequence[str], reasons: Counter[str]
) -> Iterator[tuple[Cell, Sequence[Sequence[float]]]]:
    """Write ``<step>.csv``, counting reasons for failure. Yield each cell's values by metric."""
    _, *labels = results.cells[0].columns
    header = ["condition", "trial", *labels, *metrics, "status", "reason", "seed"]
    with _csv_writer(results.folder / f"{step}.csv", header) as writer:
        for cell in results.cells:
            condition, *labels = map(spreadsheet_cell, cell.columns.values())
            columns = [array("d") for _ in metrics]
            for trial, record in enumerate(results.rows(cell, step)):
                values = [record.get(metric) for metric in metrics]
                for column, value in zip(columns, values, strict=True):
                    if isinstance(value, int | float):
                        column.append(value)
                reason = record.get(FAILURE, "")
                reasons[reason] += 1
                outcome = "failed" if reason else "ok", reason, cell.trial_seed(trial)
                writer.writerow(
                    [condition, trial, *labels, *map(spreadsheet_cell, values), *outcome]
                )
            yield cell, columns


def write_tables(folder: Path, spec: Mapping[str, Any]) -> None:
    """Write a sweep's tables and manifest, and publish its trials' files."""
    results = Results(folder, spec)
    _publish(folder, spec)
    reasons: Counter[str] = Counter()
    header = [*results.cells[0].columns, "metric", "mean", "lower", "upper", "n"]
    with _csv_writer(folder / "summary.csv", header) as writer:
        for cell, columns in _write_trials(results, "trials", results.metrics, reasons):
            for metric, column in zip(results.metrics, columns, strict=True):
                row = [*cell.columns.values(), metric, *mean_interval(column)]
                writer.writerow(map(spreadsheet_cell, row))
    if "timing.csv" in spec["outputs"]:
        for _ in _write_trials(results, "timing", TIMING_METRICS, Counter()):
            pass
    for name, function in spec["extra_tables"].items():
        table = resolve_name(function)(results)
        with atomic_file(folder / f"{name}.csv") as scratch:
            table.to_csv(scratch, index=False)

    n_rows, n_ok = reasons.total(), reasons.pop("", 0)
    manifest = {
        "format_version": FORMAT_VERSION,
        "settings": spec["settings"],
        "condition_0": {  # in full, so that the defaults are on record too
            "scene": results.cells[0].scene,
            "methods": [cell.method for cell in results.cells if cell.columns["condition"] == 0],
        },
        "code": {
            "version": resolve_name("chomp:__version__"),
            "modules": dict(sorted(spec["numerics"].items())),
            "libraries": {name: version(name) for name in ("numba", "numpy", "scipy")},
        },
        "machine": _machine(),
        "n_rows": n_rows,
        "n_failed": n_rows - n_ok,
        "first_reason": next(iter(reasons), None),
    }
    with atomic_file(folder / "manifest.json") as scratch:
        scratch.write_text(json.dumps(manifest, indent=2) + "\n")


def _machine() -> dict[str, Any]:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return {
        "system": platform.platform(),
        "processor": model[1] if model else platform.processor(),
        "n_cores": os.cpu_count(),
        "python": platform.python_version(),
    }


def _publish(folder: Path, spec: Mapping[str, Any]) -> None:
    """Remove what only earlier settings made, and copy the trial folders that have changed."""
    ledger = folder / "work/published.json"
    before = json.loads(ledger.read_bytes()) if ledger.exists() else {}
    now = dict.fromkeys([*spec["outputs"], *spec["figure_files"]], "")
    now |= {f"outputs/{path}": source for path, source in spec["published"].items()}
    for path, source in before.items():
        if now.get(path) != source:
            shutil.rmtree(folder / path, ignore_errors=True)
            (folder / path).unlink(missing_ok=True)
    with atomic_file(ledger) as scratch:
        scratch.write_text(json.dumps(now))
    for path, source in now.items():
        made = folder / "work/files" / source
        if (
            source
            and made.exists()
            and not (before.get(path) == source and (folder / path).exists())
        ):
            shutil.rmtree(folder / path, ignore_errors=True)
            with atomic_file(folder / path) as scratch:
                shutil.copytree(made, scratch)

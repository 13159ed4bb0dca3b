"""Turn one sweep into the specs of its jobs: batches of trials, then tables, then figures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from chomp.studies.batches import Batcher, Spec, spec_file
from chomp.studies.budget import Budget, resources
from chomp.studies.digests import Sources, digest, plain
from chomp.studies.schema import Study, Sweep, folder_name
from chomp.studies.sweeps import Condition, axis_groups, cell_value, column_names, expand
from chomp.studies.task import Plot, Task, unknown
from chomp.studies.tasks import load_task

WRITE_TABLES = "chomp.studies.tables:write_tables"
DRAW_FIGURES = "chomp.studies.figures.old:draw_figures"
SUMMARY_PLOT = Plot(
    "chomp.plots.sweeps:summary",
    "The mean of each metric over the trials that succeeded, with its 95% confidence interval.",
)
TIMING_PLOT = Plot(
    "chomp.plots.sweeps:timing",
    "Time on one thread, warm, and the peak memory allocated beyond the input: "
    "geometric means with 95% confidence intervals.",
)
SECONDS_PER_ROW = 3e-5
BYTES_PER_ROW = 200


def plan_sweep(
    study: Study, name: str, folder: Path, sources: Sources, budget: Budget
) -> dict[str, Spec]:
    """Return the specs by name of the batches that ``folder`` lacks, its tables and its figures."""
    sweep = study.sweeps[name]
    task = load_task(sweep.task)
    conditions = expand(sweep, task, sources.folder)
    columns = column_names(sweep, task, conditions)
    batcher = Batcher(folder, sources, sweep.batch_size)
    cells = [
        cell
        for index, condition in enumerate(conditions)
        for cell in _cells(study, sweep, task, batcher, index, condition, columns)
    ]
    plots = _plots(sweep, task, is_timed=any("timing" in cell["steps"] for cell in cells))
    batcher.pack(budget)

    n_rows = [cell["steps"]["trials"]["n_trials"] for cell in cells]
    memory_bytes = BYTES_PER_ROW * (sum(n_rows) if sweep.figures else max(n_rows))
    budget.spend(memory_bytes=memory_bytes, disk_bytes=BYTES_PER_ROW * sum(n_rows))
    needs = resources(seconds=SECONDS_PER_ROW * sum(n_rows), memory_bytes=memory_bytes)
    tables = _tables_spec(cells, plots, sources) | {
        "settings": {"study": study.study, "seed": study.seed, "sweep": name, **plain(sweep)},
        "metrics": list(task.metrics),
        "axis_groups": [[columns[axis] for axis in group] for group in axis_groups(sweep)],
        "numerics": batcher.code(),
    }
    tables_name = digest([tables, list(columns)])  # the same however the trials are batched
    steps = [step for cell in cells for step in cell["steps"].values()]
    for step in steps:
        step["pieces"] = batcher.pieces(step["key"], 0, step["n_trials"])
    tables["inputs"] = sorted({piece[0] for step in steps for piece in step["pieces"]})
    figures = {
        "rule": "figures",
        "run": DRAW_FIGURES,
        "code": sources.code(DRAW_FIGURES, *(plot.draw for plot in plots.values())),
        "tables": spec_file(tables_name),
        "plots": {figure: asdict(plot) for figure, plot in plots.items()},
        "inputs": tables["outputs"],
        "outputs": tables["figure_files"],
    }
    return batcher.specs | {tables_name: tables | needs, digest(figures): figures | needs}


def _plots(sweep: Sweep, task: Task, *, is_timed: bool) -> dict[str, Plot]:
    plots = {"summary": SUMMARY_PLOT} | ({"timing": TIMING_PLOT} if is_timed else {})
    for figure in sweep.figures:
        if figure not in task.figures:
            raise unknown("figure", figure, task.figures)
        plots[figure] = task.figures[figure]
    return plots


def _tables_spec(cells: list[dict[str, Any]], plots: Mapping[str, Plot], sources: Sources) -> Spec:
    extra_tables = {table: make for plot in plots.values() for table, make in plot.tables.items()}
    tables = ["trials", "summary", *(["timing"] if "timing" in plots else []), *extra_tables]
    return {
        "rule": "tables",
        "run": WRITE_TABLES,
        "code": sources.code(WRITE_TABLES, *extra_tables.values()),
        "cells": cells,
        "published": _published(cells),
        "extra_tables": extra_tables,
        "outputs": [*(f"{table}.csv" for table in tables), "manifest.json"],
        "figure_files": [f"{figure}.{suffix}" for figure in plots for suffix in ("pdf", "png")],
    }


def _cells(
    study: Study,
    sweep: Sweep,
    task: Task,
    batcher: Batcher,
    index: int,
    condition: Condition,
    columns: Mapping[str, str],
) -> list[dict[str, Any]]:
    """Request the steps of each method under one condition, and describe its rows."""
    # Defaults stay out of the seed, so that a new setting in a later release changes no data.
    stated = plain(condition.scene.model_dump(exclude_defaults=True), lambda path: path.name)
    seed = digest([study.seed, sweep.task, stated])
    variants = [variant for variant, _ in condition.methods]
    scene = plain(condition.scene)
    cells = []
    for variant, n_trials in condition.methods:
        values = {f"method.{key}": value for key, value in variant.settings.items()}
        values |= condition.values
        steps = {}
        for name, step in task.steps(condition.scene, variant, variants).items():
            if count := min(n_trials, sweep.n_timed_trials) if name == "timing" else n_trials:
                key = batcher.request(step, seed, count)
                steps[name] = {"key": key, "n_trials": count, "publish": step.publish}
        labels = {column: cell_value(values.get(path)) for path, column in columns.items()}
        cells.append(
            {
                "columns": {"condition": index, "method": variant.name, **labels},
                "scene": scene,
                "method": plain(variant),
                "seed": seed,
                "steps": steps,
            }
        )
    return cells


def _published(cells: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """Give each published trial folder a path under ``outputs/``, as short as will be unique."""
    by_name: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    for cell in cells:
        for step in cell["steps"].values():
            if step["publish"]:
                place = cell["columns"]["condition"], step["n_trials"]
                by_name[folder_name(step["publish"])].setdefault(step["key"], place)
    published = {}
    for name, steps in by_name.items():
        keys_of = defaultdict(list)
        for key, (condition, _) in steps.items():
            keys_of[condition].append(key)
        for key, (condition, n_trials) in steps.items():
            path = name + (f"/condition-{condition}" if len(keys_of) > 1 else "")
            if len(keys_of[condition]) > 1:
                path += f"/method-{keys_of[condition].index(key)}"
            for trial in range(n_trials):
                published[path + (f"/trial-{trial}" if n_trials > 1 else "")] = f"{key}-{trial}"
    return published

"""Check a study, plan its jobs and freeze the plan, before any job starts."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from chomp.io.atomic import atomic_file
from chomp.io.yaml_file import load_yaml, located
from chomp.studies import claims
from chomp.studies.batches import Job
from chomp.studies.budget import Budget, resources
from chomp.studies.digests import digest
from chomp.studies.figures.planning import FigurePlan, SweepRequest, plan_figures
from chomp.studies.planning import SweepPlanner
from chomp.studies.provenance import Code
from chomp.studies.schema import read_study
from chomp.studies.settings import unknown

FROZEN = Path(".snakemake", "chomp")
_TABLES = "chomp.studies.tables:write_tables"
_REPORT = "chomp.studies.report.page:write_report"
_EXPORT = "chomp.studies.tasks.recording.export:export"
_SECONDS_PER_ROW, _BYTES_PER_ROW = 3e-5, 400
_LONG_AGO = 10**9  # seconds after 1970


def study_file_among(configfiles: Sequence[Any], config: Mapping[str, Any]) -> Path | None:
    """Return the file that gives Snakemake's ``config`` its name and folder, if it is a study."""
    files = [Path(str(file)) for file in configfiles]
    if "sweeps" not in config:
        return files[-1] if files else None
    for file in reversed(files):
        with located(file):
            given = load_yaml(file)
        if isinstance(given, dict) and set(given.get("sweeps") or ()) & set(
            map(str, config["sweeps"])
        ):
            return file
    return Path("study")  # made up in a Snakefile


def freeze(study_file: Path, overrides: Mapping[str, Any], *, claim: bool) -> Path:
    """Write the `Plan` of a study, and return its file.

    Parameters
    ----------
    overrides
        Top-level keys of the study to replace, and ``sweep``: the names of the sweeps to run,
        separated by commas.
    claim
        Lock the sweeps' folders until this process ends. Otherwise nothing in them is touched.

    Raises
    ------
    ValueError
        If the study is invalid, too large, or would write into another's folder.
    """
    overrides = dict(overrides)
    wanted = overrides.pop("sweep", None)
    study = read_study(study_file, overrides)
    chosen = list(study.sweeps if wanted is None else dict.fromkeys(str(wanted).split(",")))
    for name in chosen:
        if name not in study.sweeps:
            raise unknown("sweep", name, study.sweeps)
    folder, results, code = study_file.resolve().parent, Path("results", study.study), Code()

    planners, requests = {}, {}
    for name in study.sweeps:  # all of them, since a method keeps its colour throughout a study
        with located(f"{study_file}: sweep {name}"):
            planners[name] = SweepPlanner(study, name, folder, code)
            requests[name] = _figure_request(planners[name], code)
    with located(study_file):
        figure_plans = plan_figures(study.style, requests, folder)

    budget = Budget(study, results)
    jobs = {}
    for name in chosen:
        claims.check_owner(planners[name].results, study_file, planners[name].stated())
        with located(f"{study_file}: sweep {name}"):
            jobs[name] = planners[name].jobs()
            _spend(budget, planners[name], jobs[name])
    if claim:
        for name in chosen:
            claims.claim(planners[name].results, study_file)
    sweeps = {
        name: _frozen_sweep(planners[name], jobs[name], figure_plans[name], folder, claim)
        for name in chosen
    }
    suffix = "" if len(chosen) == len(study.sweeps) else f"-{'+'.join(chosen)[:100]}"
    report = {"study": study.study, "sweeps": chosen, "code": code.digest(_REPORT)}
    record = results / f".report{suffix}.json"
    plan = {
        "results": str(results),
        "memory_mb": budget.memory_mb,
        "sweeps": sweeps,
        "report": _settings_file(report, record)
        | {
            "page": str(results / f"report{suffix}.html"),
            "log": str(results / f"snakemake{suffix}.log"),
            "checked": str(results / f".checked{suffix}"),
        },
    }
    return _frozen(json.dumps(plan)).resolve()


def _figure_request(planner: SweepPlanner, code: Code) -> SweepRequest:
    modules = code.modules(*planner.own_functions)
    own = [path for name, path in modules.items() if path.suffix == ".py" and name[:5] != "chomp"]
    text = "\n".join(path.read_text("utf-8", "replace") for path in own)
    sweep = planner.sweep
    labels = " ".join(str(metric.label) for metric in planner.metrics[1:])
    own_source = text and f"{text} {labels}"
    return SweepRequest(sweep.task, planner.design, sweep.figures, planner.is_timed, own_source)


def _spend(budget: Budget, planner: SweepPlanner, jobs: Sequence[Job]) -> None:
    costs = [job.cost for job in jobs if not (planner.results / "work" / job.file).exists()]
    budget.spend(
        memory_bytes=max([_BYTES_PER_ROW * planner.n_rows, *(c.memory_bytes for c in costs)]),
        disk_bytes=sum(cost.disk_bytes for cost in costs),
    )


def _frozen_sweep(
    planner: SweepPlanner, jobs: Sequence[Job], figures: FigurePlan, folder: Path, claim: bool
) -> dict[str, Any]:
    code, work = planner.specs.code, planner.results / "work"
    frozen = {f"{job.batch}/{job.name}": _frozen_job(job, planner) for job in jobs}
    exports = {}
    for path, job in planner.exports().items():
        settings = {"job": job.name, "name": job.details["name"], "code": code.digest(_EXPORT)}
        record = work / "exports" / f"{path}.json"
        if claim and not (planner.results / "outputs" / path / "cells.h5").exists():
            record.unlink(missing_ok=True)  # the user has deleted its results, or it had none
        exports[path] = (
            _frozen_job(job, planner) | {"path": path} | _settings_file(settings, record)
        )

    modules = code.modules(*planner.specs.functions)
    shared = {
        "contract": planner.task.contract,
        "folder": str(folder),
        "results": str(planner.results.absolute()),
        "metrics": [spec for _, spec in planner.described_metrics],
        "code": {str(path): code.file(path) for path in modules.values()},
    }
    scores = [
        {"file": job["file"], "work": job["work"], "staged": job["staged"]}
        | {
            "inputs": [
                f"{job['batch']}/simulate.h5",
                *(frozen[key]["file"] for key in job["needs"]),
            ]
        }
        for _, job in sorted(frozen.items())
        if job["rule"] == "score"
    ]
    tables = planner.record() | {
        "folder": str(folder),
        "modules": {name: code.file(path) for name, path in sorted(modules.items())},
        "scores": scores,
        "timings": [
            {k: job[k] for k in ("file", "work")}
            for _, job in sorted(frozen.items())
            if job["rule"] == "timing"
        ],
        "exports": list(exports),
        "code": code.digest(_TABLES),
    }
    depends_on = planner.sweep.depends_on * any(figure.is_own for figure in figures.declarations)
    drawing = {
        "plan": figures.model_dump(mode="json", exclude_unset=True),
        "code": [code.digest(*figures.code), *map(code.file, [*figures.inputs, *depends_on])],
    }
    listing = {path: frozen[job["needs"][0]]["file"] for path, job in exports.items()}
    table_names = ["trials", "summary", "differences", *["timing"] * planner.is_timed]
    n_rows = planner.n_rows
    needs = resources(seconds=_SECONDS_PER_ROW * n_rows, memory_bytes=_BYTES_PER_ROW * n_rows)
    return {
        "jobs": frozen,
        "scenes": planner.specs.scenes,
        "methods": planner.specs.methods,
        "shared": shared,
        "exports": exports,
        "overview": _settings_file({"files": listing}, work / "overview.json"),
        "tables": _settings_file(tables, work / "tables.json")
        | {"files": [*(f"{name}.csv" for name in table_names), "manifest.json"], **needs},
        "figures": _settings_file(drawing, work / "figures.json")
        | {"files": figures.files, **needs},
    }


def _frozen_job(job: Job, planner: SweepPlanner) -> dict[str, Any]:
    keys = {key for block in job.work for key in (block.scene, *block.methods)}
    is_guessed = job.rule not in ("simulate", "score") and not keys.isdisjoint(planner.guessed)
    seconds, memory_bytes, disk_bytes = job.cost
    named = {"rule": job.rule, "batch": job.batch, "file": job.file, "threads": 1}
    cost = {"seconds": seconds, "disk_bytes": disk_bytes, "is_guessed": is_guessed}
    needs = resources(seconds=seconds, memory_bytes=memory_bytes)
    return named | {"work": job.work, "needs": job.needs} | cost | needs | job.details


def _settings_file(settings: Mapping[str, Any], record: Path) -> dict[str, str]:
    """Freeze the settings of a rule whose outputs keep their names, as an input of that rule.

    The rule leaves a copy, its ``record``. If the settings differ from that, their file is dated
    now, and otherwise long ago. So Snakemake sees a change even with ``.snakemake`` deleted.
    """
    text = json.dumps(settings)
    path = _frozen(text)
    is_applied = record.exists() and record.read_text("utf-8") == text
    os.utime(path, (_LONG_AGO, _LONG_AGO) if is_applied else None)
    return {"settings": str(path), "record": str(record)}


def _frozen(text: str) -> Path:
    path = FROZEN / f"{digest(text)}.json"
    if not path.exists():
        with atomic_file(path) as scratch:
            scratch.write_text(text, "utf-8")
    return path

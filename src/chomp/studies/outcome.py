"""Say how a run went, from the manifests of its sweeps."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from chomp.results import counted
from chomp.studies.plan import Plan


def _describe(folder: Path) -> str:
    """Say where a finished sweep is, how many of its trials failed, and which figures it has."""
    manifest, index = json.loads((folder / "manifest.json").read_bytes()), folder / "figures.json"
    line = f"{folder.resolve()}: {counted(manifest['n_rows'], 'row')}"
    if manifest["n_failed"]:
        line += f", of which {manifest['n_failed']:,} FAILED (first: {manifest['first_reason']})"
    figures = json.loads(index.read_bytes())["figures"] if index.exists() else ["none yet"]
    return f"{line}; figures: {', '.join(figures)}"


def total_failures(folders: Iterable[Path]) -> list[str]:
    """Name each method that failed in every trial of one of these sweeps."""
    return [
        f"sweep {folder.name}: every trial of {label} failed: {reason}"
        for folder in folders
        for manifest in [json.loads((folder / "manifest.json").read_bytes())]
        for label, reason in manifest["always_failed"].items()
    ]


def sum_up(plan: Plan) -> tuple[list[str], list[str]]:
    """Return the lines that close a run, and its `total_failures`. Stale tables do not count."""
    folders = [
        Path(plan.results, name) for name, sweep in plan.sweeps.items() if _is_made(sweep["tables"])
    ]
    lines = [f"Results of the study {Path(plan.results).name}:"] if folders else []
    lines += [f"  {_describe(folder)}" for folder in folders]
    if len(folders) == len(plan.sweeps) and _is_made(plan.report):
        lines.append(f"All on one page: {Path(plan.report['page']).resolve()}")
    return lines, total_failures(folders)


def _is_made(files: Mapping[str, str]) -> bool:
    record = Path(files["record"])
    return record.exists() and record.read_bytes() == Path(files["settings"]).read_bytes()

"""Say how a run went, from the manifests of its sweeps."""

import json
from collections.abc import Iterable
from pathlib import Path

from chomp.results import counted


def describe(folder: Path) -> str:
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

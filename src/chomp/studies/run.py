"""One run of a study, as the Snakefile sees it: planned, checked, frozen and summed up."""

import fcntl
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from chomp.io.atomic import atomic_file
from chomp.studies.batches import Spec, spec_file
from chomp.studies.budget import Budget
from chomp.studies.digests import Sources, digest
from chomp.studies.planning import plan_sweep
from chomp.studies.schema import located, read_study
from chomp.studies.task import unknown

OWNER_FILE = ".study"


def stamp_file(rule: str, name: str) -> str:
    """Return the file that marks a sweep's tables or figures as those of the spec ``name``."""
    return f"work/{rule}/{name}.done"


def caption_file(figure: str) -> str:
    """Return the file from which Snakemake's report takes a figure's caption."""
    return f"work/captions/{figure}.rst"


class Run:
    """The jobs that a study still needs. Nothing is written until ``start``.

    Parameters
    ----------
    study_file : Path
    overrides : mapping
        Top-level keys of the study to replace, and ``sweep``: the names of the sweeps to run,
        separated by commas.

    Attributes
    ----------
    specs : dict
        For each sweep's folder, the specs of its jobs by name.
    outline : dict
        The part of them that shapes the rules, as JSON.

    Raises
    ------
    ValueError
        If the study is invalid, too large, or would write into another's folder.
    """

    def __init__(self, study_file: Path, overrides: Mapping[str, Any] | None = None) -> None:
        overrides = dict(overrides or {})
        chosen = overrides.pop("sweep", None)
        self.study = read_study(study_file, overrides)
        self._owner = os.path.relpath(study_file.resolve())
        self._locks: list[IO[str]] = []
        sources = Sources(study_file.resolve().parent)
        self.budget = Budget(self.study, Path("results", self.study.study))
        self.specs: dict[Path, dict[str, Spec]] = {}
        for name in self.study.sweeps if chosen is None else str(chosen).split(","):
            if name not in self.study.sweeps:
                raise unknown("sweep", name, self.study.sweeps)
            folder = Path("results", self.study.study, name)
            self._check_owner(folder)
            with located(f"{study_file}: sweep {name}"):
                self.specs[folder] = plan_sweep(self.study, name, folder, sources, self.budget)
        self.outline = {str(folder): _outline(specs) for folder, specs in self.specs.items()}

    def _check_owner(self, folder: Path) -> None:
        path = folder / OWNER_FILE
        if path.exists() and (owner := path.read_text("utf-8")) not in ("", self._owner):
            raise ValueError(
                f"{folder} belongs to the study file {owner}, not {self._owner}: choose another "
                f"'study' name or, if the file has only moved, delete {path}"
            )

    def start(self) -> Path:
        """Claim the folders and freeze the specs. Return the configuration for cluster jobs."""
        for folder, specs in self.specs.items():
            self._claim(folder)
            for leftover in [*folder.glob(".partial-*"), *folder.glob("work/*/.partial-*")]:
                shutil.rmtree(leftover, ignore_errors=True)
            for name, spec in specs.items():
                _write(folder / spec_file(name), json.dumps(spec))
                for figure, plot in spec.get("plots", {}).items():
                    _write(folder / caption_file(figure), plot["caption"])
        frozen = Path(".snakemake", "outlines", f"{digest(self.outline)}.json")
        _write(frozen, json.dumps({"outline": self.outline}))
        return frozen.resolve()

    def _claim(self, folder: Path) -> None:
        """Lock a folder until this process ends, however it ends."""
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / OWNER_FILE).open("a", encoding="utf-8")
        self._locks.append(lock)
        with suppress(OSError):  # some cluster file systems have no locks
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ValueError(f"{folder} is locked: another run is writing to it") from None
        self._check_owner(folder)
        if lock.tell() == 0:
            lock.write(self._owner)
            lock.flush()

    def summary(self) -> str:
        """Say where the finished sweeps are, and how many of their trials failed."""
        lines = []
        for name, outline in self.outline.items():
            folder = Path(name).resolve()
            manifest = folder / "manifest.json"
            if not (manifest.exists() and (folder / outline["tables"]["stamp"]).exists()):
                continue
            counts = json.loads(manifest.read_bytes())
            line = f"  {folder}: {counts['n_rows']:,} row{'s' * (counts['n_rows'] != 1)}"
            if counts["n_failed"]:
                line += (
                    f", of which {counts['n_failed']:,} FAILED (first: {counts['first_reason']})"
                )
            figures = [path.stem for path in sorted(folder.glob("*.png"))]
            lines.append(f"{line}; figures: {', '.join(figures) or 'none yet'}")
        return "\n".join([f"Results of the study {self.study.study}:", *lines, ""]) if lines else ""


def _write(path: Path, text: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _outline(specs: Mapping[str, Spec]) -> dict[str, Any]:
    return {
        spec["rule"]: {
            "spec": spec_file(name),
            "stamp": stamp_file(spec["rule"], name),
            **{
                k: spec[k] for k in ("inputs", "outputs", "plots", "mem_mb", "runtime") if k in spec
            },
        }
        for name, spec in specs.items()
        if "blocks" not in spec
    }

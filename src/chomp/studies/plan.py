"""A run's frozen plan, which is all that the Snakefile and its jobs know of the study.

The plan is made once, by the process that the user started. A cluster job reads the Snakefile
again, and finds the same plan through the environment, however the study file has been edited.
"""

import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

VARIABLE = "CHOMP_PLAN"
# With these, Snakemake runs no job.
_ONLY_LOOKS = re.compile(
    r"-[pqkfF]*n[pqkfF]*|--(dry-?run|dag|d3dag|rulegraph|filegraph|lint|(detailed-)?summary"
    r"|list.*|report|containerize|print-compilation)(=.*)?|-[lSD]"
)
_inclusions = itertools.count()  # a user's Snakefile may use the workflow for several studies


def only_looks(arguments: Iterable[str]) -> bool:
    """Say whether Snakemake's command line asks for a dry run, a graph or a listing."""
    return any(map(_ONLY_LOOKS.fullmatch, arguments))


class Plan:
    """The jobs of a study, as `chomp.studies.run.freeze` wrote them to ``path``.

    Attributes
    ----------
    results : str
        The study's folder.
    sweeps : dict
        By name: its ``jobs`` by ``batch/name``, its ``scenes``, ``methods`` and ``metrics``, and
        the files of its ``tables``, ``figures`` and ``exports``.
    """

    def __init__(self, path: Path, variable: str = VARIABLE) -> None:
        self.variable = variable
        os.environ[variable] = str(path)
        frozen = json.loads(path.read_bytes())
        self.results: str = frozen["results"]
        self.memory_mb: int = frozen["memory_mb"]
        self.report: dict[str, Any] = frozen["report"]
        self.sweeps: dict[str, Any] = frozen["sweeps"]

    @classmethod
    def for_snakefile(
        cls, config: Mapping[str, Any], configfiles: Sequence[Any], default: Path
    ) -> "Plan":
        """Return the plan that this run already has, or else plan the study in ``config``."""
        variable = VARIABLE + (f"_{n}" if (n := next(_inclusions)) else "")
        if variable in os.environ:
            return cls(Path(os.environ[variable]), variable)
        from chomp.studies.run import freeze, study_file_among  # which no cluster job should load

        try:
            file = study_file_among(configfiles, config) or default
            return cls(freeze(file, config, claim=not only_looks(sys.argv[1:])), variable)
        except (ValueError, OSError) as error:
            sys.exit(f"error: {error}")

    def job(self, wildcards: Any) -> dict[str, Any]:
        """Return the job that a rule's wildcards stand for."""
        sweep = self.sweeps[wildcards.sweep]
        if path := wildcards.get("recording"):
            return sweep["exports"][path]
        return sweep["jobs"][f"{wildcards.batch}/{wildcards.get('job', wildcards.batch)}"]

    def wildcards(self, rule: str, among: Any = None) -> list[dict[str, str]]:
        """Return the wildcards of each job of a rule, or of those that the job ``among`` needs."""
        if among is None:
            keys = [(name, key) for name, sweep in self.sweeps.items() for key in sweep["jobs"]]
        else:
            keys = [(among.sweep, key) for key in self.job(among)["needs"]]
        return [
            dict(zip(("sweep", "batch", "job"), (sweep, *key.split("/")), strict=True))
            for sweep, key in keys
            if self.sweeps[sweep]["jobs"][key]["rule"] == rule
        ]

    def settings(self, wildcards: Any) -> dict[str, Any]:
        """Return a job with all that it needs to know: see `chomp.studies.trials.Batch`."""
        sweep, job = self.sweeps[wildcards.sweep], self.job(wildcards)
        keys = {key for scene, methods, _, _ in job["work"] for key in (scene, *methods)}
        keys.update(job.get("watches", ()))
        parts = {
            kind: {key: sweep[kind][key] for key in keys if key in sweep[kind]}
            for kind in ("scenes", "methods")
        }
        return job | parts | sweep["shared"]

    def jobs(self) -> list[dict[str, Any]]:
        """Return the jobs of every sweep, each with the ``path`` of its output."""
        return [
            job | {"path": Path(self.results, name, "work", job["file"]).absolute()}
            for name, sweep in self.sweeps.items()
            for job in sweep["jobs"].values()
        ]

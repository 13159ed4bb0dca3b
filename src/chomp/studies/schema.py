"""The keys of a study file, and reading one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from chomp.io.yaml_file import load_yaml, located
from chomp.studies.design import Ranges
from chomp.studies.figures.declarations import Declaration, Style
from chomp.studies.settings import InputPath, Settings, unknown
from chomp.studies.task import TASKS

_NUMBER_AS_TEXT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


def folder_name(name: str) -> str:
    """Return ``name`` if it is safe as the name of one folder under ``results/``."""
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ValueError(
            f"{name!r} cannot name a folder under results/: use up to 100 letters, digits, "
            "'_', '-', '+' and '.', starting with a letter or digit"
        )
    return name


def _expanded(path: Any) -> Any:
    if isinstance(path, str) and (path := os.path.expandvars(path)).startswith("$"):
        raise ValueError(f"{path} is not set: set it, or give --config data=FOLDER")
    return path


class MethodEntry(Settings):
    """The keys that any method can have besides its settings."""

    name: str = Field(description="One of the task's, or yours as `module:function`.")
    label: str | None = Field(None, min_length=1, description="Its name in tables and figures.")
    n_trials: int | None = Field(None, ge=1, le=10**9, description="Empty: the sweep's.")
    seconds_per_trial: float | None = Field(
        None, gt=0, description="Roughly how long it takes, which decides the trials in a job."
    )


class SceneEntry(Settings):
    """The keys that any scene can have besides its settings."""

    name: str | None = Field(
        None, description="One of the task's, or yours as `module:function`. Empty: the first."
    )
    seconds_per_trial: float | None = Field(None, gt=0, description="Roughly how long it takes.")
    store: bool = Field(
        False, description="Keep each trial's data on disk, so that a slow scene runs only once."
    )


class Sweep(Settings):
    """Trials of one task, under each combination of its axes."""

    task: str = Field("localise", description="The kind of trial; see the tasks below.")
    n_trials: int | None = Field(
        None, ge=1, le=10**9, description="Trials per condition. Empty: 1, or all that a file has."
    )
    n_timed_trials: int = Field(
        3, ge=0, description="How many of them to time as well, if the task has timings."
    )
    scene: dict[str, Any] = Field({}, description="The scene's settings that do not vary.")
    axes: dict[str, Any] = Field(
        {}, description="`scene.<key>` or `method.<key>`, each with a list or a range of values."
    )
    paired: list[list[str]] = Field(
        [], description="Groups of axes that advance together, where others form a product."
    )
    methods: list[dict[str, Any]] = Field(
        [], description="Each has a `name` and its settings. Empty: the task's first method."
    )
    metrics: list[dict[str, Any]] = Field(
        [], description="Your own, as `module:function`, besides those of the task."
    )
    hit_radius: float | None = Field(
        None,
        ge=0,
        description="How near to a source a pick must be, in pixels. Empty: on its pixel, or "
        "within 5 for `recording`.",
    )
    depends_on: list[InputPath] = Field(
        [], description="Files or folders that your own parts open by themselves."
    )
    reference: str | None = Field(
        None, description="The method that the others are compared with. Empty: the first."
    )
    ranges: Ranges = Field({}, description="`[least, greatest]` of each metric of your own.")
    figures: list[Declaration] = Field([], description="Figures to draw besides the defaults.")
    batch_size: int | None = Field(
        None, ge=1, description="Most trials in one job. Empty: follows from the problem's size."
    )

    @field_validator("task")
    @classmethod
    def _known_task(cls, name: str) -> str:
        if name not in TASKS:
            raise unknown("task", name, TASKS)
        return name

    @field_validator("scene", mode="before")
    @classmethod
    def _bare_name(cls, part: Any) -> Any:
        return {"name": part} if isinstance(part, str) else part

    @field_validator("methods", "metrics", mode="before")
    @classmethod
    def _bare_names(cls, parts: Any) -> Any:
        return list(map(cls._bare_name, parts)) if isinstance(parts, list) else parts


class Study(Settings):
    """A study file."""

    study: Annotated[str, AfterValidator(folder_name)] = Field(
        "", description="Its folder under `results/`. Empty: the file's stem."
    )
    seed: int = Field(0, ge=0, description="Every trial's seed follows from this.")
    data: Annotated[InputPath | None, BeforeValidator(_expanded)] = Field(
        None,
        description="The folder that the paths of built-in scenes are relative to, which may be "
        "a `$VARIABLE`. Empty: the study file's.",
    )
    max_memory_gb: float | None = Field(
        None, gt=0, description="Refuse a study with a larger job. Empty: the memory allowed here."
    )
    max_disk_gb: float | None = Field(
        None, gt=0, description="Refuse a run that would write more. Empty: the free space."
    )
    style: Style = Field(Style.model_validate({}), description="The look of every figure.")
    sweeps: dict[str, Sweep] = Field(min_length=1, description="Sweeps by name.")

    @field_validator("sweeps")
    @classmethod
    def _distinct_folders(cls, sweeps: dict[str, Sweep]) -> dict[str, Sweep]:
        seen: dict[str, str] = {}
        for name in map(folder_name, sweeps):
            if seen.setdefault(name.casefold(), name) != name:
                raise ValueError(f"{seen[name.casefold()]!r} and {name!r} differ only in case")
        return sweeps


def read_study(path: Path, overrides: Mapping[str, Any] | None = None) -> Study:
    """Check a study file, whose top-level keys ``overrides`` may replace.

    If ``overrides`` holds a whole study, the file need not exist.
    """
    with located(path):
        given = load_yaml(path) if path.is_file() else {}
        if not isinstance(given, dict):
            raise ValueError("a study is a mapping with the key 'sweeps'")
        # Snakemake's `config` repeats the file's keys, as a less careful reader takes them.
        repeated = yaml.safe_load(path.read_bytes()) if given and overrides else {}
        changed = {k: v for k, v in (overrides or {}).items() if repeated.get(k) != v}
        given.update(_as_we_read(changed))
        given["study"] = str(given.get("study") or re.sub(r"[^\w.+-]+", "_", path.stem))
        return Study.model_validate(given, context={"folder": path.resolve().parent})


def _as_we_read(value: Any) -> Any:
    """Mend what Snakemake has read: it takes ``1e-3`` for text, and the key 2024 for a number."""
    if isinstance(value, Mapping):
        return {str(key): _as_we_read(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_we_read, value))
    return float(value) if isinstance(value, str) and _NUMBER_AS_TEXT.fullmatch(value) else value

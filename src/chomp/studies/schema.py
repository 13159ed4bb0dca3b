"""The keys of a study file, and reading one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, Field, ValidationError, field_validator

from chomp.studies.task import Settings, unknown
from chomp.studies.tasks import TASKS

NAME_PATTERN = r"\w[\w.+-]{0,99}"


def folder_name(name: str) -> str:
    """Return ``name`` if it is safe as the name of one folder under ``results/``."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(
            f"{name!r} cannot name a folder under results/: use up to 100 letters, digits, "
            "'_', '-', '+' and '.', starting with a letter or digit"
        )
    return name


class Sweep(Settings):
    """Trials of one task, under each combination of its axes."""

    task: str = Field("localise", description="The kind of trial; see the tasks below.")
    n_trials: int = Field(1, ge=1, le=10**9, description="Trials per condition.")
    n_timed_trials: int = Field(
        3, ge=0, description="How many of them to time as well, if the task has timings."
    )
    scene: dict[str, Any] = Field({}, description="The task's scene settings that do not vary.")
    axes: dict[str, Any] = Field(
        {}, description="`scene.<key>` or `method.<key>`, each with a list or a range of values."
    )
    paired: list[list[str]] = Field(
        [], description="Groups of axes that advance together, where others form a product."
    )
    methods: list[dict[str, Any]] = Field(
        [],
        description="Each has a `name`, its settings, and optionally its own `n_trials`. "
        "Empty: the task's first method.",
    )
    figures: list[str] = Field([], description="The task's figures to draw besides the defaults.")
    batch_size: int | None = Field(
        None, ge=1, description="Most trials in one job. Empty: follows from the problem's size."
    )

    @field_validator("task")
    @classmethod
    def _known_task(cls, name: str) -> str:
        if name not in TASKS:
            raise unknown("task", name, TASKS)
        return name

    @field_validator("methods", mode="before")
    @classmethod
    def _bare_names(cls, methods: Any) -> Any:
        if not isinstance(methods, list):
            return methods
        return [{"name": method} if isinstance(method, str) else method for method in methods]


class Study(Settings):
    """A study file."""

    study: Annotated[str, AfterValidator(folder_name)] = Field(
        "", description="Its folder under `results/`. Empty: the file's stem."
    )
    seed: int = Field(0, ge=0, description="Every trial's seed follows from this.")
    max_memory_gb: float | None = Field(
        None, gt=0, description="Refuse a study with a larger job. Empty: this machine's memory."
    )
    max_disk_gb: float | None = Field(
        None, gt=0, description="Refuse a run that would write more. Empty: the free space."
    )
    sweeps: dict[str, Sweep] = Field(min_length=1, description="Sweeps by name.")

    @field_validator("sweeps")
    @classmethod
    def _distinct_folders(cls, sweeps: dict[str, Sweep]) -> dict[str, Sweep]:
        seen: dict[str, str] = {}
        for name in map(folder_name, sweeps):
            if seen.setdefault(name.casefold(), name) != name:
                raise ValueError(f"{seen[name.casefold()]!r} and {name!r} differ only in case")
        return sweeps


class _Loader(yaml.SafeLoader):
    """YAML whose keys are text and unique, and in which ``1e-3`` is a number."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f"line {line}: the key {key.value!r} is duplicated")
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return node


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


def _describe(problem: Mapping[str, Any]) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        what = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        what = "this key is required"
    else:
        what = f"{problem['msg']}, not {problem['input']!r}"
    return f"{where}: {what}" if where else what


@contextmanager
def located(where: object) -> Iterator[None]:
    """Say ``where`` in a study any error about its settings arose."""
    try:
        yield
    except ValidationError as error:
        raise ValueError(f"{where}: {'; '.join(map(_describe, error.errors()))}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{where}: {error}") from None


def read_study(path: Path, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read and check a study file, whose top-level keys ``overrides`` may replace."""
    with located(path), path.open("rb") as file:
        given = yaml.load(file, _Loader)
        if not isinstance(given, dict):
            raise ValueError("a study is a mapping with the key 'sweeps'")
        given.update(overrides or {})
        stem = re.sub(r"[^\w.+-]+", "_", path.stem)
        return Study.model_validate(given | {"study": str(given.get("study") or stem)})

"""The contract between the workflow and a kind of trial.

Functions are named by import path (``"module:function"``) rather than imported. Planning then
loads no numerics, and each step is tied to just the code that it runs.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator


def unknown(kind: str, name: object, choices: Iterable[str]) -> ValueError:
    """Return the error for a name that is not among ``choices``, suggesting the nearest."""
    choices = list(choices)
    if nearest := get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5):
        return ValueError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    return ValueError(f"unknown {kind} {name!r}; the choices are: {', '.join(choices) or 'none'}")


class Settings(BaseModel):
    """Part of a study file. Give each field a description: the reference is made from them."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for key in given:
                if key not in cls.model_fields:
                    raise unknown("key", key, cls.model_fields)
        return given


def _beside_study_file(path: Path, info: ValidationInfo) -> Path:
    path = ((info.context or {}).get("folder", Path()) / path.expanduser()).resolve()
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


# A file or folder, relative to the study file. A change in it reruns the steps that are given it.
InputPath = Annotated[Path, AfterValidator(_beside_study_file)]


@dataclass(frozen=True)
class Method:
    """A method that a sweep can name, with the model of its settings."""

    description: str
    function: str
    settings: type[Settings] = Settings


@dataclass(frozen=True)
class Variant:
    """A method with one value for each of its settings."""

    name: str
    function: str
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Cost:
    """A rough guess for one trial on one core. It sizes batches and their resources."""

    seconds: float
    memory_bytes: float = 0
    disk_bytes: float = 300


@dataclass(frozen=True)
class Step:
    """One stage of a trial. Equal steps are computed once, and are never computed again.

    Attributes
    ----------
    rule : str
        The Snakemake rule that runs it.
    run : str
        Import path of a function from a ``Trial`` to a ``Record``. An exception fails that trial.
    settings : mapping
        All that the result depends on: plain values, paths, ``Settings`` and ``Variant``. The
        function of a ``Variant`` counts as code that the step runs.
    needs : mapping of str to Step
        Steps whose records it reads.
    extent : mapping
        Further settings that decide how much is computed but change no value, so that a change
        in them reruns no later step.
    seeded : bool
        Whether it uses the trial's seed, and so depends on the whole scene.
    group : str
        Steps of one rule share a job only if their groups agree.
    joins : str, optional
        Another rule, whose jobs run this step too where both lack the same many trials. A job takes
        its steps in turn for each trial, so they can share data that is costly to make.
    threads : int
        The most that it can use.
    publish : str, optional
        Show the files in the trial's folder as ``outputs/<publish>`` in the sweep's folder.
    """

    rule: str
    run: str
    settings: Mapping[str, Any]
    cost: Cost
    needs: Mapping[str, "Step"] = field(default_factory=dict)
    extent: Mapping[str, Any] = field(default_factory=dict)
    seeded: bool = True
    group: str = ""
    joins: str | None = None
    threads: int = 1
    publish: str | None = None


@dataclass(frozen=True)
class Plot:
    """A figure that a sweep can ask for under ``figures``.

    ``draw`` is the import path of a function from ``Results`` to a matplotlib figure. ``tables``
    names further CSV files that it reads, each made by a function from ``Results`` to a data frame.
    """

    draw: str
    caption: str
    tables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """A kind of trial.

    Attributes
    ----------
    scene : type
        The model of a sweep's ``scene``.
    methods : mapping of str to Method
        A sweep that lists no methods runs the first.
    metrics : sequence of str
        The columns of ``trials.csv`` that the ``"trials"`` step fills.
    steps : callable
        Given a scene, a variant and all the variants that it is compared with, returns steps by
        name. ``"trials"`` is required. ``"timing"`` fills ``timing.csv`` from ``Trial.measure``.
        Any other is run for every trial, for figures to read or to be published.
    figures : mapping of str to Plot
        Besides the default plots of the metrics and timings against the axes.
    method_columns : sequence of str
        Method settings that get a column even where they do not vary.
    own_method : type, optional
        If users may name a function of their own, the model of its settings.
    """

    description: str
    scene: type[Settings]
    methods: Mapping[str, Method]
    metrics: Sequence[str]
    steps: Callable[[Any, Variant, Sequence[Variant]], Mapping[str, Step]]
    figures: Mapping[str, Plot] = field(default_factory=dict)
    method_columns: Sequence[str] = ()
    own_method: type[Settings] | None = None

"""What planning knows of a task: its scenes and methods, their settings and their costs.

`chomp.studies.contract` has the other half, which jobs use. Functions are named by import path
(``"module:function"``), so that each job loads, and depends on, only the code that it runs.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, NamedTuple

from pydantic import BaseModel

from chomp.studies.settings import Settings

TASKS = ("localise", "deconvolve", "compressed", "chain", "recording")

Values = Mapping[str, Any]


class Cost(NamedTuple):
    """A rough guess for one trial on one core. It sizes jobs and their resources."""

    seconds: float
    memory_bytes: float = 0
    disk_bytes: float = 300


@dataclass(frozen=True)
class Part:
    """A scene, method or metric that a sweep can name.

    Attributes
    ----------
    settings : type
        The model of the keys beside its name.
    cost : callable, optional
        From the size of the scene and its own settings, to its `Cost`.
    options : collection of str
        Settings for the task to act on, such as ``given_count``. The function gets the others.
    fixed : mapping
        Options that a study cannot change.
    size : callable, optional
        Of a scene: from its settings, to whatever the task's costs depend on.
    count : callable, optional
        Of a scene that reads stored data: from its settings, to the number of trials there are.
    rule : str
        Of a method: the Snakemake rule that runs it.
    order : callable
        Of a method: from its settings, to the order of the stored cumulants that it reads in place
        of frames, if it does. It then runs in ``rule_on_cumulants``.
    stages : callable, optional
        Of a method that is a chain of rules on files: see `chomp.studies.tasks.recording.stages`.
    """

    description: str
    function: str
    settings: type[BaseModel] = Settings
    cost: Callable[[Any, Values], Cost] | None = None
    options: Collection[str] = ()
    fixed: Values = field(default_factory=dict)
    size: Callable[[Values], Any] | None = None
    count: Callable[[Values], int] | None = None
    rule: str = "own_method"
    order: Callable[[Values], int | None] = lambda _: None
    rule_on_cumulants: str = "localise"
    stages: Callable[..., Any] | None = None
    is_own: bool = False


@dataclass(frozen=True, eq=False)
class Variant:
    """A part with one value for each of its settings.

    ``stated`` names those that the study gives. ``seconds`` is the time of a trial, if the study
    says. With ``store``, a scene's data is kept on disk instead of being made again by each rule.
    """

    name: str
    part: Part
    model: BaseModel
    settings: Values
    stated: Collection[str]
    label: str | None = None
    seconds: float | None = None
    store: bool = False


@dataclass(frozen=True)
class Task:
    """A kind of trial. A sweep that names no scene, or no method, gets the first.

    Attributes
    ----------
    contract : str
        Import path of its `Contract`.
    metric : str
        Import path of the metric that every sweep has.
    metrics : sequence of str
        Those of that metric's values which are columns of ``trials.csv``.
    own_method : type
        The model of the options that a user's method has besides its own settings.
    cumulants : Part, optional
        What the rule ``cumulants`` runs, if methods may read its results in place of frames.
    hit_radius : float, optional
        The default of the sweep's key, if locations are scored.
    method_columns : sequence of str
        Method settings that get a column even where they do not vary.
    uninformative : callable
        From all the methods' settings, to the metrics that the default figures leave out.
    """

    description: str
    contract: str
    scenes: Mapping[str, Part]
    methods: Mapping[str, Part]
    metric: str
    metrics: Sequence[str]
    own_method: type[Settings] = Settings
    cumulants: Part | None = None
    hit_radius: float | None = None
    is_timed: bool = False
    method_columns: Sequence[str] = ()
    uninformative: Callable[[Sequence[Values]], list[str]] = lambda _: []


def load_task(name: str) -> Task:
    """Return one of the `TASKS`."""
    return resolve_name(f"chomp.studies.tasks.{name}.task:TASK")

"""Turn one sweep into its jobs, and the settings of its tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from chomp.studies.axes import axis_groups
from chomp.studies.batches import JOB_SECONDS, SCORE, Block, Demand, Job, Packer, Trials
from chomp.studies.design import Design, find_method, label_methods
from chomp.studies.digests import digest, plain
from chomp.studies.provenance import Code
from chomp.studies.schema import Study
from chomp.studies.settings import Settings, keys_of
from chomp.studies.specs import Specs
from chomp.studies.sweeps import Condition, cell_value, column_names, expand, own_metrics
from chomp.studies.task import Cost, Part, Variant, load_task

# What is assumed of a user's part that states no cost. Its n trials make about √n / 12 jobs in a
# rule, so that quick parts pay for few starts and slow ones still spread.
_GUESSED_MEMORY_BYTES, _GUESSED_DISK_BYTES = 2.5e8, 5e3
_ROOT_TRIALS_PER_JOB, _LONGEST_GUESS_S = 12, 0.25
_SECONDS_ON_CUMULANTS = 1e-3
_CALLS_TO_TIME = 3


@dataclass(frozen=True)
class Series:
    """The trials of one method under one condition. ``columns`` holds its cells in the tables."""

    condition: Condition
    variant: Variant
    scene: str
    method: str
    n_trials: int
    columns: Mapping[str, Any]


class SweepPlanner:
    """One sweep of a study whose file lies in ``folder``. Making it checks the settings."""

    def __init__(self, study: Study, name: str, folder: Path, code: Code) -> None:
        self.study, self.name, self.sweep = study, name, study.sweeps[name]
        self.task = load_task(self.sweep.task)
        self.results = Path("results", study.study, name)
        self.conditions = expand(self.sweep, self.task, folder, study.data)
        self.metrics = [self._usual_metric(), *own_metrics(self.sweep, self.task, folder)]
        self.specs = Specs(study, self.sweep, self.task, folder, code)
        self._columns = column_names(self.sweep, self.task, self.conditions)
        self.is_timed = any(self._is_timed(variant) for variant, _ in self.conditions[0].methods)

    def _is_timed(self, method: Variant) -> bool:
        is_ceiling = method.part.fixed.get("given_locations")  # and so no method
        return self.task.is_timed and self.sweep.n_timed_trials > 0 and not is_ceiling

    def _usual_metric(self) -> Variant:
        radius = self.sweep.hit_radius
        if radius is not None and self.task.hit_radius is None:
            raise ValueError(f"hit_radius has no effect on the task {self.sweep.task}")
        radius = self.task.hit_radius if radius is None else radius
        settings = {} if radius is None else {"hit_radius": radius}
        return Variant(self.sweep.task, Part("", self.task.metric), Settings(), settings, ())

    @cached_property
    def design(self) -> Design:
        """What the sweep varies and measures."""
        first = [variant for variant, _ in self.conditions[0].methods]
        described = [
            (
                variant.name,
                variant.label,
                {
                    key: cell_value(value)
                    for key, value in variant.settings.items()
                    if f"method.{key}" not in self.sweep.axes
                },
                {
                    key: cell_value(variant.part.settings.model_fields[field].default)
                    for key, field in keys_of(variant.part.settings).items()
                },
            )
            for variant in first
        ]
        methods = label_methods(described, always=self.task.method_columns)
        cells = [self._cells(c, variant) for c in self.conditions for variant, _ in c.methods]
        return Design(
            settings={
                column: list(dict.fromkeys(row[column] for row in cells))
                for column in self._columns.values()
            },
            axes=[[self._columns[axis] for axis in group] for group in axis_groups(self.sweep)],
            method_axes=[self._columns[a] for a in self.sweep.axes if a.startswith("method.")],
            methods=methods,
            metrics=list(self.task.metrics),
            uninformative=self.task.uninformative([variant.settings for variant in first]),
            reference=find_method(methods, self.sweep.reference),
            ranges=self.sweep.ranges,
        )

    def _cells(self, condition: Condition, variant: Variant) -> dict[str, Any]:
        values = {f"method.{key}": value for key, value in variant.settings.items()}
        values |= condition.values
        return {column: cell_value(values.get(path)) for path, column in self._columns.items()}

    @property
    def own_functions(self) -> list[str]:
        """The import paths of the user's methods and metrics, which can add columns."""
        variants = [*(variant for variant, _ in self.conditions[0].methods), *self.metrics]
        return [variant.part.function for variant in variants if variant.part.is_own]

    @cached_property
    def series(self) -> list[Series]:
        """In the order of the tables."""
        series = []
        for index, condition in enumerate(self.conditions):
            scene, count = self.specs.add_scene(condition.scene), condition.scene.part.count
            most = count(condition.scene.settings) if count else None
            for (variant, own), named in zip(condition.methods, self.design.methods, strict=True):
                n_trials = min(own or self.sweep.n_trials or most or 1, most or 10**9)
                columns = {"condition": index, "method": variant.name}
                columns |= self._cells(condition, variant) | {"label": named.label}
                method = self.specs.add_method(variant)
                series.append(Series(condition, variant, scene, method, n_trials, columns))
        return series

    def n_timed_trials(self, series: Series) -> int:
        """Return how many trials of a series are timed."""
        return min(series.n_trials, self.sweep.n_timed_trials) * self._is_timed(series.variant)

    @property
    def n_rows(self) -> int:
        """Of ``trials.csv``."""
        return sum(series.n_trials for series in self.series)

    @cached_property
    def guessed(self) -> set[str]:
        """The keys of the scenes and methods whose cost we cannot tell."""
        scenes = {s.scene for s in self.series if s.condition.scene.part.is_own}
        return scenes | {s.method for s in self.series if s.variant.part.is_own}

    def _wanted(self) -> dict[str, Trials]:
        """Say which trials of each scene are wanted in each rule, and at what cost."""
        n_rows = Counter[str]()
        for series in self.series:
            n_rows[_rule(series.variant)] += series.n_trials
        guess = {
            rule: min(JOB_SECONDS * math.ceil(n**0.5 / _ROOT_TRIALS_PER_JOB) / n, _LONGEST_GUESS_S)
            for rule, n in n_rows.items()
        }
        wanted: dict[str, Trials] = {}
        for series in self.series:
            scene, method, rule = series.condition.scene, series.variant, _rule(series.variant)
            size = _size(scene)
            trials = wanted.setdefault(series.scene, Trials(_cost(scene, size, 0)))
            trials.n_trials = max(trials.n_trials, series.n_trials)
            trials.n_answers += 1
            if method.part.stages:
                continue
            cost = timed = _cost(method, size, guess[rule])
            if (order := method.part.order(method.settings)) and self.task.cumulants:
                of_order = self.task.cumulants.cost if size else None
                own = of_order(size, {"order": order}) if of_order else _guess(guess[rule])
                trials.cumulants = max(trials.cumulants, own)
                if not (method.part.is_own or size):
                    cost = cost._replace(seconds=_SECONDS_ON_CUMULANTS)
                timed = own._replace(seconds=own.seconds + cost.seconds)
            timed = Cost(_CALLS_TO_TIME * timed.seconds, timed.memory_bytes)
            for demand in (
                Demand(rule, series.method, series.n_trials, cost, order),
                Demand("timing", series.method, self.n_timed_trials(series), timed),
            ):
                key = demand.rule, demand.method
                trials.demands[key] = max(demand, trials.demands.get(key, demand))
        return wanted

    def jobs(self) -> list[Job]:
        """Return every job that the sweep's tables rest on, finished or not."""
        wanted, cumulants = self._wanted(), self.task.cumulants
        code = self.specs.code.digest(*[cumulants.function] if cumulants else [])
        packer = Packer(self.results / "work", wanted, self.sweep.batch_size, code[:8])
        series_of = defaultdict(list)
        for series in self.series:
            series_of[series.scene].append(series)
        jobs = {}
        for batch in packer.batches():
            for job in batch, *self._answered_and_scored(batch, packer, series_of):
                jobs[job.batch, job.name] = job
        return list(jobs.values())

    def _answered_and_scored(
        self, batch: Job, packer: Packer, series_of: Mapping[str, Sequence[Series]]
    ) -> Iterator[Job]:
        yield from (jobs := packer.jobs(batch))
        answers = [job for job in jobs if job.rule not in ("cumulants", "timing")]
        work, staged = [], {}
        for scene, _, start, stop in batch.work:
            stops: dict[str, int] = defaultdict(int)
            for series in series_of[scene]:
                stops[series.method] = max(stops[series.method], min(stop, series.n_trials))
                if not series.variant.part.stages:
                    continue
                for trial in range(start, stops[series.method]):
                    yield from (stages := self.stages(series, trial)[:-1])
                    answers.append(stages[-1])
                    staged[f"{scene}/{series.method}/{trial}"] = stages[-1].file
            ends = sorted({start, *(last for last in stops.values() if last > start)})
            for first, last in pairwise(ends):
                work.append(Block(scene, [m for m in stops if stops[m] >= last], first, last))
        needs = sorted({f"{job.batch}/{job.name}" for job in answers})
        n_rows = sum(len(block.methods) * (block.stop - block.start) for block in work)
        cost = Cost(n_rows * SCORE.seconds, batch.cost.memory_bytes, n_rows * SCORE.disk_bytes)
        name = digest([work, needs, [key for key, _ in self.described_metrics]])
        yield Job("score", batch.batch, name, work, cost, needs, {"staged": staged})

    def stages(self, series: Series, trial: int) -> list[Job]:
        """Return the jobs of a method that is a chain of rules. The last exports its answer."""
        scene, method = series.condition.scene, series.variant
        assert method.part.stages
        cost = _cost(method, _size(scene), JOB_SECONDS)
        return method.part.stages(self.specs, series, trial, cost)

    def exports(self) -> dict[str, Job]:
        """Give each movie's last stage the shortest path under ``outputs`` that is its own."""
        places: dict[str, dict[str, tuple[Series, int, Job]]] = defaultdict(dict)
        for series in self.series:
            if series.variant.part.stages and series.variant.settings["export"]:
                for trial in range(series.n_trials):
                    job = self.stages(series, trial)[-1]
                    places[str(job.details["name"])].setdefault(job.name, (series, trial, job))
        exports = {}
        for name, found in places.items():
            methods_of: dict[int, dict[str, None]] = defaultdict(dict)
            for series, _, _ in found.values():
                methods_of[series.columns["condition"]][series.method] = None
            has_trials = any(trial for _, trial, _ in found.values())
            for series, trial, job in found.values():
                methods = list(methods_of[condition := series.columns["condition"]])
                path = name + f"/condition-{condition}" * (len(methods_of) > 1)
                path += f"/method-{methods.index(series.method)}" * (len(methods) > 1)
                exports[path + f"/trial-{trial}" * has_trials] = job
        return exports

    @cached_property
    def described_metrics(self) -> list[tuple[str, dict[str, Any]]]:
        """The key and the spec of each metric, the task's own first."""
        helper = self.task.contract
        return [self.specs.describe(metric, helper, column=metric.label) for metric in self.metrics]

    def stated(self) -> dict[str, Any]:
        """Return what the study file says of the sweep, but for its figures."""
        study = {"study": self.study.study, "seed": self.study.seed, "sweep": self.name}
        return study | plain(self.sweep.model_dump(exclude={"figures"}))

    def record(self) -> dict[str, Any]:
        """Return what ``manifest.json`` says of the sweep's settings."""
        return {
            "settings": self.stated(),
            "columns": self._columns,
            "design": self.design.model_dump(mode="json"),
            "contract": self.task.contract,
            "series": [
                {"columns": s.columns, "scene": s.scene, "method": s.method, "n_trials": s.n_trials}
                | {"n_timed_trials": self.n_timed_trials(s)}
                for s in self.series
            ],
            "scenes": self.specs.scenes,
            "methods": self.specs.methods,
        }


def _rule(method: Variant) -> str:
    return method.part.rule_on_cumulants if method.part.order(method.settings) else method.part.rule


@cache
def _size(scene: Variant) -> Any:
    return scene.part.size(scene.settings) if scene.part.size else None


def _guess(seconds: float) -> Cost:
    return Cost(seconds, _GUESSED_MEMORY_BYTES, _GUESSED_DISK_BYTES)


def _cost(variant: Variant, size: Any, guessed_seconds: float) -> Cost:
    known = variant.part.cost if size else None
    cost = known(size, variant.settings) if known else _guess(guessed_seconds)
    return cost._replace(seconds=variant.seconds) if variant.seconds else cost

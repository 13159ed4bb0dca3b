"""Pack trials into batches, and each rule's share of a batch into jobs.

A batch is a list of scenes, each with a range of trials, and passes whole through ``simulate``,
``cumulants`` and ``score``. The methods' rules cut it into as many jobs as their cost calls for.
Batches and jobs are named by a digest of what is in them. Those that have finished keep their
names and places, and only what is new is packed. Which jobs then run is Snakemake's decision.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from chomp.studies.digests import digest
from chomp.studies.store import read_job
from chomp.studies.task import Cost

# A job spends about a second on starting, and each batch needs four jobs or more.
JOB_SECONDS, BATCH_SECONDS = 30, 40
LONGEST_SECONDS = 3600
JOBS_PER_RULE = 200  # beyond which jobs grow instead
BATCH_BYTES = 2e8
BATCH_TRIALS = 100_000
MOST_JOBS = 100_000
SCORE = Cost(seconds=2e-4, disk_bytes=300)  # of one answer, with its row in the tables


class Block(NamedTuple):
    """Consecutive trials of one scene, and the methods that are run on each."""

    scene: str
    methods: Sequence[str]
    start: int
    stop: int


class Demand(NamedTuple):
    """The first ``n_trials`` of a method in a rule. With an ``order``, it reads the cumulants."""

    rule: str
    method: str
    n_trials: int
    cost: Cost
    order: int | None = None


@dataclass
class Trials:
    """What a sweep wants of one scene.

    ``cost`` is that of making its data, and ``cumulants`` that of taking them from the data.
    ``n_answers`` counts the methods that are scored, including those with rules of their own.
    """

    cost: Cost
    cumulants: Cost = Cost(0, 0, 0)  # noqa: RUF009
    n_trials: int = 0
    n_answers: int = 0
    demands: dict[tuple[str, str], Demand] = field(default_factory=dict)  # by rule and method


@dataclass
class Job:
    """One run of a rule. It reads its batch, and each job ``batch/name`` in ``needs``."""

    rule: str
    batch: str
    name: str
    work: Sequence[Block]
    cost: Cost
    needs: Sequence[str] = ()
    details: dict[str, object] = field(default_factory=dict)

    @property
    def file(self) -> str:
        """Its output, within the sweep's ``work`` folder."""
        within = "" if self.name == self.batch else f"/{self.name}"
        return f"{self.batch}/{self.rule}{within}.h5"


class _Taken:
    """The trials that already have a place, for each of some keys."""

    def __init__(self) -> None:
        self._spans: dict[object, list[tuple[int, int]]] = defaultdict(list)

    def take(self, key: object, start: int, stop: int) -> list[tuple[int, int]]:
        """Return the ranges within this one that were still free, and are not any longer."""
        free = []
        for first, last in [*sorted(self._spans[key]), (stop, stop)]:
            if start < min(first, stop):
                free.append((start, min(first, stop)))
            start = max(start, last)
        self._spans[key] += free
        return free


class Packer:
    """Makes the jobs of the trials that one sweep wants, around those in its folder ``work``."""

    def __init__(
        self, work: Path, scenes: Mapping[str, Trials], batch_size: int | None, cumulants_code: str
    ) -> None:
        self._work, self._scenes, self._cumulants_code = work, scenes, cumulants_code
        self._least_load = 1 / (batch_size or BATCH_TRIALS)
        seconds: dict[str, float] = defaultdict(float)
        for trials in scenes.values():
            seconds["batch"] += trials.n_trials * self._shared_seconds(trials)
            for demand in trials.demands.values():
                seconds[demand.rule] += demand.n_trials * self._seconds(trials, [demand])
        self._longest = {
            rule: min(max(total / JOBS_PER_RULE, least), LONGEST_SECONDS)
            for rule, total in seconds.items()
            for least in [BATCH_SECONDS if rule == "batch" else JOB_SECONDS]
        }

    @staticmethod
    def _shared_seconds(trials: Trials) -> float:
        return trials.cost.seconds + trials.cumulants.seconds + trials.n_answers * SCORE.seconds

    @staticmethod
    def _seconds(trials: Trials, demands: Sequence[Demand]) -> float:
        reads_data = any(not demand.order for demand in demands)
        return reads_data * trials.cost.seconds + sum(demand.cost.seconds for demand in demands)

    def batches(self) -> Iterator[Job]:
        """Yield the job ``simulate`` of each batch."""
        taken = _Taken()
        blocks_of = {}
        for path in sorted(self._work.glob("*/simulate.h5")):
            blocks_of[path.parent.name] = [
                Block(scene, (), *span)
                for scene, _, start, stop in read_job(path)["work"]
                if scene in self._scenes
                for span in taken.take(scene, start, min(stop, self._scenes[scene].n_trials))
            ]
        new = [
            Block(scene, (), *span)
            for scene, trials in self._scenes.items()
            for span in taken.take(scene, 0, trials.n_trials)
        ]
        blocks_of |= {digest(blocks): blocks for blocks in _pack(new, self._share_of_batch)}
        for name, blocks in blocks_of.items():
            if blocks:  # the data is seldom made here, so that its time is not counted
                cost = _total(blocks, lambda b: self._scenes[b.scene].cost._replace(seconds=5e-4))
                yield Job("simulate", name, name, blocks, cost)

    def _share_of_batch(self, block: Block) -> float:
        trials = self._scenes[block.scene]
        of_time = self._shared_seconds(trials) / self._longest["batch"]
        return max(of_time, trials.cumulants.disk_bytes / BATCH_BYTES, self._least_load)

    def jobs(self, batch: Job) -> list[Job]:
        """Return the jobs that run methods on a batch, after the ``cumulants`` that they need."""
        wanted: dict[str, list[Block]] = defaultdict(list)
        for scene, _, start, stop in batch.work:
            for demand in self._scenes[scene].demands.values():
                if start < (last := min(stop, demand.n_trials)):
                    wanted[demand.rule].append(Block(scene, [demand.method], start, last))
        on_cumulants = [b for rule in wanted for b in wanted[rule] if self._order(rule, [b])]
        order = max((self._order(rule, blocks) for rule, blocks in wanted.items()), default=0)
        jobs = [job for rule in wanted for job in self._rule_jobs(batch.name, rule, wanted[rule])]
        cumulants: dict[str, Job] = {}
        work = _covering(on_cumulants)
        current = order and self._cumulants_name(batch.name, work, order)
        for job in jobs:
            if current and self._order(job.rule, job.work):
                job.needs = job.needs or [f"{batch.name}/{current}"]
                name = job.needs[0].partition("/")[2]
                cumulants[name] = cumulants.get(name) or self._cumulants(batch.name, name, work)
            else:
                job.needs = []
        return [*cumulants.values(), *jobs]

    def _demands(self, rule: str, block: Block) -> list[Demand]:
        return [self._scenes[block.scene].demands[rule, method] for method in block.methods]

    def _order(self, rule: str, blocks: Iterable[Block]) -> int:
        return max(demand.order or 0 for block in blocks for demand in self._demands(rule, block))

    def _rule_jobs(self, batch: str, rule: str, wanted: Sequence[Block]) -> Iterator[Job]:
        def cost(block: Block) -> Cost:
            trials, demands = self._scenes[block.scene], self._demands(rule, block)
            memory = trials.cost.memory_bytes + max(d.cost.memory_bytes for d in demands)
            disk = sum(demand.cost.disk_bytes for demand in demands)
            return Cost(self._seconds(trials, demands), memory, disk)

        def share(block: Block) -> float:
            return max(cost(block).seconds / self._longest[rule], self._least_load)

        taken = _Taken()
        ranges = defaultdict(list)
        for scene, (method,), start, stop in wanted:
            ranges[scene, method].append((start, stop))

        def still_free(blocks: Iterable[Block]) -> list[Block]:
            methods_of = defaultdict(list)
            for scene, methods, start, stop in blocks:
                for method in methods:
                    for first, last in ranges.get((scene, method), ()):
                        for span in taken.take((scene, method), max(start, first), min(stop, last)):
                            methods_of[scene, span].append(method)
            return [Block(scene, methods, *span) for (scene, span), methods in methods_of.items()]

        for path in sorted((self._work / batch / rule).glob("*.h5")):
            finished = read_job(path)
            if work := still_free(finished["work"]):
                yield Job(rule, batch, path.stem, work, _total(work, cost), finished["needs"])
        # Methods share a job, and so a trial's data, unless one trial of them all overfills it.
        new = [
            block._replace(methods=methods)
            for block in still_free(wanted)
            for is_heavy in [cost(block).seconds > self._longest[rule]]
            for methods in ([[method] for method in block.methods] if is_heavy else [block.methods])
        ]
        for work in _pack(new, share):
            yield Job(rule, batch, digest([rule, work]), work, _total(work, cost))

    def _cumulants_name(self, batch: str, work: Sequence[Block], order: int) -> str:
        """Name cumulants by their order and code, preferring any that are there and will do."""
        for path in sorted((self._work / batch / "cumulants").glob(f"*-{self._cumulants_code}-*")):
            finished, taken = read_job(path), _Taken()
            for scene, _, start, stop in finished["work"]:
                taken.take(scene, start, stop)
            if finished["order"] >= order and not any(taken.take(b[0], *b[2:]) for b in work):
                return path.stem
        return f"order{order}-{self._cumulants_code}-{digest(work)}"

    def _cumulants(self, batch: str, name: str, work: Sequence[Block]) -> Job:
        def cost(block: Block) -> Cost:
            data, own = self._scenes[block.scene].cost, self._scenes[block.scene].cumulants
            return Cost(data.seconds + own.seconds, data.memory_bytes + own.memory_bytes, own[2])

        order = int(name.partition("-")[0].removeprefix("order"))
        return Job("cumulants", batch, name, work, _total(work, cost), details={"order": order})


def _covering(blocks: Iterable[Block]) -> list[Block]:
    """Return the trials that any of these blocks has, given that they start alike."""
    stops: dict[tuple[str, int], int] = defaultdict(int)
    for scene, _, start, stop in blocks:
        stops[scene, start] = max(stops[scene, start], stop)
    return [Block(scene, (), start, stop) for (scene, start), stop in stops.items()]


def _total(blocks: Sequence[Block], cost_of_trial: Callable[[Block], Cost]) -> Cost:
    costs = [(cost_of_trial(block), block.stop - block.start) for block in blocks]
    return Cost(
        sum(n * cost.seconds for cost, n in costs),
        max(cost.memory_bytes for cost, _ in costs),
        sum(n * cost.disk_bytes for cost, n in costs),
    )


def _pack(blocks: Sequence[Block], share: Callable[[Block], float]) -> Iterator[list[Block]]:
    """Cut blocks into the fewest jobs of equal load, where one trial is this ``share`` of a job."""
    loads = [min(1, share(block)) for block in blocks]
    total = sum(
        load * (block.stop - block.start) for block, load in zip(blocks, loads, strict=True)
    )
    if total > MOST_JOBS:
        raise ValueError(f"one rule would need {total:,.0f} jobs; the limit is {MOST_JOBS:,}")
    room = capacity = total / max(1, math.ceil(total - 1e-9))
    job = []
    for (scene, methods, start, stop), load in zip(blocks, loads, strict=True):
        while start < stop:
            count = min(stop - start, max(1, math.ceil(room / load - 1e-6)))
            job.append(Block(scene, methods, start, start + count))
            start += count
            room -= count * load
            if room < 1e-9:
                yield job
                job, room = [], capacity
    if job:
        yield job

"""Find the trials that no finished batch holds, and pack them into a few large jobs.

A step is known by a digest of its settings, input files, code and upstream steps, and a batch by a
digest of the trials in it. So a result is never overwritten with another, and is reused for as
long as some study asks for it.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from chomp.studies.budget import Budget, resources
from chomp.studies.digests import Sources, digest, plain
from chomp.studies.task import Step, Variant

BATCH_SECONDS = 20  # a job spends about a second on starting
LONGEST_BATCH_SECONDS = 3600
JOBS_PER_RULE = 200  # beyond which batches grow instead
BATCH_BYTES = 2e8
BATCH_TRIALS = 100_000
MOST_JOBS = 100_000

Span = tuple[int, int]
Bundle = tuple[list[str], int, int]  # the keys of steps that run together, and their trials
Piece = tuple[str, int, int, int]  # see store.read_records
Spec = dict[str, Any]  # all that a job needs to know, as JSON


def spec_file(name: str) -> str:
    """Return where a job's spec lies within its sweep's folder."""
    return f"work/specs/{name}.json"


@dataclass
class _Node:
    step: Step
    seed: str | None
    needs: dict[str, str]
    code: Mapping[str, str]
    files: dict[str, str]
    wanted: list[Span] = field(default_factory=list)


class Batcher:
    """The steps that one sweep asks for, set against the batches in its folder."""

    def __init__(self, folder: Path, sources: Sources, batch_size: int | None) -> None:
        self.sources = sources
        self.batch_size = batch_size
        self.specs: dict[str, Spec] = {}  # of the batches still to run, by name
        self._nodes: dict[str, _Node] = {}  # each after those it needs
        self._numpy = version("numpy")  # its random streams may change between releases
        self._blocks: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        for batch in sorted(folder.glob("work/*/*.zip")):
            if (path := folder / spec_file(batch.stem)).exists():
                self._index(json.loads(path.read_bytes()), batch.stem)

    def _index(self, spec: Spec, name: str) -> None:
        for block in spec["blocks"]:
            file = f"work/{spec['rule']}/{name}.zip"
            self._blocks[block["key"]].append((block["start"], block["stop"], file))

    def request(self, step: Step, seed: str, n_trials: int) -> str:
        """Ask for the first trials of a step, and return its key."""
        key, _ = self._add(step, seed)
        self._nodes[key].wanted.append((0, n_trials))
        return key

    def _add(self, step: Step, seed: str) -> tuple[str, str]:
        """Return a step's key, and the digest that later steps inherit from it."""
        files: dict[str, str] = {}
        settings = plain(step.settings, lambda p: files.setdefault(str(p), self.sources.file(p)))
        methods = [value.function for value in step.settings.values() if isinstance(value, Variant)]
        code = self.sources.code(step.run, *methods)
        needs = {name: self._add(need, seed) for name, need in step.needs.items()}
        inherited = {name: values for name, (_, values) in needs.items()}
        own_seed = seed if step.seeded else None
        values = digest([step.run, settings, dict(code), self._numpy, own_seed, inherited])
        key = digest([values, plain(step.extent)]) if step.extent else values
        if key not in self._nodes:
            keys = {name: need_key for name, (need_key, _) in needs.items()}
            self._nodes[key] = _Node(step, own_seed, keys, code, files)
        return key, values

    def code(self) -> dict[str, str]:
        """Return the digest of each module behind the steps."""
        return {name: value for node in self._nodes.values() for name, value in node.code.items()}

    def pieces(self, key: str, start: int, stop: int) -> list[Piece]:
        """Say which batches hold these trials of a step, leaving out any that none holds."""
        found = []
        for block_start, block_stop, file in sorted(self._blocks[key]):
            first, last = max(start, block_start), min(stop, block_stop)
            if first < last:
                found.append((file, block_start, first, last))
                start = last
        return found

    def _missing(self, key: str) -> Iterator[Span]:
        reached = 0
        for start, stop in sorted(self._nodes[key].wanted):
            start = max(start, reached)
            for _, _, first, last in [*self.pieces(key, start, stop), ("", 0, stop, stop)]:
                if start < first:
                    yield start, first
                start = last
            reached = max(reached, stop)

    def pack(self, budget: Budget) -> None:
        """Fill ``specs`` with batches for all that was requested and is missing, if it fits."""
        missing: dict[str, list[Span]] = {}
        for key, node in reversed(self._nodes.items()):
            missing[key] = _joined(self._missing(key))
            for need in node.needs.values():
                self._nodes[need].wanted += missing[key]
        spans = [(self._nodes[key].step.cost, span) for key in missing for span in missing[key]]
        budget.spend(
            memory_bytes=max((cost.memory_bytes for cost, _ in spans), default=0),
            disk_bytes=sum(cost.disk_bytes * (stop - start) for cost, (start, stop) in spans),
        )
        for (_, rule, _), bundles in sorted(self._bundles(missing).items()):
            for batch in self._split(bundles):
                spec = self._spec(rule, batch)
                name = digest(
                    [[b["key"], b["start"], b["stop"], b["needs"]] for b in spec["blocks"]]
                )
                self.specs[name] = spec
                self._index(spec, name)

    def _bundles(
        self, missing: Mapping[str, list[Span]]
    ) -> dict[tuple[int, str, str], list[Bundle]]:
        """Gather the steps that lack the same trials, by depth, rule and group."""
        depth: dict[str, int] = {}
        for key, node in self._nodes.items():
            depth[key] = 1 + max((depth[need] for need in node.needs.values()), default=0)
        guest_seconds = sum(
            node.step.cost.seconds * (stop - start)
            for key, node in self._nodes.items()
            for start, stop in (missing[key] if node.step.joins else ())
        )
        is_worth_joining = guest_seconds > BATCH_SECONDS  # else a job beside it ends sooner
        keys_of: dict[tuple[Any, ...], list[str]] = defaultdict(list)
        for key, node in sorted(self._nodes.items(), key=lambda item: bool(item[1].step.joins)):
            for span in missing[key]:
                host = (depth[key], node.step.joins, ""), node.seed, span
                own = (depth[key], node.step.rule, node.step.group), node.seed, span
                keys_of[host if is_worth_joining and host in keys_of else own].append(key)
        bundles = defaultdict(list)
        for (group, _, (start, stop)), keys in keys_of.items():
            bundles[group].append((keys, start, stop))
        return bundles

    def _split(self, bundles: Sequence[Bundle]) -> Iterator[list[Bundle]]:
        """Cut bundles into the fewest batches of equal load that keep within the limits."""
        costs = {key: self._nodes[key].step.cost for keys, _, _ in bundles for key in keys}
        seconds = sum(costs[key].seconds * (b - a) for keys, a, b in bundles for key in keys)
        longest = min(max(BATCH_SECONDS, seconds / JOBS_PER_RULE), LONGEST_BATCH_SECONDS)
        least_load = 1 / (self.batch_size or BATCH_TRIALS)
        loads = {
            key: min(1, max(cost.seconds / longest, cost.disk_bytes / BATCH_BYTES, least_load))
            for key, cost in costs.items()
        }
        total = sum(loads[key] * (b - a) for keys, a, b in bundles for key in keys)
        if total > MOST_JOBS:
            raise ValueError(f"one rule would need {total:,.0f} jobs; the limit is {MOST_JOBS:,}")
        room = capacity = total / math.ceil(total - 1e-9)
        batch = []
        for keys, start, stop in _within_one_batch(bundles, loads):
            load = sum(loads[key] for key in keys)
            while start < stop:
                count = min(stop - start, max(1, math.ceil(room / load - 1e-6)))
                batch.append((keys, start, start + count))
                start += count
                room -= count * load
                if room < 1e-9:
                    yield batch
                    batch, room = [], capacity
        if batch:
            yield batch

    def _spec(self, rule: str, bundles: Sequence[Bundle]) -> Spec:
        batch = [(key, start, stop) for keys, start, stop in bundles for key in keys]
        nodes = [self._nodes[key] for key, _, _ in batch]
        blocks: list[dict[str, Any]] = [
            {
                "key": key,
                "start": start,
                "stop": stop,
                "run": node.step.run,
                "settings": plain({**node.step.settings, **node.step.extent}),
                "seed": node.seed,
                "needs": {
                    name: [need, self.pieces(need, start, stop)]
                    for name, need in node.needs.items()
                },
            }
            for node, (key, start, stop) in zip(nodes, batch, strict=True)
        ]
        costs = [
            (node.step.cost, b["stop"] - b["start"]) for node, b in zip(nodes, blocks, strict=True)
        ]
        needs = [need for block in blocks for need in block["needs"].values()]
        return {
            "rule": rule,
            "blocks": blocks,
            "inputs": sorted({piece[0] for _, pieces in needs for piece in pieces}),
            "study_folder": str(self.sources.folder),
            "code": {module: value for node in nodes for module, value in node.code.items()},
            "files": {path: value for node in nodes for path, value in node.files.items()},
            "threads": max(node.step.threads for node in nodes),
            **resources(
                seconds=sum(cost.seconds * n for cost, n in costs),
                memory_bytes=max(cost.memory_bytes for cost, _ in costs),
            ),
        }


def _within_one_batch(bundles: Sequence[Bundle], loads: Mapping[str, float]) -> Iterator[Bundle]:
    """Break up any bundle of which a single trial would fill more than a batch."""
    for keys, start, stop in bundles:
        if sum(loads[key] for key in keys) <= 1:
            yield keys, start, stop
        else:
            yield from (([key], start, stop) for key in keys)


def _joined(spans: Iterator[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, stop in spans:
        if joined and joined[-1][1] == start:
            start = joined.pop()[0]
        joined.append((start, stop))
    return joined

"""Get a finished trial back: from the sweep's folder ``work``, or else from its seed."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from chomp.studies.contract import LazyDict
from chomp.studies.store import FAILURE, Record
from chomp.studies.trials import Batch, FailedError, attempt

_BATCHES_HELD = 8


@dataclass(frozen=True, repr=False)
class Trial:
    """One trial of a sweep.

    Attributes
    ----------
    truth : dict
        What the scene returned. Large values, such as frames, are made when they are used.
    found : dict
        By the label of each method that finished, a dict of what it returned.
    failed : dict
        By the label of each method that did not, the reason.
    """

    truth: Mapping[str, Any]
    found: Mapping[str, Mapping[str, Any]]
    failed: Mapping[str, str]

    def __repr__(self) -> str:
        lines = [f"found[{label!r}]: {', '.join(found)}" for label, found in self.found.items()]
        lines += [f"failed[{label!r}]: {reason}" for label, reason in self.failed.items()]
        return "\n  ".join(["Trial", f"truth: {', '.join(self.truth)}", *lines])


class Replay:
    """The trials of the sweep in ``folder``."""

    def __init__(self, folder: Path, manifest: Mapping[str, Any]) -> None:
        self._work = folder / "work"
        self._job = {**manifest, "results": str(folder)}
        self._scores: list[Any] = []
        with suppress(FileNotFoundError):
            self._scores = json.loads((self._work / "tables.json").read_bytes())["scores"]
        self._batch = lru_cache(_BATCHES_HELD)(self._open)

    def _open(self, index: int, with_answers: bool) -> Batch:
        score = self._scores[index]
        files = [score["file"], *score["inputs"][:1]]
        if with_answers:
            files = [file for file in score["inputs"] if file not in score["staged"].values()]
        return Batch(self._job | score, [self._work / file for file in files])

    def _places(self, series: Mapping[str, Any]) -> Iterator[tuple[int, range]]:
        """Yield each job of ``score`` that had some of a series' trials, in their order."""
        places = [
            (index, range(start, min(stop, series["n_trials"])))
            for index, score in enumerate(self._scores)
            for scene, methods, start, stop in score["work"]
            if scene == series["scene"] and series["method"] in methods
        ]
        yield from sorted(places, key=lambda place: place[1].start)

    def trial(self, of: Sequence[Mapping[str, Any]], trial: int) -> Trial:
        """Return one trial of these series, which share their scene."""
        scene, batch = of[0]["scene"], None
        with suppress(StopIteration, FileNotFoundError):
            index = next(index for index, trials in self._places(of[0]) if trial in trials)
            batch = self._batch(index, True)
        is_stored, batch = batch is not None, batch or Batch(self._job)
        truth = attempt(batch.truth, scene, trial)
        if FAILURE in truth:
            raise ValueError(f"this trial has no truth: {truth[FAILURE]}")

        def answer(key: str) -> Mapping[str, Any]:
            if is_stored:
                return batch.found(scene, key, trial)
            if batch.job["methods"][key]["is_staged"]:
                raise FailedError("its answer was in the folder work, which has been deleted")
            with batch.beside_study():
                return LazyDict(batch.contract.solve(batch.method(scene, key, trial, truth), None))

        answers = {each["columns"]["label"]: attempt(answer, each["method"]) for each in of}
        found = {label: each for label, each in answers.items() if FAILURE not in each}
        return Trial(
            truth, found, {k: each[FAILURE] for k, each in answers.items() if k not in found}
        )

    def scored(self, series: Mapping[str, Any]) -> Iterator[tuple[int, LazyDict, Record]]:
        """Yield the number, the truth and the scores of each trial that succeeded."""
        if not self._scores:
            raise ValueError(f"{self._work} has been deleted: run the study again")
        for index, trials in self._places(series):
            batch = self._batch(index, False)
            for trial in trials:
                scores = batch.records.get(series["scene"], series["method"], trial)
                if scores is not None and FAILURE not in scores:
                    yield trial, batch.truth(series["scene"], trial), scores

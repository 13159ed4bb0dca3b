"""The trials of one job: their truth, their stored answers and their failures.

A job comes as plain data from `chomp.studies.plan.Plan.settings`. Its ``work`` lists blocks of
``[scene, methods, first trial, stop]``, by their keys in its ``scenes`` and ``methods``.
"""

import errno
import json
import logging
import sys
import time
import traceback
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, chdir, contextmanager
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from chomp.studies.contract import (
    BrokenContractError,
    Contract,
    Later,
    LazyDict,
    Method,
    Spec,
    make_truth,
)
from chomp.studies.digests import trial_seed
from chomp.studies.store import FAILURE, Record, Records, Writer, is_storable, writing

SEED, TRUTH, CUMULANTS = "seed", "truth", "cumulants"  # the parts of a file that are no methods
EXTRA = "+"  # starts the name of a score that is not the task's own

_LARGEST_TRUTH_BYTES = 100_000  # a larger array is made again where it is needed
_LONGEST_REASON = 500
_PATIENCE_S, _SLOW_JOB_S = 5, 60
# These say nothing about the trial, so they fail the job, which can be retried.
_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EIO, errno.ESTALE}
_print_once = cache(print)


class FailedError(Exception):
    """Carries the reason why an earlier rule failed on this trial."""


def attempt(step: Callable[..., Mapping[str, Any]], *arguments: Any) -> Mapping[str, Any]:
    """Return a step's record, or one that says why it failed."""
    try:
        return step(*arguments)
    except (FailedError, BrokenContractError) as error:
        reason = str(error)
    except (Exception, SystemExit) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", 0) in _MACHINE_FAULTS:
            raise
        _print_once(traceback.format_exc())
        reason = ": ".join([*getattr(error, "__notes__", ()), type(error).__name__, str(error)])
    return {FAILURE: " ".join(reason.split())[:_LONGEST_REASON]}


def succeeded(record: Any) -> Any:
    """Return a record, or pass its failure on."""
    if FAILURE in record:
        raise FailedError(record[FAILURE])
    return record


class Batch:
    """The trials of a job, and what the rules before it have stored of them."""

    def __init__(self, job: Spec, inputs: Iterable[str | Path] = ()) -> None:
        self.job = job
        self.contract: Contract = resolve_name(job["contract"])
        self.records = Records(inputs)

    def beside_study(self) -> AbstractContextManager[None]:
        """Let users' parts import modules, and open files, that lie beside the study file."""
        if (folder := self.job["folder"]) not in sys.path:
            sys.path.append(folder)
        return chdir(folder if Path(folder).is_dir() else ".")

    @contextmanager
    def writing(self, output: str) -> Iterator[Writer]:
        """Write the job's file, which also tells later runs what is in it."""
        asked = {key: self.job[key] for key in ("work", "needs", "order") if key in self.job}
        with writing(Path(output).resolve(), asked) as writer, self.beside_study():
            yield writer

    def trials(self) -> Iterator[tuple[str, list[str], int]]:
        """Yield each trial's scene, methods and number, and speak up if they are slow to finish."""
        work = self.job["work"]
        trials = [(scene, methods, t) for scene, methods, a, b in work for t in range(a, b)]
        limit = max(_SLOW_JOB_S, 2 * self.job["seconds"]) if self.job["is_guessed"] else np.inf
        began = 0.0
        for done, trial in enumerate(trials):
            if done == 1:  # the first may have had to compile
                began = time.perf_counter()
            elif done and (elapsed := time.perf_counter() - began) > _PATIENCE_S:
                each = elapsed / (done - 1)
                if each * len(trials) > limit:
                    limit = np.inf
                    names = {self.job["methods"][key]["name"] for key in trial[1]}
                    logging.getLogger("chomp").warning(
                        f"a job of {', '.join(sorted(names)) or 'the scene'} is slow: its "
                        f"{len(trials)} trials will take {each * len(trials) / 60:.1f} minutes. To "
                        f"spread them, set batch_size, or seconds_per_trial: {each:.2g}"
                    )
            yield trial

    def simulate(self, scene: str, trial: int) -> LazyDict:
        """Run the scene."""
        try:
            with self.beside_study():
                return make_truth(self.contract, self.job["scenes"][scene], trial)
        except Exception as error:
            error.add_note(f"the scene {self.job['scenes'][scene]['name']}")
            raise

    def truth_record(self, scene: str, truth: Mapping[str, Any]) -> Record:
        """Return what is small enough to keep of a truth, with the names of the rest."""
        if not isinstance(truth, LazyDict):
            return dict(truth)  # a failure
        spec = self.job["scenes"][scene]
        values = dict(truth) if spec["store"] else truth.data
        kept = {
            key: value
            for key, value in values.items()
            if isinstance(key, str) and is_storable(value)
            if spec["store"] or (key != self.contract.data[0] and _is_small(value))
        }
        others = json.dumps([key for key in truth if isinstance(key, str) and key not in kept])
        return kept | {"_others": others, "_check": self._fingerprint(scene, truth)}

    def _fingerprint(self, scene: str, truth: LazyDict) -> int:
        if not self.job["scenes"][scene]["is_own"]:
            return 0
        data = truth[self.contract.data[0]]
        return zlib.crc32(np.asarray(data[0]).tobytes() + np.asarray(data[-1]).tobytes())

    def truth(self, scene: str, trial: int) -> LazyDict:
        """Return a trial's truth: what is stored, and the rest from the scene if it is used."""
        records = [succeeded(record) for record in self.records.every(scene, TRUTH, trial)]
        if not records:
            return self.simulate(scene, trial)
        checks, record = {record.pop("_check") for record in records}, records[0]

        def require_same(checks: set[int]) -> None:
            if len(checks) > 1:
                raise BrokenContractError(
                    f"the scene {self.job['scenes'][scene]['name']} gave other data for the same "
                    "trial: it has been edited, or it draws numbers that are not from its rng"
                )

        @Later
        def whole() -> LazyDict:
            truth = self.simulate(scene, trial)
            require_same({*checks, self._fingerprint(scene, truth)})
            return truth

        require_same(checks)
        others = json.loads(record.pop("_others"))
        return LazyDict(record | {key: Later(partial(_item, whole, key)) for key in others})

    def found(self, scene: str, method: str, trial: int) -> LazyDict:
        """Return a method's answer."""
        if file := self.job.get("staged", {}).get(f"{scene}/{method}/{trial}"):
            return LazyDict(
                succeeded(self.contract.read_answer(Path(self.job["results"], "work", file)))
            )
        return LazyDict(succeeded(self.records.get(scene, method, trial)))

    def method(self, scene: str, method: str, trial: int, truth: Any) -> Method:
        """Return a method, ready for one trial."""
        spec = self.job["methods"][method]
        return Method(self.contract, spec, succeeded(truth), self.seed(scene, trial))

    def seed(self, scene: str, trial: int) -> int:
        """Return a trial's seed."""
        return trial_seed(self.job["scenes"][scene]["seed"], trial)

    def run_each(self, output: str, step: Callable[..., Record], parts: Iterable[str] = ()) -> None:
        """Write ``step(scene, part, trial, truth)`` for each method, or else each of ``parts``.

        A user's scene may be slow, so ``simulate`` leaves it to the rules that need its data. Each
        of those keeps the truth beside its own results.
        """
        with self.writing(output) as writer:
            for scene, methods, trial in self.trials():
                truth = attempt(self.truth, scene, trial)
                if not self.job["scenes"][scene]["is_simulated"]:
                    stored = self.records.get(scene, TRUTH, trial)
                    writer.add(scene, TRUTH, trial, stored or self.truth_record(scene, truth))
                for part in parts or methods:
                    writer.add(scene, part, trial, attempt(step, scene, part, trial, truth))


def _is_small(value: Any) -> bool:
    arrays = value if isinstance(value, list) else [value]
    return sum(getattr(array, "nbytes", 0) for array in arrays) <= _LARGEST_TRUTH_BYTES


def _item(whole: Later, key: str) -> Any:
    return whole.value[key]

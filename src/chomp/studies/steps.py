"""What the rules do to a batch of trials: simulate them, run methods, score and time those."""

import platform
import re
import time
import tracemalloc
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from chomp.studies.contract import Spec, apply_metric, is_number
from chomp.studies.store import Record
from chomp.studies.trials import CUMULANTS, EXTRA, SEED, TRUTH, Batch, attempt, succeeded


def simulate(job: Spec, output: str) -> None:
    """Write each trial's seed, and its truth unless that is left to the rules after this."""
    batch = Batch(job)
    with batch.writing(output) as writer:
        for scene, _, trial in batch.trials():
            writer.add(scene, SEED, trial, {"seed": batch.seed(scene, trial)})
            if job["scenes"][scene]["is_simulated"]:
                truth = attempt(batch.simulate, scene, trial)
                writer.add(scene, TRUTH, trial, attempt(batch.truth_record, scene, truth))


def run_methods(job: Spec, inputs: Iterable[str], output: str) -> None:
    """Write each method's answer. The methods of one job share a trial's data, made once."""
    batch = Batch(job, inputs)

    def solve(scene: str, key: str, trial: int, truth: Any) -> Record:
        method = batch.method(scene, key, trial, truth)
        stored = (
            succeeded(batch.records.get(scene, CUMULANTS, trial)) if method.spec["order"] else None
        )
        return batch.contract.solve(method, stored)

    batch.run_each(output, solve)


def score(job: Spec, inputs: Iterable[str], output: str) -> None:
    """Write the metrics of each answer, with any numbers and warnings that came with it."""
    batch = Batch(job, inputs)

    def scores(scene: str, method: str, trial: int, truth: Any) -> Record:
        found, truth = batch.found(scene, method, trial), succeeded(truth)
        usual, *own = job["metrics"]
        record = apply_metric(usual, truth, found)
        extra = {key: value for key, value in found.data.items() if is_number(value)}
        for metric in own:
            try:
                extra |= apply_metric(metric, truth, found)
            except Exception as error:
                error.add_note(f"the metric {metric['name']}")
                raise
        if isinstance(found.get("warnings"), str):
            record["warnings"] = found["warnings"]
        return record | {EXTRA + key: _number(value) for key, value in extra.items()}

    with batch.writing(output) as writer:
        for scene, methods, trial in batch.trials():
            truth = attempt(batch.truth, scene, trial)
            for method in methods:
                writer.add(scene, method, trial, attempt(scores, scene, method, trial, truth))


def _number(value: Any) -> int | float:
    value = value.item() if hasattr(value, "item") else value
    return int(value) if isinstance(value, int) and abs(value) < 2**53 else float(value)


def time_methods(job: Spec, inputs: Iterable[str], output: str) -> None:
    """Write each method's warm time from data to answer, and the memory that it allocates."""
    batch = Batch(job, inputs)
    warm: set[tuple[str, str]] = set()

    def measure(scene: str, key: str, trial: int, truth: Any) -> Record:
        method = batch.method(scene, key, trial, truth)
        if (scene, key) not in warm:
            batch.contract.timed_call(method)()
            warm.add((scene, key))
        call = batch.contract.timed_call(method)
        start = time.perf_counter()
        call()
        seconds = time.perf_counter() - start
        call = batch.contract.timed_call(method)
        tracemalloc.start()  # tracing slows a call, so it gets one of its own
        try:
            call()
            peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        finally:
            tracemalloc.stop()
        machine = {"machine": platform.node(), "processor": processor()}
        return {"seconds": seconds, "peak_memory_mb": peak_mb, **machine}

    batch.run_each(output, measure)


@cache
def processor() -> str:
    """Return the model of this machine's processor."""
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return model[1] if model else platform.processor()

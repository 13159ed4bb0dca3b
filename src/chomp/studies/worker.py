"""Run one job from its frozen spec: ``python -m chomp.studies.worker SPEC OUTPUT``."""

import errno
import gc
import json
import os
import resource
import shutil
import sys
import time
import traceback
import zipfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from chomp.io.atomic import atomic_file
from chomp.studies.digests import file_digest, source_file, trial_seed
from chomp.studies.store import FAILURE, Block, read_records
from chomp.studies.trial import Record, Trial

# These say nothing about the trial, so they fail the job, which can be retried.
MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EIO, errno.ESTALE}

_resolve = cache(resolve_name)
_log_once = cache(print)
_cpu_seconds: dict[str, float] = defaultdict(float)  # within each step's function


def run_job(spec_path: Path, output: Path) -> None:
    """Run a batch into ``output``, or make a sweep's tables or figures and stamp ``output``."""
    spec = json.loads(spec_path.read_bytes())
    folder = spec_path.parents[2]
    if "blocks" not in spec:
        for stamp in output.parent.glob("*.done"):
            stamp.unlink()
        resolve_name(spec["run"])(folder, spec)
        output.parent.mkdir(exist_ok=True)
        output.touch()
        return
    sys.path.append(spec["study_folder"])
    _check_unchanged(spec)
    (folder / "work/files").mkdir(exist_ok=True)
    with atomic_file(output) as scratch, zipfile.ZipFile(scratch, "w") as batch:
        for _, bundle in groupby(spec["blocks"], itemgetter("seed", "start", "stop")):
            for block in _run_bundle(folder, list(bundle)):
                block.write(batch)


def _check_unchanged(spec: Mapping[str, Any]) -> None:
    """Refuse to file the result of new code or data under the name of the old."""
    study_folder = Path(spec["study_folder"])
    planned = {source_file(module, study_folder): value for module, value in spec["code"].items()}
    planned |= {Path(path): value for path, value in spec["files"].items()}
    for path, value in planned.items():
        if path is None or file_digest(path) != value:
            sys.exit(f"{path or 'A module'} has changed since this run began: start it again.")


def _run_bundle(folder: Path, steps: Sequence[Mapping[str, Any]]) -> list[Block]:
    """Run steps that cover the same trials, taking them in turn for each trial."""
    start, stop, seed = itemgetter("start", "stop", "seed")(steps[0])
    needs = dict(need for step in steps for need in step["needs"].values())
    readers = {key: read_records(folder, key, pieces) for key, pieces in needs.items()}
    blocks = [Block(step["key"], start) for step in steps]
    files = folder / "work/files"
    scratch = files / f".partial-{steps[0]['key']}-{start}-{os.getpid()}"
    for index in range(start, stop):
        records = {key: next(reader) for key, reader in readers.items()}
        folders = {key: files / f"{key}-{index}" for key in needs}
        for step, block in zip(steps, blocks, strict=True):
            trial = Trial(
                index=index,
                seed=trial_seed(seed, index),
                settings=step["settings"],
                inputs={name: dict(records[key]) for name, (key, _) in step["needs"].items()},
                folder=scratch,
                input_folders={name: folders[key] for name, (key, _) in step["needs"].items()},
                warm=index > start,
            )
            block.append(_attempt(step["run"], trial))
            if scratch.exists():
                kept = files / f"{step['key']}-{index}"
                shutil.rmtree(kept, ignore_errors=True)
                scratch.rename(kept)
    return blocks


def _attempt(function: str, trial: Trial) -> Record:
    """Return a trial's record, or why it or a step before it failed."""
    for record in trial.inputs.values():
        if FAILURE in record:
            return record
    run, start = _resolve(function), time.process_time()
    try:
        return run(trial)
    except (Exception, SystemExit) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", 0) in MACHINE_FAULTS:
            raise
        _log_once(traceback.format_exc())
        shutil.rmtree(trial.folder, ignore_errors=True)
        return {FAILURE: " ".join(f"{type(error).__name__}: {error}".split())}
    finally:
        _cpu_seconds[function] += time.process_time() - start


def _usage() -> str:
    """Say what this process has used, as the last line of its log."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return json.dumps(
        {
            "cpu_seconds": round(time.process_time(), 2),
            "cpu_seconds_in_steps": {name: round(used, 2) for name, used in _cpu_seconds.items()},
            "peak_memory_mb": round(peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)),
        }
    )


if __name__ == "__main__":
    run_job(*map(Path, sys.argv[1:]))
    print(_usage())
    gc.freeze()  # collecting the libraries' objects at exit would take a third of a second

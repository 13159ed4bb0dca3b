"""Run one job from its frozen spec: ``python -m chomp.studies.worker SPEC OUTPUT``."""

import errno
import json
import os
import shutil
import sys
import traceback
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from chomp.io.atomic import atomic_file
from chomp.studies.digests import file_digest, source_file, trial_seed
from chomp.studies.store import FAILURE, read_records, write_block
from chomp.studies.trial import Record, Trial

# These say nothing about the trial, so they fail the job, which can be retried.
MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EIO, errno.ESTALE}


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
        for block in spec["blocks"]:
            write_block(batch, block["key"], block["start"], _run_block(folder, block))


def _check_unchanged(spec: Mapping[str, Any]) -> None:
    """Refuse to file the result of new code or data under the name of the old."""
    study_folder = Path(spec["study_folder"])
    planned = {source_file(module, study_folder): value for module, value in spec["code"].items()}
    planned |= {Path(path): value for path, value in spec["files"].items()}
    for path, value in planned.items():
        if path is None or file_digest(path) != value:
            sys.exit(f"{path or 'A module'} has changed since this run began: start it again.")


def _run_block(folder: Path, block: Mapping[str, Any]) -> Iterator[Record]:
    run = resolve_name(block["run"])
    readers = {name: read_records(folder, *need) for name, need in block["needs"].items()}
    files = folder / "work/files"
    scratch = files / f".partial-{block['key']}-{block['start']}-{os.getpid()}"
    reasons = set()
    for index in range(block["start"], block["stop"]):
        inputs = {name: next(reader) for name, reader in readers.items()}
        if failed := [record for record in inputs.values() if FAILURE in record]:
            yield failed[0]
            continue
        trial = Trial(
            index=index,
            seed=trial_seed(block["seed"], index),
            settings=block["settings"],
            inputs=inputs,
            folder=scratch,
            input_folders={name: files / f"{n[0]}-{index}" for name, n in block["needs"].items()},
            warm=index > block["start"],
        )
        try:
            record = run(trial)
        except Exception as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", 0) in MACHINE_FAULTS:
                raise
            record = {FAILURE: " ".join(f"{type(error).__name__}: {error}".split())}
            if record[FAILURE] not in reasons:
                reasons.add(record[FAILURE])
                print(
                    f"Trial {index} (seed {trial.seed}):", traceback.format_exc(), file=sys.stderr
                )
            shutil.rmtree(scratch, ignore_errors=True)
        if scratch.exists():
            kept = files / f"{block['key']}-{index}"
            shutil.rmtree(kept, ignore_errors=True)
            scratch.rename(kept)
        yield record


if __name__ == "__main__":
    run_job(*map(Path, sys.argv[1:]))

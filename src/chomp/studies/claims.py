"""Keep two studies, or two runs, out of one sweep's folder."""

import fcntl
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

OWNER_FILE = ".study"  # names the study file, and is what a run locks
_locks: list[IO[str]] = []


def _owner(folder: Path) -> Path | None:
    path = folder / OWNER_FILE
    name = path.read_text("utf-8") if path.exists() else ""
    return Path(name) if name else None


def check_owner(folder: Path, study_file: Path, settings: Mapping[str, Any]) -> None:
    """Refuse the folder of another study file, and say so if this one has only been renamed.

    A folder whose study file is gone is free for the taking.
    """
    if (owner := _owner(folder)) and owner.exists() and owner.resolve() != study_file.resolve():
        raise ValueError(
            f"{folder} belongs to the study file {owner}, not {os.path.relpath(study_file)}: "
            f"choose another 'study' name or, to take it over, delete {folder / OWNER_FILE}"
        )
    results, study = folder.parents[1], folder.parent
    for manifest in [] if study.exists() else results.glob(f"*/{folder.name}/manifest.json"):
        if (owner := _owner(manifest.parent)) and not owner.exists():
            earlier = json.loads(manifest.read_bytes())["settings"]
            if earlier | {"study": study.name} == settings:
                raise ValueError(
                    f"{study_file.name} seems to be {owner} renamed. To keep its results: "
                    f"mv {manifest.parents[1].absolute()} {study.absolute()} "
                    f"(or, to start afresh, make the folder {study})"
                )


def claim(folder: Path, study_file: Path) -> None:
    """Lock a folder until this process ends, however it ends, and clear what a kill left in it.

    Snakemake's own lock outlives a kill, and then needs ``--unlock``.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock = (folder / OWNER_FILE).open("a", encoding="utf-8")
    _locks.append(lock)
    with suppress(OSError):  # some cluster file systems have no locks
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"{folder} is locked: another run is writing to it") from None
    lock.truncate(0)
    lock.write(os.path.relpath(study_file.resolve()))
    lock.flush()
    for leftover in list(folder.glob("work/**/.partial-*")):
        shutil.rmtree(leftover, ignore_errors=True)
        leftover.unlink(missing_ok=True)

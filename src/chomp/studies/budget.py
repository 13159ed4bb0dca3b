"""What jobs ask of a scheduler, and the limits that a whole study must keep within."""

import math
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from chomp.studies.schema import Study

BASE_MEMORY_MB = 1000  # the libraries, the compiler and a block or two of records
BASE_MINUTES = 10
SLOWEST_MACHINE = 5  # how much longer than the estimate a job is given


def resources(*, seconds: float, memory_bytes: float) -> dict[str, int]:
    """Return what a job should ask for at its first attempt."""
    return {
        "mem_mb": BASE_MEMORY_MB + math.ceil(memory_bytes / 1e6),
        "runtime": BASE_MINUTES + math.ceil(SLOWEST_MACHINE * seconds / 60),
    }


def memory_limit(root: Path = Path("/")) -> int:
    """Return the bytes that this process may use: the machine's, or less if its cgroup says so."""
    limits = [psutil.virtual_memory().total]
    membership, groups = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # versions 1 and 2
        for level in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):  # absent, or "max"
                limits.append(
                    int((groups / controllers / level.relative_to("/") / name).read_text())
                )
    return min(limits)


class Budget:
    """The memory that one job may take, and the disk that is left for the results in ``folder``."""

    def __init__(self, study: Study, folder: Path) -> None:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        self.memory_mb = int(1000 * (study.max_memory_gb or memory_limit() / 1e9))
        self._disk_gb = study.max_disk_gb or shutil.disk_usage(nearest).free / 1e9
        self._spent_gb = 0.0

    def spend(self, *, memory_bytes: float, disk_bytes: float) -> None:
        """Count jobs whose largest takes this memory, and raise ``ValueError`` past a limit."""
        memory_mb = resources(seconds=0, memory_bytes=memory_bytes)["mem_mb"]
        if memory_mb > self.memory_mb:
            raise ValueError(
                f"a job needs about {memory_mb / 1000:,.1f} GB of memory, and the limit is "
                f"{self.memory_mb / 1000:,.1f} GB; shrink the scene, or set max_memory_gb if the "
                "jobs run on larger machines"
            )
        self._spent_gb += disk_bytes / 1e9
        if self._spent_gb > self._disk_gb:
            raise ValueError(
                f"up to this sweep the study needs about {self._spent_gb:,.2f} GB of disk, and the "
                f"limit is {self._disk_gb:,.2f} GB; run fewer trials, or choose a larger disk with "
                "--directory"
            )

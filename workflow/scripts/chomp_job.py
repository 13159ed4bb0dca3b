"""What every script does first. It must come before NumPy, numba and chomp are imported."""

import atexit
import gc
import json
import logging
import os
import re
import resource
import shutil
import sys
import time
from contextlib import suppress
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

_THREAD_LIMITS = "OMP", "OPENBLAS", "MKL", "NUMBA"


def start(snakemake: Any, *, threads: int | None = None) -> dict[str, Any]:
    """Limit the threads, open the log, load the chomp that planned the job, and return the job."""
    job = snakemake.params.job
    for library in _THREAD_LIMITS:
        os.environ[f"{library}_NUM_THREADS"] = str(threads or snakemake.threads)
    for name in [name for name in os.environ if name.startswith("CHOMP_PLAN")]:
        del os.environ[name]
    with suppress(ValueError, OSError):  # a job may read hundreds of files at once
        resource.setrlimit(
            resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2
        )
    _write_to(snakemake.log[0])
    _load_package(Path(job["package"]))
    _check_unchanged(job)
    return job


def settings_of(snakemake: Any) -> dict[str, Any]:
    """Read the rule's file of settings."""
    return json.loads(Path(snakemake.input.settings).read_bytes())


def record(snakemake: Any) -> None:
    """Leave a copy of the file of settings, to show what the outputs were made from."""
    shutil.copyfile(snakemake.input.settings, snakemake.output.record)


def _write_to(log: str) -> None:
    """Send all output to the log, but for chomp's warnings, which are for the user to see."""
    terminal = logging.StreamHandler(os.fdopen(os.dup(2), "w"))
    terminal.setFormatter(logging.Formatter("chomp: %(message)s"))
    with Path(log).open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    for handler in terminal, logging.StreamHandler():
        logging.getLogger("chomp").addHandler(handler)
    atexit.register(_print_usage)


def _print_usage() -> None:
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())  # in KiB
    peak_mb = int(peak[1]) * 1024 / 1e6 if peak else 0
    print(
        json.dumps({"cpu_seconds": round(time.process_time(), 2), "peak_memory_mb": round(peak_mb)})
    )
    gc.freeze()  # collecting the libraries' objects at exit would take a third of a second


def _load_package(folder: Path) -> None:
    """Import chomp from its folder, since a conda environment has only its dependencies."""
    # The scripts would otherwise hide a user's modules of the same names, such as figures.py.
    sys.path[:] = [path for path in sys.path if not Path(path, Path(__file__).name).exists()]
    spec = spec_from_file_location("chomp", folder / "__init__.py")
    assert spec and spec.loader
    sys.modules["chomp"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["chomp"])


def _check_unchanged(job: dict[str, Any]) -> None:
    """Refuse to file the result of new code or data under the name of the old."""
    from chomp.studies.inputs import file_digest

    parts = [
        *job.get("scenes", {}).values(),
        *job.get("methods", {}).values(),
        *job.get("metrics", ()),
    ]
    watched = [{"files": job.get("code", {}), "is_own": True}, *parts]
    planned = {(*file, not part["is_own"]) for part in watched for file in part["files"].items()}
    for path, digest, is_movie in planned:
        if file_digest(Path(path), is_movie) != digest:
            sys.exit(f"{path} has changed since this run began: start it again.")

"""Run Snakemake with its log in a file, and show the trials done and the time left."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from rich.console import Console

from chomp.results import counted

INTERRUPTED = 130
_START_SECONDS = 1  # of a job
_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_LINES = 0.5, 15
_LONGEST_ERROR_LINES = 40
_FOR_THE_USER = re.compile(r"^chomp: (?!sweep \S+ every trial)(.*)", re.MULTILINE)

Jobs = Sequence[dict[str, Any]]


def run_snakemake(options: list[str]) -> int:
    """Run Snakemake in this process, which holds the locks, and return its exit status."""
    from snakemake.cli import main

    interruptions = []

    def interrupt(*_: object) -> None:
        interruptions.append(True)
        raise KeyboardInterrupt

    usual = signal.signal(signal.SIGINT, interrupt)
    status: Any = 0
    try:
        main(options)
    except SystemExit as end:
        status = end.code
    except KeyboardInterrupt:
        pass
    finally:
        signal.signal(signal.SIGINT, usual)
    return INTERRUPTED if interruptions else int(bool(status))


def estimate(jobs: Jobs) -> str:
    """Say what these jobs should take."""
    seconds = sum(job["seconds"] + _START_SECONDS for job in jobs)
    gigabytes = sum(job["disk_bytes"] for job in jobs) / 1e9
    disk = f"{gigabytes:,.1f} GB" if gigabytes >= 1 else f"{1000 * gigabytes:.0f} MB"
    guessed = any(job["is_guessed"] for job in jobs)
    return (
        f"Estimate for {counted(sum(map(_n_trials, jobs)), 'trial')} of methods: "
        f"{_duration(seconds)} of CPU time and {disk} of disk."
        + " The time of your own parts is a guess, unless they state seconds_per_trial."
        * guessed
    )


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def _n_trials(job: dict[str, Any]) -> int:
    """Count the answers that a job gives: one for each method and trial."""
    if job["rule"] in ("score", "timing"):
        return 0
    n_listed = sum(len(methods) * (stop - start) for _, methods, start, stop in job["work"])
    return n_listed or job["rule"] == "deconvolve_cells"


class _Progress:
    """Follows the jobs by their outputs, which appear whole."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs, self._began = jobs, time.monotonic()
        self._waiting = [(job, _stamp(job["path"])) for job in jobs]
        self._pace = 0.0, 0.0  # when a job last ended, and the time that was left then

    def describe(self) -> str:
        n_waiting, elapsed = len(self._waiting), time.monotonic() - self._began
        self._waiting = [(j, old) for j, old in self._waiting if _stamp(j["path"]) in (old, None)]
        left = [job for job, _ in self._waiting]
        total, n_left = (sum(map(_n_trials, jobs)) for jobs in (self._jobs, left))
        text = f"{total - n_left:,} of {counted(total, 'trial')} done"
        if not left:
            return (
                f"{text}; making the tables and figures" if total else "Bringing results up to date"
            )
        whole, rest = (sum(j["seconds"] + _START_SECONDS for j in of) for of in (self._jobs, left))
        if len(left) < n_waiting:
            self._pace = elapsed, elapsed * rest / (whole - rest)
        if n_left == total:  # the first jobs say little of the pace
            return text
        return f"{text}, about {_duration(max(1, sum(self._pace) - elapsed))} left"


def _stamp(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return None


@contextmanager
def _output_in(log: Path) -> Iterator[TextIO]:
    """Send all that this process and its children print to a file. Yield the terminal."""
    log.parent.mkdir(parents=True, exist_ok=True)
    saved = {number: os.dup(number) for number in (1, 2)}
    with log.open("w") as file, os.fdopen(os.dup(2), "w") as terminal:
        for number in saved:
            os.dup2(file.fileno(), number)
        try:
            yield terminal
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            for number, original in saved.items():
                os.dup2(original, number)
                os.close(original)


def _watch(console: Console, jobs: Jobs, log: Path, has_ended: threading.Event) -> None:
    progress, last_line, printed_at = _Progress(jobs), "", -float("inf")
    said: set[str] = set()
    with console.status("") as status, log.open(encoding="utf-8", errors="replace") as file:
        while True:
            is_last = has_ended.wait(max(_SECONDS_BETWEEN_LOOKS, len(jobs) / 1000))
            for message in _FOR_THE_USER.findall(file.read()):
                if (subject := message.partition(":")[0]) not in said:
                    said.add(subject)
                    console.print(message)
            if is_last:
                return
            status.update(line := progress.describe())
            is_due = time.monotonic() > printed_at + _SECONDS_BETWEEN_LINES
            if not console.is_terminal and is_due and line != last_line:
                console.print(line)
                last_line, printed_at = line, time.monotonic()


def run_with_progress(options: list[str], jobs: Jobs, log: Path) -> int:
    """Run Snakemake, and show only the progress, the jobs' warnings and the first error."""
    has_ended = threading.Event()
    with _output_in(log) as terminal:
        console = Console(file=terminal, markup=False, highlight=False, soft_wrap=True)
        watcher = threading.Thread(target=_watch, args=(console, jobs, log, has_ended), daemon=True)
        watcher.start()
        status = run_snakemake(options)
        has_ended.set()
        watcher.join()
        sys.stderr.flush()
        text = log.read_text("utf-8", "replace")
        if status == INTERRUPTED:
            console.print("Stopped. The same command carries on from the jobs that had finished.")
        elif status:
            console.print(*_first_error(text), f"Snakemake's whole log is in {log}", sep="\n")
        elif "Nothing to be done" in text:
            console.print("Nothing to be done: the results are up to date.")
    return status


def _first_error(log: str) -> list[str]:
    """Return what the first job that failed has logged, or else Snakemake's own complaint."""
    if failed := re.search(r"^Error in rule (\S+):\n(?:.*\n)*? +log: (.*?) \(check log", log, re.M):
        rule, file = failed.groups()
        if rule == "check":  # the closing summary says it better
            return []
        lines = Path(file).read_text("utf-8", "replace").splitlines() if Path(file).exists() else []
        said = [line for line in lines if not line.startswith('{"cpu_seconds"')]
        return [f"error: a job of {rule} failed. Its log is {file}:", *said[-_LONGEST_ERROR_LINES:]]
    return log.splitlines()[-_LONGEST_ERROR_LINES:]

"""The tasks that a sweep can name."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # jobs import this package, and need no pydantic
    from chomp.studies.task import Task

TASKS = {
    "localise": "chomp.studies.tasks.localise:TASK",
    "deconvolve": "chomp.studies.tasks.deconvolve:TASK",
    "compressed": "chomp.studies.tasks.compressed:TASK",
    "chain": "chomp.studies.tasks.chain:TASK",
    "recording": "chomp.studies.tasks.recording:TASK",
}


def load_task(name: str) -> "Task":
    """Return the task of this name."""
    return resolve_name(TASKS[name])

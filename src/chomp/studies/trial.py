"""What the function behind a step is given, and what it returns."""

import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Numbers, text, None and NumPy arrays, by name. Scalars named in `Task.metrics` become columns.
Record = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """One repetition of one step.

    Attributes
    ----------
    index : int
        Counts from 0 within a condition.
    seed : int
        Follows from the study's seed, the scene and ``index``, so all methods see the same data.
    settings : mapping
        The step's settings as JSON holds them: models are dicts, tuples lists, and paths text.
    inputs : mapping of str to Record
        What each step in ``Step.needs`` returned for this trial. Its arrays are read-only.
    folder : Path
        A place for files that are too large for a record, or meant for people. It does not exist
        until the step makes it, and a later step finds it in ``input_folders``.
    input_folders : mapping of str to Path
        The ``folder`` of each step in ``Step.needs``.
    warm : bool
        Whether this process has already run a trial of this step.
    """

    index: int
    seed: int
    settings: Mapping[str, Any]
    inputs: Mapping[str, Record]
    folder: Path
    input_folders: Mapping[str, Path]
    warm: bool

    def measure(self, call: Callable[[], object]) -> Record:
        """Return a row of ``timing.csv``: the warm time of ``call`` and the memory it allocates."""
        if not self.warm:
            call()
        start = time.perf_counter()
        call()
        seconds = time.perf_counter() - start
        tracemalloc.start()  # tracing slows a call, so it gets one of its own
        try:
            call()
            peak_bytes = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        return {"seconds": seconds, "peak_memory_mb": peak_bytes / 1e6}

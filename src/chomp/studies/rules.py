"""What a Snakefile of one's own needs, to use the workflow as a module and add rules to it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
# A wheel holds workflow/ and config/ inside the package; a checkout has them at its top.
ROOT = _PACKAGE if (_PACKAGE / "workflow").is_dir() else _PACKAGE.parents[1]
SNAKEFILE = str(ROOT / "workflow" / "Snakefile")


def read_cumulants(path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    """Yield each trial's seed, as in ``trials.csv``, and its `Cumulants`, from that rule's file."""
    from chomp.studies.store import FAILURE, Records  # so that a Snakefile starts quickly
    from chomp.studies.tasks.localise.cumulants import CUMULANTS, restored

    records = Records([path])
    for scene, part, trial in records:
        record = records.get(scene, part, trial)
        if part == CUMULANTS and record and FAILURE not in record:
            yield record["seed"], restored(record, record["order"])

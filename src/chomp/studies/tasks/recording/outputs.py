"""A sweep's folder ``outputs``, where people curate the results. No rule may clear it."""

import logging
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path

from chomp.io.atomic import RECORD, output_folder

OUTPUTS = "outputs"


def delivering(folder: Path) -> AbstractContextManager[Path]:
    """Yield a scratch folder whose files take the place of the earlier, unchanged, results."""
    tell = logging.getLogger("chomp").warning
    return output_folder(
        folder, writer="study", overwrite=True, optional=["cells.nwb"], report=tell
    )


def withdraw_others(outputs: Path, wanted: Collection[str]) -> None:
    """Withdraw the results of each recording that the sweep no longer has."""
    for record in sorted(outputs.rglob(RECORD), reverse=True):
        if record.parent.relative_to(outputs).as_posix() not in wanted:
            with delivering(record.parent):
                pass

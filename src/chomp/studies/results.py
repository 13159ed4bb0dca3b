"""A finished sweep, as tables and figures read it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chomp.studies.digests import trial_seed
from chomp.studies.store import FAILURE, read_records
from chomp.studies.trial import Record

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Cell:
    """The trials of one method under one condition.

    ``columns`` holds their ``condition``, ``method`` and axes as in ``trials.csv``; ``scene`` and
    ``method`` hold all their settings.
    """

    columns: Mapping[str, Any]
    scene: Mapping[str, Any]
    method: Mapping[str, Any]
    seed: str
    steps: Mapping[str, Mapping[str, Any]]

    def trial_seed(self, trial: int) -> int:
        """Return the seed of one of the trials."""
        return trial_seed(self.seed, trial)


class Results:
    """The cells, records and tables of the sweep in ``folder``."""

    def __init__(self, folder: Path, spec: Mapping[str, Any]) -> None:
        self.folder = folder
        self.settings: Mapping[str, Any] = spec["settings"]
        self.metrics: list[str] = spec["metrics"]
        self.axis_groups: list[list[str]] = spec["axis_groups"]
        self.axes = [axis for group in self.axis_groups for axis in group]
        self.cells = [Cell(**cell) for cell in spec["cells"]]

    def rows(self, cell: Cell, step: str, *, arrays: bool = False) -> Iterator[Record]:
        """Yield the record of each trial in order, including those that failed."""
        if source := cell.steps.get(step):
            yield from read_records(self.folder, source["key"], source["pieces"], arrays=arrays)

    def records(self, cell: Cell, step: str = "trials") -> Iterator[Record]:
        """Yield the record of each trial that succeeded, in order."""
        return (record for record in self.rows(cell, step, arrays=True) if FAILURE not in record)

    def table(self, name: str) -> "pd.DataFrame":
        """Read ``<name>.csv``, in which only an empty cell is missing."""
        import pandas as pd

        path = self.folder / f"{name}.csv"
        return pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)

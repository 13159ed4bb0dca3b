"""Write tables that are safe to open in a spreadsheet."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_ONCE = 10_000


def spreadsheet_cell(value: Any) -> Any:
    """Return a CSV cell: nothing for NaN, and text that cannot run as a formula."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return None if value != value else value


def write_csv(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    """Write columns of equal length under their names."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(spreadsheet_cell, columns))
        for start in range(0, max(map(len, columns.values())), _ROWS_AT_ONCE):
            block = (_cells(values[start : start + _ROWS_AT_ONCE]) for values in columns.values())
            writer.writerows(zip(*block, strict=True))


def _cells(values: np.ndarray) -> list[Any]:
    if values.dtype.kind == "f":
        return [f"{value:.10g}" if value == value else None for value in values.tolist()]
    return list(map(spreadsheet_cell, values.tolist()))

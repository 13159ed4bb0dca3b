"""A sweep's tables, rounded and arranged for reading."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from chomp.studies.design import Design
from chomp.studies.quantities import as_text

MOST_ROWS = 3000
_MOST_REASONS = 20


@dataclass(frozen=True)
class Entry:
    """The text of one cell, with a fainter remark after it."""

    text: str
    remark: str = ""
    is_number: bool = False


@dataclass(frozen=True)
class Table:
    """The first `MOST_ROWS` rows of a table."""

    header: list[str]
    rows: list[list[Entry]]
    n_left_out: int = 0


def rounded(number: float) -> str:
    """Return a number to three significant digits, or whole if it has more."""
    if number != number:
        return ""
    text = f"{number:,.0f}" if abs(number) >= 100 or number == 0 else f"{number:#.3g}".rstrip(".")
    return text.replace("-", "−")


def plain_table(table: pd.DataFrame) -> Table:
    """Return any table with its floats rounded."""
    rows = [[_entry(value) for value in row] for row in table[:MOST_ROWS].itertuples(index=False)]
    return Table([str(column) for column in table], rows, len(table) - len(rows))


def _entry(value: Any) -> Entry:
    if isinstance(value, float) and not value.is_integer():
        return Entry(rounded(value), is_number=True)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Entry(f"{value:,.0f}", is_number=True)
    return Entry("" if pd.isna(value) else str(value))


def means_table(means: pd.DataFrame, design: Design) -> Table:
    """Turn ``summary.csv`` or ``differences.csv`` into a row for each condition and method."""
    axes = design.all_axes
    metrics = list(means.loc[means["n"] > 0, "metric"].unique())
    has_failures = bool(means["n_failed"].any())
    series = means.groupby(["condition", "label"], sort=False).ngroup()
    grouped: dict[int, list[dict[Any, Any]]] = {}
    for index, row in zip(series, means[series < MOST_ROWS].to_dict("records"), strict=False):
        grouped.setdefault(index, []).append(row)
    rows = []
    for own in grouped.values():
        first, n = own[0], max(row["n"] for row in own)
        counts = [n, first["n_failed"]] if has_failures else [n]
        rows.append(
            [
                *(Entry(as_text(first[axis], digits=6)) for axis in axes),
                Entry(str(first["label"])),
                *map(_entry, counts),
                *(_mean(row, n) for row in own if row["metric"] in metrics),
            ]
        )
    header = [*axes, "method", "n", *["failed"] * has_failures, *metrics]
    return Table(header, rows, series.nunique() - len(rows))


def _mean(row: dict[Any, Any], n_trials: int) -> Entry:
    remarks = []
    if row["n"] > 1:
        remarks.append(f"[{rounded(row['lower'])}, {rounded(row['upper'])}]")
    if 0 < row["n"] < n_trials:
        remarks.append(f"n = {row['n']:,}")
    return Entry(rounded(row["mean"]), " ".join(remarks), is_number=True)


def failures_table(trials: pd.DataFrame) -> Table:
    """List the commonest reasons for failure, each with the first trial that had it."""
    groups = trials[trials["status"] != "ok"].groupby(["label", "reason"], sort=False, dropna=False)
    table = groups.agg(
        failed=("trial", "size"), condition=("condition", "first"), trial=("trial", "first")
    )
    table = table.sort_values("failed", ascending=False, kind="stable").reset_index()
    header = ["method", "reason", "trials", "first: condition", "trial"]
    rows = plain_table(table[:_MOST_REASONS]).rows
    return Table(header, rows, len(table) - len(rows))

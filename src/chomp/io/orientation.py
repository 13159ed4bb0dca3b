"""Tables that have a row for each trace: how to notice them, and how to turn them over."""

import numpy as np
import pandas as pd

from chomp.deconvolution.checks import MIN_FRAMES, looks_transposed
from chomp.io.clocks import kind_by_name
from chomp.io.text_table import Table
from chomp.io.trace_columns import TRACE_LABEL, unused_columns

_CORNER = 500  # the rows and columns that are enough to tell which way time runs
_FEW_WHOLE = 0.02  # below this share of whole values, a whole first column labels the rows


def check_orientation(table: Table) -> None:
    """Refuse a table with no named clock that is wider than long, or whose rows act as traces."""
    # One or two clocks come first, but a transposed table may call every column a frame.
    if sum(bool(kind_by_name(name)) for name in (table.names or [])[:3]) in (1, 2):
        return
    unused = {*unused_columns(table), *table.texts}
    columns = [place for place in range(table.values.shape[1]) if place not in unused]
    n_rows, n_columns = len(table.values), len(columns)
    if n_columns >= MIN_FRAMES and (
        n_columns > n_rows or looks_transposed(table.values[:_CORNER, columns[:_CORNER]])
    ):
        raise ValueError(
            f"it looks transposed: it has {n_rows:,} rows and {n_columns:,} columns, and each row "
            "should be a frame. Pass `transpose` if each row is a trace, or `no_transpose` if it "
            "is a frame"
        )


def transposed(table: Table) -> Table:
    """Turn a text table over. Its labels become the names, and a header of numbers the clock."""
    if table.faults:
        raise ValueError(next(iter(table.faults.values())))
    heads = table.names or [""] * table.values.shape[1]
    ticks = pd.to_numeric(pd.Series(heads).str.replace(",", "."), errors="coerce").to_numpy(float)
    is_frame = ~np.isin(range(len(heads)), [*table.texts, *unused_columns(table)])
    if np.isfinite(ticks).mean() > 0.5:  # the others describe the traces
        is_frame &= np.isfinite(ticks)
    is_frame[0] &= not _starts_with_labels(table)

    names = None
    if table.texts:
        names = table.texts[min(table.texts)].fillna("").tolist()
    elif _starts_with_labels(table):
        names = [f"{label:.15g}" for label in table.values[:, 0]]
    values, ticks = table.values[:, is_frame].T, ticks[is_frame]
    if np.isfinite(ticks).all():
        names = ["", *(names or map(str, range(values.shape[1])))]
        values = np.column_stack([ticks, values])
    return Table(values, names)


def _starts_with_labels(table: Table) -> bool:
    if table.names:
        return not table.names[0] or bool(TRACE_LABEL.fullmatch(table.names[0]))
    first, is_whole = table.values[:, 0], np.modf(table.values[:, :_CORNER])[0] == 0
    is_numbering = first[0] in (0, 1) and (np.diff(first) == 1).all()
    are_ids = is_whole[:, 0].all() and is_whole.sum() - len(first) < _FEW_WHOLE * is_whole.size
    return len(set(first)) == len(first) > 1 and bool(is_numbering or are_ids)

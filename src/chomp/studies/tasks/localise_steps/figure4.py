"""The tables behind the paper's Figure 4. Axes other than ``mixture`` are pooled."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from chomp.studies.results import Cell, Results
from chomp.studies.store import FAILURE

GROUP = ["mixture", "method", "order"]
SIGNAL = ["signal_excess_kurtosis", "signal_variance", "signal_mean"]
QUANTILES = {"q02": 0.0228, "q16": 0.1587, "median": 0.5, "q84": 0.8413, "q98": 0.9772}
LOW_MEAN, HIGH_VARIANCE = 0.01, 1.0


def digitised(name: str) -> pd.DataFrame:
    """Read the values of one of the published panels, with our names for its columns."""
    table = pd.read_csv(Path(__file__).parents[2] / "digitised" / f"{name}.csv")
    if "excess_kurtosis" in table:
        return table.rename(columns={column.removeprefix("signal_"): column for column in SIGNAL})
    if "method" in table:
        table["order"] = table["method"].str.extract(r"_r(\d)")[0].astype("Int64")
        table["method"] = table["method"].where(table["order"].isna(), "published")
    return table


def _labelled(table: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    order = pd.array([cell.columns["order"]] * len(table), dtype="Int64")
    return table.assign(mixture=cell.scene["mixture"], method=cell.method["name"], order=order)


@cache
def _fields(results: Results) -> pd.DataFrame:
    """Return a row for each field and method, with ``published`` scored as the figure was."""
    tables = []
    for cell in results.cells:
        form = "published_aurc" if cell.method["name"] == "published" else "aurc"
        pairs = zip(results.rows(cell, "trials"), results.rows(cell, "truth"), strict=True)
        rows = [
            (trial, score[form], score["recall"], truth["field_mean"], truth["field_variance"])
            for trial, (score, truth) in enumerate(pairs)
            if form in score
        ]
        table = pd.DataFrame(
            rows, columns=["trial", "aurc", "recall", "mean", "variance"], dtype=float
        )
        tables.append(_labelled(table, cell).assign(condition=cell.columns["condition"]))
    fields = pd.concat(tables, ignore_index=True)
    # The authors' plotting script drops the fields that scored 0 at order 4.
    is_published = fields["method"] == "published"
    failed = is_published & fields["order"].eq(4).fillna(False) & (fields["aurc"] == 0)
    dropped = failed.groupby([fields["condition"], fields["trial"]]).transform("any")
    return fields[~(is_published & dropped)]


def recall_grid(results: Results) -> pd.DataFrame:
    """Return the fraction of sources found, by each source's own signal (panel a)."""
    tables = []
    for cell in results.cells:
        signals, found = [np.empty((0, 3))], [np.empty(0, bool)]
        scores, truths = (results.rows(cell, step, arrays=True) for step in ("trials", "truth"))
        for score, truth in zip(scores, truths, strict=True):
            if FAILURE not in score:
                signals.append(truth["signal"])
                found.append(score["is_found"])
        sources = pd.DataFrame(np.concatenate(signals), columns=SIGNAL)
        sources["found"] = np.concatenate(found)
        counts = sources.groupby(SIGNAL)["found"].agg(recall="sum", n_sources="size")
        tables.append(_labelled(counts.reset_index(), cell))
    grid = pd.concat(tables).groupby(GROUP + SIGNAL, dropna=False, sort=False).sum().reset_index()
    return grid.assign(recall=grid["recall"] / grid["n_sources"])


def aurc_quantiles(results: Results) -> pd.DataFrame:
    """Return the spread of AURC over fields (panel b)."""
    aurcs = _fields(results).groupby(GROUP, dropna=False, sort=False)["aurc"]
    columns = {name: aurcs.quantile(level) for name, level in QUANTILES.items()}
    return pd.DataFrame(columns | {"mean": aurcs.mean(), "n": aurcs.size()}).reset_index()


def aurc_gains(results: Results) -> pd.DataFrame:
    """Return the mean gain of each order over order 1, and twice its standard error (panel c)."""
    fields = _fields(results)
    same_field = ["condition", "trial", "method"]
    first = fields[fields["order"] == 1].drop_duplicates(same_field)[[*same_field, "aurc"]]
    pairs = fields[fields["order"] > 1].merge(first, on=same_field, suffixes=("", "_first"))
    pairs["gain"] = pairs["aurc"] - pairs["aurc_first"]
    has_cell = pairs["mixture"] != "uniform"
    selections = {
        "every_run": pairs,
        "high_variance": pairs[has_cell & (pairs["variance"] >= HIGH_VARIANCE - 1e-9)],
        "low_mean": pairs[has_cell & (pairs["mean"] <= LOW_MEAN + 1e-9)],
    }
    chosen = pd.concat(table.assign(selection=name) for name, table in selections.items())
    gains = chosen.groupby([*GROUP, "selection"], sort=False)["gain"]
    columns = {"gain": gains.mean(), "errorbar": 2 * gains.sem(), "n": gains.size()}
    return pd.DataFrame(columns).reset_index()


def same_fields(results: Results) -> pd.DataFrame:
    """Return mean AURC and recall on just those fields that every method was run on."""
    n_shared = min(cell.steps["trials"]["n_trials"] for cell in results.cells)
    fields = _fields(results)
    fields = fields[(fields["trial"] < n_shared) & (fields["method"] != "published")]
    groups = fields.groupby(GROUP, dropna=False, sort=False)
    return groups.agg(
        aurc=("aurc", "mean"), recall=("recall", "mean"), n=("aurc", "size")
    ).reset_index()


def comparison(results: Results) -> pd.DataFrame:
    """Set each digitised value of panels a to c beside that of the method ``published``."""
    panels: tuple[tuple[str, str, pd.DataFrame, list[str], list[str]], ...] = (
        ("a", "recall_grid", digitised("fig4a_recall").assign(mixture="none"), SIGNAL, ["recall"]),
        ("b", "aurc_quantiles", digitised("fig4b_aurc"), [], [*QUANTILES, "mean"]),
        ("c", "aurc_gains", digitised("fig4c_gain"), ["selection"], ["gain"]),
    )
    tables = []
    for panel, name, paper, own_keys, quantities in panels:
        keys = ["mixture", "order", *own_keys]
        ours = results.table(name).query("method == 'published'")
        ours, paper = (
            table.dropna(subset="order")
            .astype({"order": int, "mixture": str} | {k: float for k in SIGNAL if k in table})
            .round({"signal_variance": 4})  # the digitised grid has six digits
            .melt(keys, quantities, var_name="quantity", value_name=side)
            for side, table in (("ours", ours), ("paper", paper))
        )
        tables.append(paper.merge(ours, on=[*keys, "quantity"]).assign(panel=panel))
    table = pd.concat(tables).assign(difference=lambda both: both["ours"] - both["paper"])
    columns = ["panel", "quantity", "mixture", "order", "selection", *SIGNAL]
    return table[[*columns, "paper", "ours", "difference"]]

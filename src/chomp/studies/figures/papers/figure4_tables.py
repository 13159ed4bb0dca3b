"""The tables behind the CHOMP paper's Figure 4. Axes other than ``mixture`` are pooled."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chomp.plots.papers.figure4 import SIGNAL
from chomp.studies.figures.catalogue import DIGITISED
from chomp.studies.results import SweepResults

METHOD = ["method", "order", "label"]
GROUP = ["mixture", *METHOD]
IN_PANEL_A = ("chomp", "refit")
# The median, and one and two standard deviations either side of it if the values were Gaussian.
QUANTILES = {"q02": 0.0228, "q16": 0.1587, "median": 0.5, "q84": 0.8413, "q98": 0.9772}
_LOW_MEAN, _HIGH_VARIANCE = 0.01, 1.0


class Run(NamedTuple):
    """A sweep of the paper's protocol.

    Attributes
    ----------
    series : DataFrame
        `GROUP` for each ``condition`` and ``label``, with its ``n_failed`` and ``n_run``.
    fields : DataFrame
        A row for each field, known by its ``seed``, and each method that finished it. The method
        ``published`` is scored as the paper's figure was.
    sources : DataFrame
        ``n_sources`` and ``n_found`` for each `GROUP` and signal, apart for the fields that
        every method of panel a finished (``is_shared``).
    """

    series: pd.DataFrame
    fields: pd.DataFrame
    sources: pd.DataFrame


@lru_cache(maxsize=1)  # three figures draw on it
def read_run(results: SweepResults) -> Run:
    """Read the scores of every field and source."""
    trials = results.table("trials", ["condition", "trial", "method", "label", "status", "seed"])
    trials["is_failed"] = trials["status"] != "ok"
    keys = ["condition", "label", "method"]
    counts = trials.groupby(keys, sort=False)["is_failed"].agg(n_failed="sum", n_run="size")
    series = counts.reset_index()
    pairs = list(zip(series["condition"], series["label"], strict=True))
    series["order"] = pd.array([results.method(*pair).get("order") for pair in pairs], "Int64")
    series["mixture"] = [results.scene(condition).get("mixture") for condition, _ in pairs]
    finished = trials[~trials["is_failed"]].merge(series[[*keys, "order", "mixture"]])
    finished["is_shared"] = finished["seed"].isin(shared(finished, IN_PANEL_A)["seed"])

    scores, sources = [], []
    for index, (condition, label) in enumerate(pairs):
        rows = finished[(finished["condition"] == condition) & (finished["label"] == label)]
        form = "published_aurc" if series["method"][index] == "published" else "aurc"
        shared_trials = set(rows["trial"][rows["is_shared"]])
        own_scores, own_sources = _tabulated(results.records(condition, label), form, shared_trials)
        scores.append(rows.merge(own_scores, on="trial"))
        sources.append(series.loc[[index], GROUP].merge(own_sources, how="cross"))
    fields = pd.concat(scores, ignore_index=True).dropna(subset="aurc")
    # The authors' plotting script drops the fields that scored 0 at order 4.
    is_published = fields["method"] == "published"
    is_zero = is_published & fields["order"].eq(4).fillna(False) & (fields["aurc"] == 0)
    is_dropped = is_published & fields["seed"].isin(fields["seed"][is_zero])
    return Run(series, fields[~is_dropped], pd.concat(sources, ignore_index=True))


def _tabulated(
    records: Iterable[tuple[int, Any, Any]], form: str, shared_trials: Collection[int]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one method's scores by field, with AURC in this form, and its counts by signal."""
    fields, signals, found, is_shared = [], [np.empty((0, 3))], [np.empty(0, bool)], []
    for trial, truth, score in records:
        field = truth.get("field_mean"), truth.get("field_variance")
        fields.append((trial, score.get(form), score.get("recall"), *field))
        if "signal" in truth:  # which a user's scene does not have
            signals.append(truth["signal"])
            found.append(score["is_found"])
            is_shared += [trial in shared_trials] * len(found[-1])
    sources = pd.DataFrame(np.concatenate(signals), columns=SIGNAL)
    sources = sources.assign(found=np.concatenate(found), is_shared=np.array(is_shared, bool))
    counts = sources.groupby([*SIGNAL, "is_shared"])["found"].agg(n_found="sum", n_sources="size")
    columns = ["trial", "aurc", "recall", "field_mean", "field_variance"]
    table = pd.DataFrame(fields, columns=columns, dtype=float).astype({"trial": int})
    return table, counts.reset_index()


def shared(rows: pd.DataFrame, methods: Collection[str]) -> pd.DataFrame:
    """Keep the rows of these methods on the fields that all of them have in that mixture."""
    rows = rows[rows["method"].isin(methods)]
    variant = rows.groupby(METHOD, dropna=False).ngroup()
    n_compared = variant.groupby(rows["mixture"], dropna=False).transform("nunique")
    return rows[variant.groupby(rows["seed"]).transform("nunique") == n_compared]


def recall_grid(sources: pd.DataFrame) -> pd.DataFrame:
    """Return the fraction of sources found, by each source's own signal (panel a)."""
    groups = sources.groupby([*GROUP, *SIGNAL], dropna=False, sort=False)
    grid = groups[["n_found", "n_sources"]].sum()
    grid.insert(0, "recall", grid.pop("n_found") / grid["n_sources"])
    return grid.reset_index()


def quantiles(rows: pd.DataFrame, column: str, by: list[str]) -> pd.DataFrame:
    """Return the spread of a column (panels b and d)."""
    values = rows.groupby(by, dropna=False, sort=False)[column]
    columns = {name: values.quantile(level) for name, level in QUANTILES.items()}
    return pd.DataFrame(columns | {"mean": values.mean(), "n": values.size()}).reset_index()


def aurc_gains(fields: pd.DataFrame) -> pd.DataFrame:
    """Return the mean gain of each order over order 1, and twice its standard error (panel c)."""
    same_field, order = ["seed", "method"], fields["order"].fillna(0)
    first = fields[order == 1].drop_duplicates(same_field)[[*same_field, "aurc"]]
    pairs = fields[order > 1].merge(first, on=same_field, suffixes=("", "_first"))
    pairs["gain"] = pairs["aurc"] - pairs["aurc_first"]
    has_one_cell = pairs["mixture"] != "uniform"
    selections = {
        "every_run": pairs,
        "high_variance": pairs[has_one_cell & (pairs["field_variance"].round(9) >= _HIGH_VARIANCE)],
        "low_mean": pairs[has_one_cell & (pairs["field_mean"].round(9) <= _LOW_MEAN)],
    }
    chosen = pd.concat(table.assign(selection=name) for name, table in selections.items())
    gains = chosen.groupby([*GROUP, "selection"], sort=False)["gain"]
    columns = {"gain": gains.mean(), "errorbar": 2 * gains.sem(), "n": gains.size()}
    return pd.DataFrame(columns).reset_index()


def whole_tables(run: Run) -> dict[str, pd.DataFrame]:
    """Return panels a to c for every method on all its fields, and the means on shared fields."""
    on_same = shared(run.fields, set(run.fields["method"]) - {"published"})
    means = on_same.groupby(GROUP, dropna=False, sort=False).agg(
        aurc=("aurc", "mean"), recall=("recall", "mean"), n=("aurc", "size")
    )
    return {
        "recall_grid": recall_grid(run.sources),
        "aurc_quantiles": quantiles(run.fields, "aurc", GROUP),
        "aurc_gains": aurc_gains(run.fields),
        "same_fields": means.reset_index(),
    }


def digitised(name: str) -> pd.DataFrame:
    """Read the values of one of the published panels, with our names for its columns."""
    table = pd.read_csv(DIGITISED / f"{name}.csv")
    if "excess_kurtosis" in table:
        return table.rename(columns={column.removeprefix("signal_"): column for column in SIGNAL})
    if "method" in table:
        table["order"] = table["method"].str.extract(r"_r(\d)")[0].astype("Int64")
        table["method"] = table["method"].where(table["order"].isna(), "published")
    return table


def against_paper(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Set each digitised value of panels a to c beside that of the method ``published``."""
    panels: tuple[tuple[str, str, pd.DataFrame, list[str], list[str]], ...] = (
        ("a", "recall_grid", digitised("fig4a_recall").assign(mixture="none"), SIGNAL, ["recall"]),
        ("b", "aurc_quantiles", digitised("fig4b_aurc"), [], [*QUANTILES, "mean"]),
        ("c", "aurc_gains", digitised("fig4c_gain"), ["selection"], ["gain"]),
    )
    parts = []
    for panel, name, paper, own_keys, quantities in panels:
        keys = ["mixture", "order", *own_keys]
        ours, paper = (
            table.dropna(subset="order")
            .astype({"order": int, "mixture": str} | {k: float for k in SIGNAL if k in table})
            .round({"signal_variance": 4})  # the digitised grid has six digits
            .melt(keys, quantities, var_name="quantity", value_name=side)
            for side, table in (
                ("ours", tables[name].query("method == 'published'")),
                ("paper", paper),
            )
        )
        parts.append(paper.merge(ours, on=[*keys, "quantity"]).assign(panel=panel))
    table = pd.concat(parts).assign(difference=lambda both: both["ours"] - both["paper"])
    columns = ["panel", "quantity", "mixture", "order", "selection", *SIGNAL]
    return table[[*columns, "paper", "ours", "difference"]]

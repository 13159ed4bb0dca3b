"""Figure 4 of the CHOMP paper: from its equations, as published, and the two compared."""

from typing import Any

import pandas as pd

from chomp.plots.charts import count_text
from chomp.plots.palette import GREY
from chomp.plots.papers.figure4 import draw_comparison, draw_figure4
from chomp.studies.figures.declared import Drawn, failure_text
from chomp.studies.figures.looks import Looks
from chomp.studies.figures.papers.figure4_tables import (
    GROUP,
    IN_PANEL_A,
    METHOD,
    Run,
    against_paper,
    aurc_gains,
    digitised,
    quantiles,
    read_run,
    recall_grid,
    shared,
    whole_tables,
)
from chomp.studies.results import SweepResults

_SHORT_NAMES = {"group_lasso": "Lasso", "refit": "Refit", "oracle": "Oracle"}
_MARKS = "median ◆, mean –, central 68% and 95%"
_N_DIGITISED_TIMES = 600


def from_equations(results: SweepResults, looks: Looks) -> Drawn:
    """Draw the four panels for CHOMP as the paper defines it, beside the other methods."""
    run, methods = read_run(results), ["chomp", *_SHORT_NAMES]
    sources = run.sources[run.sources["is_shared"] & run.sources["method"].isin(IN_PANEL_A)]
    spread = _spread(run, methods)
    timed = pd.DataFrame(columns=[*GROUP, "seed", "seconds"])
    if len(results.timing):
        timed = results.table("timing", ["condition", "label", "seed", "seconds"])
        timed = timed.dropna(subset="seconds").merge(run.series)
    return _four_panels(
        run,
        looks,
        methods,
        {
            "a": recall_grid(sources.query("mixture == 'none'")),
            "b": spread,
            "c": aurc_gains(shared(run.fields, ["chomp"])),
            "d": quantiles(shared(timed, methods), "seconds", METHOD),
        },
        spread_title=f"AURC on the same {count_text(spread['n'])} fields: {_MARKS}",
        times_title="Time on one thread",
    )


def as_published(results: SweepResults, looks: Looks) -> Drawn:
    """Draw the four panels for ``published``, with the lasso and the times from the paper."""
    run, methods = read_run(results), ["published"]
    spread = _spread(run, methods)
    lasso = digitised("fig4b_aurc").query("method == 'group_lasso'").assign(n_failed=0)
    times = digitised("fig4d_seconds").assign(n=_N_DIGITISED_TIMES)
    return _four_panels(
        run,
        looks,
        methods,
        {
            "a": recall_grid(run.sources.query("mixture == 'none' and method == 'published'")),
            "b": pd.concat([spread, _labelled(lasso, run).assign(is_digitised=True)]),
            "c": aurc_gains(shared(run.fields, methods)),
            "d": _labelled(times, run),
        },
        spread_title=f"AURC on {count_text(spread['n'])} fields: {_MARKS}",
        times_title="Time, digitised*",
        note="* Digitised from Bohner and Sahani (2016), and so on other fields: not run here. "
        f"The lasso has {count_text(lasso['n'])}.",
    )


def comparison(results: SweepResults, looks: Looks) -> Drawn:
    """Draw our run of ``published`` against the digitised values."""
    run = read_run(results)
    tables = whole_tables(run)
    table = against_paper(tables)
    shown = table.query("panel != 'b' or quantity == 'mean'").assign(method="published")
    shown = _labelled(shown.astype({"order": "Int64"}), run)
    return Drawn(draw_comparison(_with_looks(shown, looks)), table, tables=tables)


def _spread(run: Run, methods: list[str]) -> pd.DataFrame:
    """Return panel b, with a row also for a method that failed on every field."""
    series = run.series[run.series["method"].isin(methods)]
    failures = series.groupby(GROUP, dropna=False, sort=False)["n_failed"].sum().reset_index()
    spread = quantiles(shared(run.fields, methods), "aurc", GROUP)
    return failures.merge(spread, how="left", on=GROUP)


def _labelled(table: pd.DataFrame, run: Run) -> pd.DataFrame:
    """Give digitised rows the labels of the methods that stand for them in this sweep."""
    labels = run.series[METHOD].drop_duplicates(["method", "order"])
    table = table.merge(labels, how="left", on=["method", "order"])
    return table.fillna({"label": table["method"]})


def _four_panels(
    run: Run,
    looks: Looks,
    methods: list[str],
    panels: dict[str, pd.DataFrame],
    *,
    spread_title: str,
    times_title: str,
    note: str = "",
) -> Drawn:
    series = run.series[run.series["method"].isin(methods)]
    outcomes = series.groupby("label", sort=False)[["n_failed", "n_run"]].sum()
    warning = failure_text(outcomes, looks)
    figure = draw_figure4(
        *(_with_looks(table, looks) for table in panels.values()),
        spread_title=spread_title,
        times_title=times_title,
        note=f"{note} {warning}".strip(),
    )
    values = pd.concat(panels, names=["panel"]).droplevel(1)
    return Drawn(figure, values, warning, whole_tables(run))


def _with_looks(table: pd.DataFrame, looks: Looks) -> pd.DataFrame:
    names = [_name(row, looks) for row in table.to_dict("records")]
    return table.assign(name=names, colour=[looks.colours.get(x, GREY) for x in table["label"]])


def _name(row: dict[Any, Any], looks: Looks) -> str:
    """Name a method as the paper does, unless it has settings or a label of the user's."""
    name = looks.method(row["label"])
    if name in (row["method"], f"{row['method']}, order {row['order']}"):
        name = _SHORT_NAMES.get(row["method"]) or f"R = {row['order']}"
    return name + "*" * (row.get("is_digitised") is True)

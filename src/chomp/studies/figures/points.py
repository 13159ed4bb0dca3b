"""The values that a declared figure shows, from trials on which its methods can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from chomp.studies.design import Design
from chomp.studies.figures.checks import matching_values, reference_of, shown_methods
from chomp.studies.figures.declarations import Declaration
from chomp.studies.statistics import (
    difference_limits,
    finite_values,
    less_reference,
    mean_intervals,
    reference_rows,
)

_QUANTILES = {"least": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "greatest": 1}
_MOST_SINGLE_POINTS = 60


@dataclass(frozen=True)
class Points:
    """A figure's values, with what a reader must know of the trials behind them.

    Attributes
    ----------
    values : DataFrame
        A row for each point and metric: the columns that the figure shows, ``label``,
        ``metric``, the statistics, ``n`` and ``n_failed``.
    outcomes : DataFrame
        ``n_failed`` and ``n_run`` of each method, by label.
    is_uneven : bool
        Whether the methods differ in the trials for which they have a value.
    pooled : list of str
        The axes that vary within a point.
    """

    values: pd.DataFrame
    outcomes: pd.DataFrame
    is_uneven: bool
    pooled: list[str]


def figure_points(
    trials: pd.DataFrame, figure: Declaration, design: Design, *, is_geometric: bool = False
) -> Points:
    """Return the points of a checked figure, from a table laid out as ``trials.csv`` is."""
    values = finite_values(trials, figure.metrics)
    failed = (trials["status"] != "ok").to_numpy()
    # A series is one method under one condition.
    series_of_row = _numbered(trials, ["condition", "label"])
    series = trials.iloc[np.unique(series_of_row, return_index=True)[1]].reset_index(drop=True)
    columns = list(dict.fromkeys(column for some in figure.roles.values() for column in some))
    shown = [column.removeprefix("method.") for column in columns]
    series["method"] = series["label"].map({m.label: m.without(shown) for m in design.methods})
    is_selected = _selected(series, figure, design)
    labels = shown_methods(figure, design)
    is_drawn = is_selected & series["label"].isin(labels).to_numpy()
    if not is_drawn.any():
        raise ValueError("no trial meets all the conditions of where")
    if figure.kind == "difference":
        labels = [*labels, reference := reference_of(figure, design)]
    is_counted = (is_selected & series["label"].isin(labels).to_numpy())[series_of_row]
    outcomes = pd.Series(failed[is_counted]).groupby(series_of_row[is_counted]).agg(["sum", "size"])
    outcomes = outcomes.groupby(series["label"], sort=False, observed=True).sum()
    if figure.kind == "difference":
        partners = reference_rows(trials, reference)
        values = less_reference(values, partners)
        failed = (failed | failed[partners]) & (partners >= 0)

    kept = is_drawn[series_of_row]
    rows = _identities(series, columns, design).iloc[series_of_row[kept]].reset_index(drop=True)
    rows["data"] = (
        rows["scene"] * (int(trials["trial"].max()) + 1) + trials["trial"].to_numpy()[kept]
    )
    drawn = series[is_drawn].groupby(_numbered(series, columns)[is_drawn])
    named = drawn.head(1)[[*columns, "label"]].set_axis(list(drawn.groups))
    named["n_failed"] = pd.Series(failed[kept]).groupby(rows["point"]).sum()
    pooled = [axis for axis in design.all_axes if drawn[axis].nunique(dropna=False).max() > 1]

    tables, is_uneven = [], False
    for metric in figure.metrics:
        known = rows.assign(value=values[metric].to_numpy()[kept]).dropna(subset="value")
        if is_geometric:
            known = known[known["value"] > 0]
        is_shared = _is_shared(known)
        is_uneven |= not is_shared.all()
        known = known[is_shared] if figure.trials == "shared" else known
        if set(pooled) & set(design.method_axes):  # a trial counts once, however often it was run
            known = known.groupby(["point", "data"], as_index=False)["value"].mean()
        found = _statistics(known, figure.kind, design.range_of(metric), is_geometric)
        tables.append(named.assign(metric=metric).join(found).fillna({"n": 0}).astype({"n": int}))
    table = pd.concat(tables, ignore_index=True)
    table["n_failed"] = table.pop("n_failed")
    return Points(table, outcomes.set_axis(["n_failed", "n_run"], axis=1), is_uneven, pooled)


def points_by_condition(trials: pd.DataFrame, metric: str, design: Design) -> Points:
    """Return each method's mean in each condition, on the trials that all of them finished."""
    keys = {"kind": "line", "x": ["condition", *design.all_axes], "y": metric, "hue": "method"}
    return figure_points(trials, Declaration.model_validate({"name": metric, **keys}), design)


def _numbered(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the distinct combinations of the columns' values, in order of appearance."""
    if not columns:
        return np.zeros(len(table), int)
    return table.groupby(list(columns), sort=False, dropna=False).ngroup().to_numpy()


def _selected(series: pd.DataFrame, figure: Declaration, design: Design) -> np.ndarray:
    """Say which series ``where`` keeps. A method is not dropped for a setting that it lacks."""
    is_kept = np.ones(len(series), bool)
    names = series["label"].map({method.label: method.name for method in design.methods})
    for column, wanted in figure.where.items():
        if column != "method":
            values = series[column]
            matches = values.isin(matching_values(values.unique().tolist(), wanted, column))
            is_kept &= (matches | values.isna().groupby(names).transform("all")).to_numpy()
    return is_kept


def _identities(series: pd.DataFrame, columns: Sequence[str], design: Design) -> pd.DataFrame:
    """Number each series' point, its scene, the comparison that it is in and its part in that.

    A comparison holds the points that differ only in the method or its settings.
    """
    keys = {
        "point": columns,
        "scene": design.scene_axes,
        "comparison": [column for column in columns if column in design.scene_axes],
        "competitor": ["label", *design.method_axes],
    }
    return pd.DataFrame({name: _numbered(series, some) for name, some in keys.items()})


def _is_shared(known: pd.DataFrame) -> pd.Series:
    """Say which values lie on data for which every competitor has one.

    A competitor with no value at all is not drawn, and so does not empty the comparison.
    """
    n_competitors = known.groupby("comparison")["competitor"].transform("nunique")
    return known.groupby("data")["value"].transform("size") == n_competitors


def _statistics(
    known: pd.DataFrame, kind: str, limits: tuple[float, float], is_geometric: bool
) -> pd.DataFrame:
    values, points = known["value"], known["point"]
    if kind == "distribution":
        groups = values.groupby(points)
        table = pd.DataFrame({name: groups.quantile(q) for name, q in _QUANTILES.items()})
        few = {point: own.to_numpy() for point, own in groups if len(own) <= _MOST_SINGLE_POINTS}
        return table.assign(
            mean=groups.mean(), n=groups.size(), points=pd.Series(few, dtype=object)
        )
    if is_geometric:
        table = mean_intervals(np.log(values), points, (-np.inf, np.inf))
        return np.exp(table.drop(columns="n")).assign(n=table["n"])
    return mean_intervals(
        values, points, difference_limits(limits) if kind == "difference" else limits
    )

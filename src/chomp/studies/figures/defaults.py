"""The figures that every sweep gets: all its conditions, in a form that suits its axes."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from chomp.plots.palette import PALETTE
from chomp.studies.design import Design
from chomp.studies.figures.declarations import Declaration
from chomp.studies.statistics import finite_values

_MOST_LINE_PANELS = 6  # for each metric; with more, a heatmap is easier to read
_MOST_PANELS = 48


def default_figure(
    name: str, trials: pd.DataFrame, metrics: Sequence[str], design: Design
) -> Declaration:
    """Return the declaration of a figure with a mark for every condition and method."""
    conditions = trials.drop_duplicates("condition")
    n_methods = trials["label"].nunique()
    groups = [_Group(conditions, columns) for columns in design.axes]
    groups = sorted((g for g in groups if g.n_levels > 1), key=lambda g: g.rank, reverse=True)
    others = [column for group in groups[1:] for column in group.columns]
    n_others = math.prod(group.n_levels for group in groups[1:])

    keys: dict[str, Any]
    if not groups:
        keys = {"kind": "line", "x": "method", "y": metrics}
    elif n_methods <= len(PALETTE) and n_others <= _MOST_LINE_PANELS:
        keys = {"kind": "line", "x": groups[0].columns, "y": metrics}
        if n_methods == 1 and others:
            keys |= {"hue": others, "col": "method"}
        else:
            keys |= {"hue": "method", "col": others}
    else:
        # Settings take turns on the two sides, and those after the first two nest around them.
        sides = [group.columns for group in groups]
        has_panels = n_methods <= len(PALETTE) and n_methods * len(metrics) <= _MOST_PANELS
        if not has_panels:
            sides.append(["method"])
        x, y = sides[:1], sides[1:2]
        for index, columns in enumerate(sides[2:]):
            (x if index % 2 and columns != ["method"] else y).insert(0, columns)
        keys = {"kind": "heatmap", "x": _joined(x), "y": _joined(y), "value": metrics}
        keys |= {"col": "method"} if has_panels else {}
    return Declaration.model_validate({"name": name, **keys})


def _joined(groups: Sequence[Sequence[str]]) -> list[str]:
    return [column for group in groups for column in group]


class _Group:
    """Axes that advance together. The longest numeric one suits a figure's x axis best."""

    def __init__(self, conditions: pd.DataFrame, columns: list[str]) -> None:
        self.columns = columns
        self.n_levels = len(conditions.drop_duplicates(columns))
        first = conditions[columns[0]]
        is_numeric = len(columns) == 1 and first.dtype.kind in "iuf" and first.notna().all()
        self.rank = is_numeric and self.n_levels > 2, self.n_levels


def idle_metrics(trials: pd.DataFrame, design: Design) -> dict[str, str]:
    """Return the metrics that a default figure leaves out, each with the reason.

    The first metric that has values always stays, and so does one if none has any.
    """
    values = finite_values(trials, design.metrics)
    kept: list[str] = []
    idle = {}
    for metric in design.metrics:
        column = values[metric]
        twin = next((other for other in kept if column.equals(values[other])), None)
        if not column.count():
            idle[metric] = "has no values"
        elif metric in design.uninformative:
            idle[metric] = "follows from the scene and what the methods were told"
        elif kept and column.count() > 1 and column.min() == column.max():
            idle[metric] = f"is always {column.max():g}"
        elif twin:
            idle[metric] = f"equals {twin}"
        else:
            kept.append(metric)
    return idle if kept else dict(list(idle.items())[1:])

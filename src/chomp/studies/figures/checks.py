"""Check a figure's declaration against its sweep, and fill in what it leaves open."""

import inspect
import math
import pkgutil
import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from chomp.studies.design import Design, find_method, matching_methods
from chomp.studies.figures.catalogue import figures_of
from chomp.studies.figures.declarations import COMMON_KEYS, KINDS, Declaration
from chomp.studies.quantities import TIMING_METRICS, as_text
from chomp.studies.settings import unknown

MAX_PANELS = 100
MAX_COLOURS = 36
_NEAR_ENOUGH = 0.005  # so that three digits name a value of a range, such as 0.0316
_METRIC_KEYS = ("where", "trials", "scale", "limits", "note")


def checked(
    figure: Declaration, task: str, design: Design, metrics: Sequence[str], own_source: str = ""
) -> Declaration:
    """Return the declaration with its kind and the method's place made explicit.

    ``metrics`` are those known to exist. Users' functions can make more, so any name that
    ``own_source`` holds passes too.
    """
    papers = figures_of(task)
    if not figure.kind:
        is_bare = figure.given.keys() <= set(COMMON_KEYS)
        if is_bare and figure.name not in papers:
            raise unknown("figure", figure.name, papers)
        figure = figure.model_copy(update={"kind": figure.name if is_bare else "line"})
    if figure.is_own:
        return figure
    if figure.kind not in [*KINDS, *papers]:
        raise unknown("kind", figure.kind, [*KINDS, *papers])
    _check_keys(figure)
    if figure.kind in papers:
        return figure
    _check_columns(figure, design, metrics, own_source)
    figure = _with_method_placed(figure, design)
    if not figure.x:  # the colours then stand side by side, each above its name
        figure = figure.model_copy(update={"x": figure.hue})
    _check_size(figure, design)
    return figure


def own_function(
    figure: Declaration, folder: Path, colours: Mapping[str, str]
) -> Callable[[Any], Any]:
    """Import a user's drawing function, which may lie in ``folder``, and give it its settings.

    One that names a parameter ``colours`` is given the methods' colours too.
    """
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        function = pkgutil.resolve_name(figure.kind)
    except Exception as error:
        raise ValueError(f"cannot import {figure.kind}: {type(error).__name__}: {error}") from None
    try:
        signature = inspect.signature(function)
        offered = {"colours": dict(colours)} if "colours" in signature.parameters else {}
        signature.bind("results", **offered | figure.settings)
    except TypeError as error:
        raise ValueError(
            f"{figure.kind} is called with the results and its settings, but: {error}"
        ) from None
    return partial(function, **offered | figure.settings)


def matching_values(values: Sequence[Any], wanted: Any, column: str) -> list[Any]:
    """Return those of a setting's values that ``where`` asks for, with one value or a list."""
    texts = [as_text(value) for value in values]
    if isinstance(wanted, list) and as_text(wanted) not in texts:
        return [value for one in wanted for value in matching_values(values, one, column)]
    if as_text(wanted) in texts:
        return [values[texts.index(as_text(wanted))]]
    numbers = [value for value in values if isinstance(value, float)]
    if numbers and isinstance(wanted, int | float):
        nearest = min(numbers, key=lambda value: abs(value - wanted))
        if math.isclose(nearest, wanted, rel_tol=_NEAR_ENOUGH):
            return [nearest]
    raise ValueError(f"where: {column} is never {wanted!r}; its values are {', '.join(texts[:20])}")


def shown_methods(figure: Declaration, design: Design) -> list[str]:
    """Return the labels of the methods that ``where`` keeps."""
    wanted = figure.where.get("method", [method.label for method in design.methods])
    names = wanted if isinstance(wanted, list) else [wanted]
    kept = {label for name in names for label in matching_methods(design.methods, str(name))}
    if figure.kind == "difference":
        kept.discard(reference_of(figure, design))
    return [method.label for method in design.methods if method.label in kept]


def reference_of(figure: Declaration, design: Design) -> str:
    """Return the label of the method that a ``difference`` subtracts."""
    return find_method(design.methods, figure.reference or design.reference)


def _check_keys(figure: Declaration) -> None:
    allowed = list(COMMON_KEYS)
    if figure.kind in KINDS:
        metric_key, roles = KINDS[figure.kind]
        allowed += [metric_key, *roles, *_METRIC_KEYS]
        allowed += ["xscale"] * (figure.kind in ("line", "difference"))
        allowed += ["reference"] * (figure.kind == "difference")
        for key in (metric_key, "x", "y") if figure.kind == "heatmap" else (metric_key,):
            if not getattr(figure, key):
                raise ValueError(f"a {figure.kind} figure needs the key {key!r}")
    else:
        allowed.remove("height_mm")
    for key in figure.given:
        if key not in allowed:
            raise ValueError(f"the key {key!r} does not apply to a {figure.kind} figure")


def _check_columns(
    figure: Declaration, design: Design, metrics: Sequence[str], own_source: str
) -> None:
    settings = ["method", *design.settings]
    for metric in figure.metrics:
        if metric in settings:
            raise ValueError(f"{KINDS[figure.kind][0]}: {metric!r} is a setting, not a metric")
        if metric not in metrics and not re.search(rf"\b{re.escape(metric)}\b", own_source):
            raise unknown("metric", metric, metrics)
    if (
        len(
            {metric in TIMING_METRICS and metric not in design.metrics for metric in figure.metrics}
        )
        > 1
    ):
        raise ValueError("time and memory come from other trials, and need a figure of their own")
    placed = [column for columns in figure.roles.values() for column in columns]
    for column in [*placed, *figure.where]:
        if column in metrics:
            raise ValueError(f"{column!r} is a metric; use one of {', '.join(settings)} here")
        if column not in settings:
            raise unknown("column", column, settings)
    for column, count in Counter([*placed, *figure.metrics]).items():
        if count > 1 and column not in figure.hue:
            raise ValueError(f"{column!r} is named twice")
    if not shown_methods(figure, design):
        raise ValueError("no method is left to draw; a difference needs one besides the reference")
    if figure.xscale:
        values = design.settings.get(figure.x[0], [None]) if len(figure.x) == 1 else [None]
        least = 0 if figure.xscale == "log" else -math.inf
        if not all(isinstance(value, int | float) and value > least for value in values):
            raise ValueError(f"xscale: {figure.xscale} does not suit the values of x")


def _with_method_placed(figure: Declaration, design: Design) -> Declaration:
    """Methods are never pooled: if no key names them, they take the first that is free."""
    if any("method" in columns for columns in figure.roles.values()):
        return figure
    roles = [role for role in KINDS[figure.kind][1] if role not in figure.roles]
    role = roles[0] if roles else "row"
    return figure.model_copy(update={role: [*getattr(figure, role), "method"]})


def _check_size(figure: Declaration, design: Design) -> None:
    counts = {column: len(values) for column, values in design.settings.items()}
    counts["method"] = len(shown_methods(figure, design))
    for column, wanted in figure.where.items():
        if column != "method":
            counts[column] = len(matching_values(design.settings[column], wanted, column))
    group_of = {axis: group[0] for group in design.axes for axis in group}

    def n_combinations(columns: Sequence[str]) -> int:
        return math.prod({group_of.get(c, c): counts[c] for c in columns}.values())

    n_panels = len(figure.metrics) * n_combinations([*figure.col, *figure.row])
    for count, most, what in (
        (n_panels, MAX_PANELS, "panels"),
        (n_combinations(figure.hue), MAX_COLOURS, "colours"),
    ):
        if count > most:
            raise ValueError(
                f"it would have {count:,} {what}, and a figure may have {most}; "
                "narrow it with where, or draw a heatmap"
            )

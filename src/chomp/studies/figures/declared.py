"""Draw a figure of one of the four kinds, and say in words which trials it shows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from chomp.plots.charts import Chart, Scale, count_text
from chomp.plots.comparisons import draw_differences, draw_distributions, draw_means
from chomp.plots.heatmaps import draw_heatmaps
from chomp.plots.palette import PALETTE
from chomp.plots.style import MM_PER_INCH, literal
from chomp.results import counted
from chomp.studies.design import Design
from chomp.studies.figures.checks import reference_of
from chomp.studies.figures.declarations import Declaration
from chomp.studies.figures.looks import Looks
from chomp.studies.figures.points import Points, figure_points
from chomp.studies.quantities import as_text
from chomp.studies.statistics import CONFIDENCE

_INTERVALS = f"with {CONFIDENCE:.0%} confidence intervals"
# For each kind: the function that draws it, and what its marks stand for.
_KINDS = {
    "line": (draw_means, f"Means {_INTERVALS}."),
    "difference": (draw_differences, f"Mean differences on the same trials, {_INTERVALS}."),
    "heatmap": (draw_heatmaps, "Means."),
    "distribution": (
        draw_distributions,
        "Range (line), middle half (box), median (diamond) and mean (bar).",
    ),
}
_MOST_METHODS_NAMED = 12
_LOG_BEYOND = 50  # the ratio of the largest mean to the least
_BRIGHTEST = 0.85  # of viridis, whose yellow end is faint on white


@dataclass(frozen=True)
class Drawn:
    """A figure with its values, its caption, and any further tables by name."""

    figure: Figure
    values: pd.DataFrame
    caption: str = ""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


def draw_declared(
    trials: pd.DataFrame, figure: Declaration, looks: Looks, *, is_timing: bool = False
) -> Drawn:
    """Draw a checked declaration. Time and memory get geometric means, on a log scale."""
    is_geometric = is_timing and figure.kind in ("line", "heatmap")
    points = figure_points(trials, figure, looks.design, is_geometric=is_geometric)
    draw, marks = _KINDS[figure.kind]
    marks = marks.replace("Means", "Geometric means") if is_geometric else marks
    sentences = [marks] if points.values["n"].max() > 1 else []
    sentences += _sentences(points, figure, looks)
    warnings = list(_warnings(points, figure, looks))
    titles = {metric: looks.title(metric) for metric in figure.metrics}
    if figure.kind == "difference":
        reference = looks.method(reference_of(figure, looks.design))
        titles = {
            metric: f"{title}: difference from {reference}" for metric, title in titles.items()
        }
    values = _placed(points.values, figure, looks)
    values["metric"] = pd.Categorical(values["metric"].map(titles), dict.fromkeys(titles.values()))
    chart = Chart(
        values,
        titles={r: looks.title(*c) for r, c in figure.roles.items() if c != ["method"]},
        scales={
            title: figure.scale or _scale(points.values, metric, looks.design, is_timing)
            for metric, title in titles.items()
        },
        xscale=figure.xscale,
        limits=figure.limits,
        title=figure.title,
        note=" ".join([*sentences, *warnings] if figure.note else warnings),
        height_inches=figure.height_mm and figure.height_mm / MM_PER_INCH,
    )
    table = points.values.drop(columns=["label", "points"], errors="ignore")
    return Drawn(draw(chart), table, " ".join([*sentences, *warnings]).replace(r"\$", "$"))


def _scale(values: pd.DataFrame, metric: str, design: Design, is_timing: bool) -> Scale:
    """A log scale suits timings, and means without a ceiling that differ by a large factor."""
    means = values["mean"][values["metric"] == metric]
    is_wide = design.range_of(metric)[1] == np.inf and means.max() > _LOG_BEYOND * means.min()
    return "log" if is_timing or is_wide else "linear"


def _placed(values: pd.DataFrame, figure: Declaration, looks: Looks) -> pd.DataFrame:
    """Return the points' statistics with their places and colours, as a `Chart` takes them."""
    placed = values.loc[:, "metric":].copy()
    for role in ("x", "y", "hue", "col", "row"):
        columns = figure.roles.get(role, [])
        placed[role] = looks.levels(values, columns, named=role in ("col", "row"))
    if figure.kind in ("line", "difference") and len(figure.x) == 1:
        x = values[figure.x[0]]
        if x.dtype.kind in "iuf" and x.notna().all():
            placed["x"] = x.astype(float)
    if "points" in placed:
        placed["points"] = [one if isinstance(one, np.ndarray) else [] for one in placed["points"]]
    placed["colour"] = _colours(values, placed["hue"], figure, looks)
    return placed.sort_values("x", kind="stable")


def _colours(values: pd.DataFrame, hue: pd.Series, figure: Declaration, looks: Looks) -> pd.Series:
    """A point has its method's colour, unless the colours stand for a setting."""
    if figure.hue in ([], ["method"]):
        return values.groupby("method")["label"].transform("first").map(looks.colours)
    n_levels, last = len(hue.cat.categories), values[figure.hue[-1]]
    if len(figure.hue) == 1 and last.dtype.kind in "iuf":
        colours = [to_hex(c) for c in colormaps["viridis"](np.linspace(0, _BRIGHTEST, n_levels))]
    else:
        colours = [PALETTE[index % len(PALETTE)] for index in range(n_levels)]
    chosen = [looks.style.colours.get(as_text(value)) for value in last.tolist()]
    return pd.Series([c or colours[i] for c, i in zip(chosen, hue.cat.codes, strict=True)])


def trials_text(points: Points, mark: str = "point", *, is_shared: bool = True) -> str:
    """Say how many trials each mark stands for, and which."""
    counts = points.values["n"]
    trials = "trial" if counts.max() == 1 else "trials"
    which = ": those on which every method has a value" * (points.is_uneven and is_shared)
    return f"{count_text(counts)} {trials} for each {mark}{which}."


def _sentences(points: Points, figure: Declaration, looks: Looks) -> Iterator[str]:
    mark = {"heatmap": "cell", "distribution": "box"}.get(figure.kind, "point")
    yield trials_text(points, mark, is_shared=figure.trials == "shared")
    held = {c: v for c, v in figure.where.items() if c != "method" and not isinstance(v, list)}
    if held:
        yield f"{looks.describe(held)}."


def _warnings(points: Points, figure: Declaration, looks: Looks) -> Iterator[str]:
    """Say what could mislead a reader who saw only the marks."""
    if points.pooled:
        yield f"Pooled over: {looks.title(*points.pooled)}."
    if points.is_uneven and figure.trials == "all":
        groups = points.values.groupby("method", sort=False)["n"]
        counts = [f"{looks.method(str(method))}, {count_text(n)}" for method, n in groups]
        yield f"The methods' trials differ, so they cannot be ranked here: {_first_few(counts)}."
    if failures := failure_text(points.outcomes, looks):
        yield failures
    elif not points.values["n"].any():
        yield f"No trial has a value of {literal(', '.join(figure.metrics))} for every method."


def failure_text(outcomes: pd.DataFrame, looks: Looks) -> str:
    """Return a sentence on any failures, from each label's ``n_failed`` and ``n_run``."""
    failing = outcomes[outcomes["n_failed"] > 0].itertuples()
    counts = [f"{looks.method(label)}, {n:,} of {n_run:,}" for label, n, n_run in failing]
    return f"× marks where trials failed: {_first_few(counts)}." if counts else ""


def _first_few(phrases: list[str]) -> str:
    n_more = len(phrases) - _MOST_METHODS_NAMED
    rest = [f"and {counted(n_more, 'other')}"] if n_more > 0 else []
    return "; ".join([*phrases[:_MOST_METHODS_NAMED], *rest])

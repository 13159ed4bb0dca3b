"""What line plots, distributions and heatmaps share: their input, and their grid of panels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chomp.plots.style import new_figure
from chomp.plots.text import POINTS_PER_INCH, font, text_width, wrap

Scale = Literal["linear", "log"]

FAILURE_MARK: dict[str, Any] = {"marker": "x", "ls": "none", "ms": 4.5, "mew": 1.1, "zorder": 5}
FAILURE_MARK |= {"clip_on": False, "in_layout": False}  # it lies on the panel's edge
_LOG_REACH = 10
_LABELS_SHARE = 0.36  # of the figure's width, at most, for the names down its left side


@dataclass(frozen=True)
class Chart:
    """Values to draw, and how.

    Attributes
    ----------
    values : DataFrame
        A row for each point. ``metric``, ``row``, ``col``, ``hue``, ``x`` and ``y`` place it. They
        are categorical, with the text to show as their categories and one empty category where
        they are not used; only ``x`` may instead be numeric. The point's ``colour`` and
        ``n_failed`` follow, and the statistics that the kind of chart draws.
    titles : mapping
        Of ``x``, ``y`` and ``hue``.
    scales : mapping
        Of each metric. A metric with a value that is not positive is drawn on a linear scale.
    """

    values: pd.DataFrame
    titles: Mapping[str, str] = field(default_factory=dict)
    scales: Mapping[str, Scale] = field(default_factory=dict)
    xscale: Scale | None = None
    limits: tuple[float, float] | None = None
    title: str = ""
    note: str = ""
    height_inches: float | None = None

    def levels(self, role: str) -> list[str]:
        """Return the categories of a column, in order."""
        return list(self.values[role].cat.categories)

    @property
    def is_by_metric(self) -> bool:
        """Whether only the metric tells the panels apart."""
        return len(self.levels("row")) == len(self.levels("col")) == 1

    def extent(self, metric: str, columns: Sequence[str]) -> tuple[Scale, float, float]:
        """Return a metric's scale, and the least and the greatest of its values in ``columns``."""
        rows = self.values[self.values["metric"] == metric]
        numbers = rows[list(columns)].to_numpy(float)
        is_log = self.scales.get(metric) == "log" and rows["mean"].min() > 0
        numbers = numbers[np.isfinite(numbers) & ((numbers > 0) | (not is_log))]
        if is_log and "lower" in columns:  # the intervals of a few trials can span many decades
            numbers = numbers.clip(rows["mean"].min() / _LOG_REACH, rows["mean"].max() * _LOG_REACH)
        low, high = self.limits or ((numbers.min(), numbers.max()) if numbers.size else (0, 1))
        if np.isclose(low, high, rtol=1e-9, atol=0):
            low, high = (low / 2, high * 2) if is_log else sorted([0, high or 1])
        return "log" if is_log and low > 0 else "linear", float(low), float(high)


@dataclass(frozen=True)
class Panel:
    """One set of axes, its rows of the chart's values, and where it lies in its block."""

    axes: Axes
    rows: pd.DataFrame
    metric: str
    is_left: bool
    is_bottom: bool


@dataclass(frozen=True)
class Grid:
    """A block of panels for each metric and ``row``, with a panel for each ``col``.

    If only the metric differs, there is one block, in which the metrics stand side by side.
    A block that is wider than the figure is wrapped.
    """

    chart: Chart
    least_width: float
    reserved_width: float

    @property
    def blocks(self) -> list[list[tuple[str, str, str]]]:
        """The metric, row and col of each panel."""
        metrics, rows, cols = (self.chart.levels(role) for role in ("metric", "row", "col"))
        if self.chart.is_by_metric:
            return [[(metric, rows[0], cols[0]) for metric in metrics]]
        return [[(metric, row, col) for col in cols] for metric in metrics for row in rows]

    @property
    def n_columns(self) -> int:
        """The number of panels side by side, chosen to leave few gaps in a block's last line."""
        n_panels = len(self.blocks[0])
        most = max(1, int((figure_width() - self.reserved_width) // self.least_width))
        return -(-n_panels // -(-n_panels // most))

    @property
    def panel_width(self) -> float:
        """The width of a panel with its margins, in points."""
        return (figure_width() - self.reserved_width) / self.n_columns

    def build(self, panel_height: float, labels_height: float) -> tuple[Figure, list[Panel]]:
        """Return a figure of titled, empty panels, with room for labels beneath each block."""
        blocks, n_columns = self.blocks, self.n_columns
        n_lines = -(-len(blocks[0]) // n_columns)
        n_labelled = n_lines if self.chart.is_by_metric or len(blocks[0]) % n_columns else 1
        titles_height = em(3 if any(blocks[0][0][1:]) else 1)
        height = n_lines * (panel_height + titles_height) + min(n_labelled, 2) * labels_height
        figure = new_figure(len(blocks) * height / POINTS_PER_INCH)
        places = figure.add_gridspec(len(blocks) * n_lines, n_columns)
        groups = dict(list(self.chart.values.groupby(["metric", "row", "col"], observed=True)))
        panels = []
        for number, block in enumerate(blocks):
            for index, (metric, row, col) in enumerate(block):
                if (metric, row, col) in groups:
                    line, column = divmod(index, n_columns)
                    axes = figure.add_subplot(places[number * n_lines + line, column])
                    axes.set_title("\n".join(filter(None, [row, col])))
                    beneath, before = block[index + n_columns :][:1], block[index - column : index]
                    is_left = not any(key in groups for key in before)
                    is_bottom = not any(key in groups for key in beneath)
                    panels.append(Panel(axes, groups[metric, row, col], metric, is_left, is_bottom))
        return figure, panels


def em(count: float) -> float:
    """Return a length in points that grows with the style's font."""
    return count * rcParams["font.size"]


def figure_width() -> float:
    """Return the width of the style's figures, in points."""
    return rcParams["figure.figsize"][0] * POINTS_PER_INCH


def side_labels(levels: Sequence[str]) -> tuple[list[str], float]:
    """Return names wrapped to stand down the figure's left side, and the width that they take."""
    typeface = font("ytick.labelsize")
    labels = [wrap(level, _LABELS_SHARE * figure_width(), typeface) for level in levels]
    return labels, max(text_width(label, typeface) for label in labels)


def figure_of_height(height_em: float) -> Figure:
    """Return an empty figure whose height grows with the style's font."""
    return new_figure(em(height_em) / POINTS_PER_INCH)


def count_text(counts: pd.Series) -> str:
    """Return ``n = 10`` or ``n = 8–10``. A point with no trial is not drawn, and does not count."""
    drawn = counts[counts > 0]
    if drawn.empty:
        return "n = 0"
    low, high = int(drawn.min()), int(drawn.max())
    return f"n = {low:,}" + (f"–{high:,}" if high > low else "")

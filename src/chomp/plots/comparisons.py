"""Charts of a metric against a setting or the method: means, differences and distributions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from chomp.plots.charts import FAILURE_MARK, Chart, Grid, Panel, em, side_labels
from chomp.plots.palette import BLACK, GREY, PALETTE
from chomp.plots.text import finish, font, text_height, text_width
from chomp.plots.ticks import level_ticks, number_ticks, suits_log_scale

_MARKERS = "osD^v<>Pp*hd"
_DASHES: tuple[Any, ...] = ("-", (0, (4, 2.5)), (0, (1, 2)), (0, (4, 3, 1, 3)), (0, (1, 5)))
_HIDDEN_WITHIN = 0.02  # of a panel's height: a little over the width of a line
_DODGE = 0.013  # of a panel's width, between the series at one value of x
_MARGIN = 0.06
_MOST_MARKED_POINTS = 40
_MOST_STRIPES = 30
_TALLEST_PANEL_EM = 90


@dataclass(frozen=True)
class _Series:
    """The points of one hue in one panel, at their ``positions`` along the x axis."""

    axes: Axes
    rows: pd.DataFrame
    positions: np.ndarray
    style: dict[str, Any]
    slot: float  # the room of one series at one level
    is_sideways: bool

    def plot(self, positions: Any, values: Any, **style: Any) -> None:
        self.axes.plot(*((values, positions) if self.is_sideways else (positions, values)), **style)

    def ranges(self, low: str, high: str, **style: Any) -> None:
        draw = self.axes.hlines if self.is_sideways else self.axes.vlines
        draw(self.positions, self.rows[low], self.rows[high], list(self.rows["colour"]), **style)


def draw_means(chart: Chart) -> Figure:
    """Draw each point's ``mean`` with its interval, from ``lower`` to ``upper``."""
    return _draw(chart, _mean_marks, ["mean", "lower", "upper"])


def draw_differences(chart: Chart) -> Figure:
    """Draw as `draw_means` does, about a line at zero."""
    return _draw(chart, _mean_marks, ["mean", "lower", "upper"], has_zero=True)


def draw_distributions(chart: Chart) -> Figure:
    """Draw each point's ``least``, ``q25``, ``median``, ``q75``, ``greatest`` and ``mean``.

    The column ``points`` holds single values to draw beside them. ``x`` is categorical.
    """
    return _draw(chart, _distribution_marks, ["least", "greatest"], series_em=1.3)


def _mean_marks(series: _Series) -> None:
    rows, positions = series.rows, series.positions
    series.ranges("lower", "upper", lw=0.8)
    marker = series.style["marker"] if len(rows) <= _MOST_MARKED_POINTS else "."
    for colour in rows["colour"].unique():
        own = (rows["colour"] == colour).to_numpy()
        style = series.style | {"color": colour, "marker": marker}
        series.plot(positions[own], rows["mean"][own], **style)


def _distribution_marks(series: _Series) -> None:
    rows, positions = series.rows, series.positions
    for position, points, colour in zip(positions, rows["points"], rows["colour"], strict=True):
        # Steps of the golden ratio spread the points evenly, and the same way every time.
        scatter = series.slot * 0.7 * (np.arange(len(points)) * 0.618 % 1 - 0.5)
        series.plot(position + scatter, points, color=colour, alpha=0.4, ls="", marker=".", mew=0)
    series.ranges("least", "greatest", lw=0.8)
    series.ranges("q25", "q75", lw=5)
    across = "|" if series.is_sideways else "_"
    series.plot(positions, rows["mean"], ls="", marker=across, color=BLACK, ms=8, mew=0.8)
    series.plot(positions, rows["median"], ls="", marker="D", color="w", mec=BLACK, mew=0.6, ms=3)


def _draw(
    chart: Chart,
    marks: Callable[[_Series], None],
    columns: Sequence[str],
    *,
    series_em: float = 0.6,
    has_zero: bool = False,
) -> Figure:
    hues = chart.levels("hue")
    is_numeric = chart.values["x"].dtype != "category"
    level_room = em(series_em) * (chart.values.groupby("x")["hue"].nunique().max() + 1)
    figure, panels, labels, is_sideways = _lay_out(chart, is_numeric, level_room)
    extents = {metric: chart.extent(metric, columns) for metric in chart.levels("metric")}
    styles = _series_styles(chart, extents, is_numeric)
    for panel in panels:
        axes = panel.axes
        along, measured = (axes.yaxis, axes.xaxis) if is_sideways else (axes.xaxis, axes.yaxis)
        _set_metric_axis(measured, chart, extents[panel.metric], has_zero)
        _set_x_axis(along, chart, labels)
        if has_zero:
            (axes.axvline if is_sideways else axes.axhline)(0, color=GREY, lw=0.6, zorder=0)
        if is_sideways and len(hues) > 1 and len(labels) <= 2 * _MOST_STRIPES:
            for level in range(1, len(labels), 2):  # stripes tie the points to their names
                axes.axhspan(level - 0.5, level + 0.5, color="0.95", lw=0, zorder=-1)
        positions, slot = _dodged(along, panel.rows)
        for hue, rows in panel.rows.groupby("hue", observed=True):
            own = positions[rows.index].to_numpy()
            series = _Series(axes, rows, own, styles[hue], slot, is_sideways)
            marks(series)
            _mark_failures(series)
        _label(panel, chart, along, measured, is_sideways)
    is_box = marks is _distribution_marks
    box: dict[str, Any] = {"marker": "s", "ms": 6} if is_box else {}
    legend = [Line2D([], [], label=hue, **styles[hue] | box) for hue in hues if hue]
    return finish(
        figure,
        title=chart.title,
        legend=legend if chart.titles.get("hue") != chart.titles.get("x") else [],
        legend_title=chart.titles.get("hue", ""),
        note=chart.note,
        height_inches=chart.height_inches,
    )


def _lay_out(
    chart: Chart, is_numeric: bool, level_room: float
) -> tuple[Figure, list[Panel], list[str], bool]:
    """Make the panels. Levels whose names do not fit beneath a panel go down its side."""
    grid = Grid(chart, least_width=em(12), reserved_width=em(5))
    if chart.is_by_metric:
        grid = Grid(chart, least_width=em(19), reserved_width=0)
    labels = [] if is_numeric else chart.levels("x")
    widest = max((text_width(label, font("xtick.labelsize")) for label in labels), default=0)
    fits = len(labels) * max(widest + em(1), level_room) <= grid.panel_width - em(5)
    if fits and len(labels) != 1:
        tallest = em(24 if len(grid.blocks) == len(grid.blocks[0]) == 1 else 15)
        height = np.clip(0.62 * grid.panel_width, em(11), tallest)
        return *grid.build(height, em(3.5)), labels, False
    labels, width = side_labels(labels)
    line = max(text_height(label, font("ytick.labelsize")) for label in labels)
    height = np.clip(len(labels) * max(line + em(0.4), level_room), em(3), em(_TALLEST_PANEL_EM))
    grid = Grid(chart, least_width=em(12), reserved_width=width + em(3))
    return *grid.build(height, em(3.5)), labels, True


def _set_metric_axis(
    axis: Axis, chart: Chart, extent: tuple[Any, float, float], zero: bool
) -> None:
    scale, low, high = extent
    name = "x" if axis is axis.axes.xaxis else "y"
    axis.axes.set(**{f"{name}scale": "linear" if zero else scale})
    if zero and not chart.limits:
        low, high = min(low, 0), max(high, 0)
    axis.axes.set(**{f"{name}lim": chart.limits or _padded(axis, low, high)})
    number_ticks(axis)


def _set_x_axis(axis: Axis, chart: Chart, labels: Sequence[str]) -> None:
    axes = axis.axes
    if not labels:
        values = list(np.unique(chart.values["x"]))
        axes.set_xscale(chart.xscale or ("log" if suits_log_scale(values) else "linear"))
        axes.set_xlim(_padded(axis, values[0], values[-1]))
        number_ticks(axis, values)
    elif axis is axes.xaxis:
        axes.set_xlim(-0.5, len(labels) - 0.5)
        level_ticks(axis, labels)
    else:
        axes.set_ylim(len(labels) - 0.5, -0.5)
        level_ticks(axis, labels)


def _padded(axis: Axis, low: float, high: float) -> tuple[float, float]:
    scale = axis.get_transform()
    ends = scale.transform(np.array([low, high], float))
    low, high = scale.inverted().transform(ends + np.array([-1, 1]) * _MARGIN * (np.ptp(ends) or 1))
    return low, high


def _dodged(axis: Axis, rows: pd.DataFrame) -> tuple[pd.Series, float]:
    """Return the points' positions, set a little apart by hue, and the distance between hues."""
    hue = rows["hue"].cat.codes
    if rows["x"].dtype == "category":
        x = rows["x"].cat.codes
        rank, count = hue.groupby(x).rank() - 1, hue.groupby(x).transform("size")
        slot = 0.8 / count.max()
        return x + slot * (rank - (count - 1) / 2), slot
    scale, n_hues = axis.get_transform(), hue.nunique()
    x = scale.transform(rows["x"].to_numpy(float))
    span = np.ptp(scale.transform(np.asarray(axis.get_view_interval())))
    nearest = np.diff(np.unique(x)).min(initial=span)
    slot = min(_DODGE * span, min(0.3 * nearest, _MARGIN * span) / n_hues)
    shifted = x + slot * (hue.rank(method="dense").to_numpy() - 1 - (n_hues - 1) / 2)
    return pd.Series(scale.inverted().transform(shifted), rows.index), slot


def _series_styles(
    chart: Chart, extents: dict[str, tuple[Any, float, float]], is_numeric: bool
) -> dict[str, dict[str, Any]]:
    """Give each hue a marker, and dashes if its line would hide that of an earlier one."""
    values, hues = chart.values, chart.levels("hue")
    hides = _coinciding(chart, extents) if is_numeric else None
    colours = list(values.groupby("hue")["colour"].first())
    dashes: list[int] = []
    styles = {}
    for index, (hue, marker) in enumerate(zip(hues, markers_for(colours), strict=True)):
        taken = {
            dashes[other] for other in range(index) if hides is not None and hides[index, other]
        }
        dashes.append(min(set(range(index + 1)) - taken))
        styles[hue] = {
            "color": colours[index],
            "marker": marker,
            "ls": _DASHES[dashes[-1] % len(_DASHES)] if is_numeric else "none",
            "zorder": 2 + dashes[-1] / 100,
        }
    return styles


def markers_for(colours: Sequence[str]) -> list[str]:
    """Give each series a marker of its own: if it is free, the one that goes with its colour."""
    markers: list[str] = []
    for index, colour in enumerate(colours):
        start = PALETTE.index(colour) if colour in PALETTE else index
        in_turn = [_MARKERS[(start + step) % len(_MARKERS)] for step in range(len(_MARKERS))]
        alike = [m for m, other in zip(markers, colours, strict=False) if other == colour]
        markers.append(min(in_turn, key=(markers + alike).count))
    return markers


def _coinciding(chart: Chart, extents: dict[str, tuple[Any, float, float]]) -> np.ndarray:
    """Say for each pair of hues whether their lines run together for much of some panel."""
    n_hues = len(chart.levels("hue"))
    together = np.zeros((n_hues, n_hues), bool)
    for (metric, *_), rows in chart.values.groupby(["metric", "row", "col"], observed=True):
        scale, low, high = extents[metric]
        table = rows.pivot(index="x", columns="hue", values="mean")
        means = table.reindex(columns=chart.levels("hue")).to_numpy(float)
        if scale == "log":
            means, low, high = np.log(means), np.log(low), np.log(high)
        is_near = np.abs(means[:, :, None] - means[:, None, :]) <= _HIDDEN_WITHIN * (high - low)
        n_shared = (is_near[1:] & is_near[:-1]).sum(axis=0)
        together |= n_shared >= max(1, (len(means) - 1) / 3)
    return together


def _mark_failures(series: _Series) -> None:
    """Put a cross on the panel's far edge, level with each point at which a trial failed."""
    axes = series.axes
    edge = axes.get_yaxis_transform() if series.is_sideways else axes.get_xaxis_transform()
    for colour, own in series.rows.reset_index().query("n_failed > 0").groupby("colour"):
        positions = series.positions[own.index]
        series.plot(positions, np.ones(len(own)), transform=edge, color=colour, **FAILURE_MARK)


def _label(panel: Panel, chart: Chart, along: Axis, measured: Axis, is_sideways: bool) -> None:
    """Label an axis only where no neighbour's label stands for it."""
    at_x, at_metric = panel.is_bottom, panel.is_left
    if is_sideways:
        at_x, at_metric = at_metric, at_x
    for axis, title, is_shown in (
        (along, chart.titles.get("x", ""), at_x or (chart.is_by_metric and not is_sideways)),
        (measured, panel.metric, at_metric or chart.is_by_metric),
    ):
        axis.set_label_text(title if is_shown else "")
        axis.set_tick_params(label1On=is_shown)

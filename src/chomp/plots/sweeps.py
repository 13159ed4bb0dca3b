"""The plots that every sweep gets: its metrics and its timings against its axes."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullFormatter

from chomp.plots.style import PAGE_WIDTH_INCHES, PALETTE, literal, new_figure
from chomp.studies.results import Results
from chomp.studies.tables import TIMING_METRICS, mean_interval

MAX_PANELS_IN_ROW = 4
MAX_TICKS = 8
MAX_LEGEND_ENTRIES = 24
MARKERS = "osD^v<>P"


class _PlainLogFormatter(LogFormatter):
    """Label the ticks that matplotlib would, but as plain numbers."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"


def summary(results: Results) -> Figure:
    """Draw each metric's mean with its 95% confidence interval."""
    table = results.table("summary")
    return _draw(results, table, _informative(table, results.metrics), is_log=False)


def _informative(table: pd.DataFrame, metrics: Sequence[str]) -> Sequence[str]:
    """Leave out any later metric that is the same in every trial, or that repeats another."""
    shown: dict[bytes, str] = {}
    for metric in metrics:
        values = table.loc[table["metric"] == metric, ["mean", "lower", "upper"]].to_numpy(float)
        known = values[np.isfinite(values)]
        if not shown or len(known) == 1 or len(np.unique(known)) > 1:
            shown.setdefault(values.tobytes(), metric)
    return list(shown.values())


def timing(results: Results) -> Figure:
    """Draw the geometric mean of time and memory with its 95% confidence interval."""
    columns = list(results.cells[0].columns)
    rows = []
    for labels, trials in results.table("timing").groupby(columns, dropna=False, sort=False):
        for metric in TIMING_METRICS:
            *interval, n = mean_interval(np.log(trials[metric][trials[metric] > 0]))
            rows.append([*labels, metric, *np.exp(interval), n])
    table = pd.DataFrame(rows, columns=[*columns, "metric", "mean", "lower", "upper", "n"])
    return _draw(results, table, TIMING_METRICS, is_log=True)


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else literal(value)


def _describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{literal(k)} {_text(v)}" for k, v in values.items() if not pd.isna(v))


def _series_names(table: pd.DataFrame, settings: list[str]) -> list[str]:
    """Name each row's variant of its method, and a flag that is off only where most have it on."""
    names = []
    usually_on = {name for name in settings if table[name].dropna().eq(True).mean() > 0.5}
    for row in table[["method", *settings]].to_dict("records"):
        words = [literal(row.pop("method"))]
        for name, value in row.items():
            if not isinstance(value, bool):
                words.append(_describe({name: value}))
            elif value != (name in usually_on):
                words.append(literal(name if value else f"no {name}"))
        names.append(", ".join(filter(None, words)))
    return names


def _panels(results: Results, table: pd.DataFrame) -> list[tuple[str | None, dict[str, Any]]]:
    """Choose each column of panels: the axis along it, and the values at which others are held.

    The longest axis runs along the panels, with a panel for each setting of the rest. Where those
    are too many, each axis gets one panel, with the rest at their middle values.
    """
    levels = [table[group].drop_duplicates().to_dict("records") for group in results.axis_groups]
    if not levels:
        return [(None, {})]
    along = [max(group, key=lambda axis: table[axis].nunique()) for group in results.axis_groups]
    longest = max(range(len(levels)), key=lambda i: (_is_numeric(table[along[i]]), len(levels[i])))
    others = levels[:longest] + levels[longest + 1 :]
    if np.prod([len(level) for level in others]) <= MAX_PANELS_IN_ROW:
        choices = [(longest, held) for held in itertools.product(*others)]
    else:
        middles = [level[len(level) // 2] for level in levels]
        choices = [(i, (*middles[:i], *middles[i + 1 :])) for i in range(len(levels))]
    return [(along[i], {k: v for values in held for k, v in values.items()}) for i, held in choices]


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "if" and bool(values.notna().all())


def _draw(results: Results, table: pd.DataFrame, metrics: Sequence[str], *, is_log: bool) -> Figure:
    settings = [name for name in list(results.cells[0].columns)[2:] if name not in results.axes]
    table["series"] = _series_names(table, settings)
    series = list(table["series"].unique())
    metrics = [m for m in metrics if (table["n"][table["metric"] == m] > 0).any()] or metrics[:1]
    panels = _panels(results, table)
    if len(panels) == 1:  # the metrics then stand side by side
        n_columns = len(metrics) if len(metrics) <= 3 else 2 if len(metrics) == 4 else 3
    else:
        n_columns = len(panels)
    n_rows = -(-len(panels) * len(metrics) // n_columns)
    has_axis = panels[0][0] is not None
    height = 2.0 if has_axis else 0.9 + 0.2 * min(len(series), 60)
    legend_height = 0.1 * min(len(series), MAX_LEGEND_ENTRIES) * has_axis
    figure = new_figure(n_rows * height + legend_height, max(PAGE_WIDTH_INCHES, 1.8 * n_columns))
    for index, (metric, (axis, held)) in enumerate(itertools.product(metrics, panels)):
        is_first = index % n_columns == 0
        shared = figure.axes[-1] if len(panels) > 1 and not is_first else None
        axes = figure.add_subplot(n_rows, n_columns, index + 1, sharey=shared)
        rows = table[table["metric"] == metric]
        for name, value in held.items():
            rows = rows[rows[name].isna() if pd.isna(value) else rows[name] == value]
        scale = "log" if is_log and rows["n"].any() else "linear"
        if axis is None:
            _by_method(axes, rows, series)
            axes.set(xlabel=metric, xscale=scale)
            axes.tick_params(labelleft=is_first)
        else:
            _along_axis(axes, rows, axis, series)
            axes.set(ylabel=metric if shared is None else None, yscale=scale)
        if scale == "log":
            measured = axes.xaxis if axis is None else axes.yaxis
            measured.set_major_formatter("{x:g}")
            measured.set_minor_formatter(_PlainLogFormatter())
        low, high = rows["n"].min(), rows["n"].max()
        count = f"n = {low:,}" + (f"–{high:,}" if high > low else "")
        axes.set_title("\n".join([*textwrap.wrap(_describe(held), 100 // n_columns), count]))
    if has_axis:
        handles, labels = figure.axes[0].get_legend_handles_labels()
        shown = slice(MAX_LEGEND_ENTRIES)
        n_legend_columns = max(1, min(4, 100 // max(map(len, series))))
        figure.legend(
            handles[shown], labels[shown], loc="outside lower center", ncols=n_legend_columns
        )
    return figure


def _style(index: int) -> dict[str, Any]:
    rounds, colour = divmod(index, len(PALETTE))
    return {"color": PALETTE[colour], "marker": MARKERS[(colour + rounds) % len(MARKERS)]}


def _errors(rows: pd.DataFrame) -> np.ndarray:
    return np.abs([rows["mean"] - rows["lower"], rows["upper"] - rows["mean"]])


def _by_method(axes: Axes, rows: pd.DataFrame, series: Sequence[str]) -> None:
    for index, name in enumerate(series):
        own = rows[rows["series"] == name]
        axes.errorbar(own["mean"], [index] * len(own), xerr=_errors(own), **_style(index))
    axes.set_yticks(range(len(series)), series)
    axes.set_ylim(len(series) - 0.5, -0.5)


def _along_axis(axes: Axes, rows: pd.DataFrame, axis: str, series: Sequence[str]) -> None:
    is_numeric = _is_numeric(rows[axis])
    values = pd.Index(rows[axis].unique())
    for index, name in enumerate(series):
        own = rows[rows["series"] == name]
        if is_numeric:
            own = own.sort_values(axis)
            x = own[axis].to_numpy()
        else:
            x = values.get_indexer(own[axis]) + 0.6 * ((index + 0.5) / len(series) - 0.5)
        line = "-" if is_numeric else "none"
        axes.errorbar(x, own["mean"], _errors(own), ls=line, label=name, **_style(index))
    axes.set_xlabel(literal(axis))
    labels = ["default" if pd.isna(value) else _text(value) for value in values]
    if not is_numeric:
        is_crowded = sum(map(len, labels)) > 24
        axes.set_xticks(range(len(values)), labels, rotation=30 * is_crowded)
        return
    if values.min() > 0 and values.max() >= 8 * values.min() and _is_geometric(values):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
        if len(values) <= MAX_TICKS:
            axes.set_xticks(values, labels)
            axes.set_xticks([], minor=True)


def _is_geometric(values: pd.Index) -> bool:
    """Say whether the values are spaced more evenly on a log scale than on a linear one."""
    steps, log_steps = np.diff(np.sort(values)), np.diff(np.log(np.sort(values)))
    return bool(log_steps.std() / log_steps.mean() <= steps.std() / steps.mean())

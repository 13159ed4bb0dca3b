"""Figure 4 of the CHOMP paper: from its equations, as published, and the two compared."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from chomp.plots import style
from chomp.studies.results import Results
from chomp.studies.tasks.localise_steps.figure4 import GROUP, QUANTILES, SIGNAL, digitised

MIXTURES = {"none": "No mixing", "realistic": "Realistic mixture", "uniform": "Uniform mixture"}
SELECTIONS = {"every_run": "all", "high_variance": "variance\n≥ 1", "low_mean": "mean\n≤ 0.01"}
ORDER_COLOURS = {1: style.SKY, 2: style.BLUE, 3: style.PURPLE, 4: style.GREEN}
OTHER_METHODS = {
    "group_lasso": ("Lasso", style.ORANGE),
    "refit": ("Refit", style.VERMILION),
    "oracle": ("Oracle", style.GREY),
}
SMALL = 6.5


def from_equations(results: Results) -> Figure:
    """Draw the four panels for CHOMP as the paper defines it, beside the other methods."""
    shown = ["chomp", *OTHER_METHODS]
    grid, spread, gains = (
        _only(results.table(name), shown)
        for name in ("recall_grid", "aurc_quantiles", "aurc_gains")
    )
    times = pd.DataFrame(columns=["method", "order", "seconds"])
    if any("timing" in cell.steps for cell in results.cells):
        times = _only(results.table("timing"), shown).dropna(subset="seconds")
    seconds = times.groupby(GROUP[1:], dropna=False, sort=False)["seconds"]
    columns = {name: seconds.quantile(level) for name, level in QUANTILES.items()}
    times = pd.DataFrame(columns | {"n": seconds.size()}).reset_index()
    grid = _only(grid, ["chomp", "refit"])
    return _four_panels(grid, spread, gains, times, times_title="Time on one thread")


def as_published(results: Results) -> Figure:
    """Draw the four panels for ``published``, with the lasso and the times from the paper."""
    grid, spread, gains = (
        _only(results.table(name), ["published"])
        for name in ("recall_grid", "aurc_quantiles", "aurc_gains")
    )
    lasso = _only(digitised("fig4b_aurc"), ["group_lasso"]).assign(is_digitised=True)
    spread = pd.concat([spread.assign(is_digitised=False), lasso])
    times = digitised("fig4d_seconds").assign(n=600)
    figure = _four_panels(grid, spread, gains, times, times_title="Time, digitised*")
    figure.supxlabel("* Digitised from Bohner and Sahani (2016); not run here.", fontsize=SMALL)
    return figure


def comparison(results: Results) -> Figure:
    """Draw our run of ``published`` against the digitised values."""
    table = results.table("comparison")
    figure = style.new_figure(2.9)
    panels = {
        "a  Recall in each cell": "panel == 'a'",
        "b  Mean AURC": "panel == 'b' and quantity == 'mean'",
        "c  Gain over order 1": "panel == 'c'",
    }
    for axes, (title, query) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        rows = table.query(query)
        for order, own in rows.groupby("order"):
            colour, size = ORDER_COLOURS[order], 5 if len(rows) > 50 else 16
            axes.scatter(own["paper"], own["ours"], size, color=colour, lw=0)
        middle = rows["paper"].mean() if len(rows) else 0
        axes.axline((middle, middle), slope=1, color=style.GREY, lw=0.6, zorder=0)
        errors = rows["difference"].abs()
        axes.set_title(f"{title}, n = {len(rows)}")
        note = f"|difference|\nmean {errors.mean():.3f}\nlargest {errors.max():.3f}"
        axes.text(0.04, 0.96, note, transform=axes.transAxes, va="top", fontsize=SMALL)
        axes.set(xlabel="Published figure", ylabel="Our run")
    orders = sorted(table["order"].unique())
    handles = [Patch(color=ORDER_COLOURS[order], label=f"R = {order}") for order in orders]
    figure.legend(handles=handles, loc="outside lower center", ncols=4)
    return figure


def _only(table: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    return table[table["method"].isin(methods)]


def _look(method: str, order: Any) -> tuple[str, str]:
    return OTHER_METHODS.get(method) or (f"R = {order:.0f}", ORDER_COLOURS[int(order)])


def _count(counts: pd.Series) -> str:
    if counts.empty:
        return "n = 0"
    low, high = counts.min(), counts.max()
    return f"n = {low:,}" + (f"–{high:,}" if high > low else "")


def _heading(panel: SubFigure, text: str) -> None:
    panel.suptitle(text, x=0.01, ha="left", fontsize=9, fontweight="bold")


def _four_panels(
    grid: pd.DataFrame,
    spread: pd.DataFrame,
    gains: pd.DataFrame,
    times: pd.DataFrame,
    *,
    times_title: str,
) -> Figure:
    figure = style.new_figure(8.2)
    top, middle, bottom = figure.subfigures(3, 1, height_ratios=[3.3, 2.5, 2.4], squeeze=False).flat
    left, right = bottom.subfigures(1, 2, width_ratios=[2.1, 1])
    _recall(top, grid[grid["mixture"] == "none"])
    _spread(middle, spread)
    _gains(left, gains)
    _heading(right, f"d  {times_title}")
    _times(right.subplots(), times)
    return figure


def _recall(panel: SubFigure, grid: pd.DataFrame) -> None:
    methods = list(grid.groupby(GROUP[1:], dropna=False, sort=False))
    totals = pd.Series([rows["n_sources"].sum() for _, rows in methods])
    _heading(panel, f"a  Sources found, no mixing ({_count(totals)} sources a method)")
    if not methods:
        return
    kurtoses, variances, means = (np.sort(grid[name].unique()) for name in SIGNAL)
    all_axes = panel.subplots(len(kurtoses), len(methods), sharex=True, sharey=True, squeeze=False)
    colours = colormaps["viridis"].with_extremes(bad="0.9")
    for column, (method, rows) in enumerate(methods):
        all_axes[0, column].set_title(_look(*method)[0], loc="center")
        all_axes[-1, column].set_xlabel("Signal variance")
        for axes, kurtosis in zip(all_axes[:, column], kurtoses, strict=True):
            own = rows[rows[SIGNAL[0]] == kurtosis]
            cells = own.pivot(index=SIGNAL[2], columns=SIGNAL[1], values="recall")
            cells = cells.reindex(index=means, columns=variances).astype(float)
            image = axes.imshow(cells, colours, vmin=0, vmax=1, origin="lower", aspect="auto")
            axes.set_xticks(range(0, len(variances), 3), [f"{v:.2g}" for v in variances[::3]])
            axes.set_yticks(range(len(means)), [f"{mean:g}" for mean in means], fontsize=SMALL)
            axes.tick_params(length=2)
            if column == 0:
                axes.set_ylabel(f"Kurtosis +{kurtosis:g}\nMean")
    panel.colorbar(image, ax=all_axes, label="Fraction found", aspect=30, pad=0.015)


def _by_mixture(panel: SubFigure, table: pd.DataFrame, **layout: Any) -> Iterator[tuple[Axes, Any]]:
    all_axes = panel.subplots(1, len(MIXTURES), sharey=True, **layout)
    for axes, (mixture, title) in zip(all_axes, MIXTURES.items(), strict=True):
        axes.set_title(title)
        yield axes, table[table["mixture"] == mixture]


def _spread(panel: SubFigure, spread: pd.DataFrame) -> None:
    _heading(panel, "b  AURC over fields: median ◆, mean –, central 68% and 95%")
    for axes, rows in _by_mixture(panel, spread):
        labels = []
        for x, row in enumerate(rows.to_dict("records")):
            label, colour = _look(row["method"], row["order"])
            axes.vlines(x, row["q02"], row["q98"], color=colour, lw=1)
            axes.vlines(x, row["q16"], row["q84"], color=colour, lw=7)
            axes.plot(x, row["median"], "D", color="white", mec=style.BLACK, mew=0.6)
            axes.plot(x, row["mean"], "_", color=style.BLACK, ms=12)
            mark = "*" if row.get("is_digitised") else ""
            labels.append(f"{label}{mark}\n{row['mean']:.3f}\n{row['n']:,}")
        axes.set_xticks(range(len(labels)), labels, fontsize=6)
        axes.set_xlim(-0.6, len(labels) - 0.4)
    first = panel.axes[0]
    first.set_ylabel("AURC")
    corner: dict[str, Any] = {
        "xycoords": "axes fraction",
        "textcoords": "offset points",
        "fontsize": 6,
    }
    first.annotate(" \nmean\nn", (0, 0), (-4, -7), ha="right", va="top", **corner)


def _gains(panel: SubFigure, gains: pd.DataFrame) -> None:
    _heading(panel, "c  Gain in AURC over R = 1, ± 2 SEM")
    orders = sorted(gains["order"].unique())
    width = 0.8 / max(1, len(orders))
    for axes, rows in _by_mixture(panel, gains, width_ratios=[3, 3, 1.3]):
        labels = []
        for x, (selection, own) in enumerate(rows.groupby("selection")):
            offsets = (np.searchsorted(orders, own["order"]) - (len(orders) - 1) / 2) * width
            colours = [ORDER_COLOURS[order] for order in own["order"]]
            bars = {"yerr": own["errorbar"], "error_kw": {"lw": 0.8}, "color": colours}
            axes.bar(x + offsets, own["gain"], width, **bars)
            labels.append(f"{SELECTIONS[selection]}\n{_count(own['n']).replace(' ', '')}")
        axes.set_xticks(range(len(labels)), labels, fontsize=6)
        axes.set_title(axes.get_title("left").removesuffix(" mixture"))
    panel.axes[0].set_ylabel("Mean gain")
    handles = [Patch(color=ORDER_COLOURS[order], label=f"R = {order:.0f}") for order in orders]
    panel.axes[-1].legend(handles=handles, handlelength=0.8, fontsize=SMALL, borderaxespad=0)


def _times(axes: Axes, times: pd.DataFrame) -> None:
    labels = []
    for x, row in enumerate(times.to_dict("records")):
        label, colour = _look(row["method"], row["order"])
        axes.vlines(x, row["q16"], row["q84"], color=colour, lw=7)
        axes.plot(x, row["median"], "D", color=colour, mec=style.BLACK, mew=0.6)
        labels.append(label)
    axes.set_xticks(range(len(labels)), labels, fontsize=SMALL)
    axes.set(yscale="log", ylabel="Seconds a field", xlim=(-0.6, len(labels) - 0.4))
    axes.set_title(f"{_count(times['n'])} a method")

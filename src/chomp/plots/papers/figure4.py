"""Figure 4 of the CHOMP paper, and a run's values against the published ones.

Every table has the columns ``name`` and ``colour``, which say how a row's method looks.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from chomp.plots.charts import FAILURE_MARK, count_text, em, figure_of_height, figure_width
from chomp.plots.palette import BLACK, GREY
from chomp.plots.text import finish, font, text_width
from chomp.plots.ticks import number_ticks

SIGNAL = ["signal_excess_kurtosis", "signal_variance", "signal_mean"]
_MIXTURES = {"none": "No mixing", "realistic": "Realistic mixture", "uniform": "Uniform mixture"}
_SELECTIONS = {"every_run": "all", "high_variance": "variance\n≥ 1", "low_mean": "mean\n≤ 0.01"}
_COMPARED = {"a": "Recall in each cell", "b": "Mean AURC", "c": "Gain over order 1"}


def draw_figure4(
    recall: pd.DataFrame,
    spread: pd.DataFrame,
    gains: pd.DataFrame,
    times: pd.DataFrame,
    *,
    spread_title: str,
    times_title: str,
    note: str = "",
) -> Figure:
    """Draw the four panels, each from its table."""
    figure = figure_of_height(74)
    top, middle, bottom = figure.subfigures(3, 1, height_ratios=[33, 25, 24], squeeze=False).flat
    left, right = bottom.subfigures(1, 2, width_ratios=[2.1, 1])
    _recall(top, recall)
    _heading(middle, f"b  {spread_title}")
    _spread(middle, spread)
    _gains(left, gains)
    _heading(right, f"d  {times_title}")
    _times(right.subplots(), times)
    return finish(figure, note=note)


def draw_comparison(table: pd.DataFrame) -> Figure:
    """Draw ``ours`` against ``paper`` for each ``panel`` of Figure 4."""
    figure = figure_of_height(23)
    for axes, (panel, title) in zip(figure.subplots(1, 3), _COMPARED.items(), strict=True):
        rows = table[table["panel"] == panel].dropna(subset="ours")
        size = 5 if panel == "a" else 16
        axes.scatter(rows["paper"], rows["ours"], size, color=list(rows["colour"]), lw=0)
        middle = rows["paper"].mean() if len(rows) else 0
        axes.axline((middle, middle), slope=1, color=GREY, lw=0.6, zorder=0)
        errors = (rows["ours"] - rows["paper"]).abs()
        if len(rows):
            note = f"|difference|\nmean {errors.mean():.3f}\nlargest {errors.max():.3f}"
            axes.text(0.04, 0.96, note, transform=axes.transAxes, va="top", fontsize="small")
        axes.set(title=f"{panel}  {title}, n = {len(rows)}")
        axes.set(xlabel="Published figure", ylabel="Our run")
        number_ticks(axes.xaxis)
        number_ticks(axes.yaxis)
    looks = table.drop_duplicates("name")[["name", "colour"]].itertuples(index=False)
    return finish(
        figure, legend=[Line2D([], [], ls="", marker="o", c=c, label=n) for n, c in looks]
    )


def _heading(panel: SubFigure, text: str) -> None:
    panel.suptitle(text, x=0.01, ha="left", fontsize=em(1.1), fontweight="bold")


def _recall(panel: SubFigure, grid: pd.DataFrame) -> None:
    totals = grid.groupby("name", sort=False)["n_sources"].sum()
    _heading(panel, f"a  Sources found, no mixing ({count_text(totals)} sources a method)")
    if grid.empty:
        return
    kurtoses, variances, means = (np.sort(grid[name].unique()) for name in SIGNAL)
    all_axes = panel.subplots(len(kurtoses), len(totals), squeeze=False)
    colours = colormaps["viridis"].with_extremes(bad="0.9")
    for column, (name, rows) in enumerate(grid.groupby("name", sort=False)):
        all_axes[0, column].set_title(name, loc="center")
        for axes, kurtosis in zip(all_axes[:, column], kurtoses, strict=True):
            own = rows[rows[SIGNAL[0]] == kurtosis]
            cells = own.pivot(index=SIGNAL[2], columns=SIGNAL[1], values="recall")
            cells = cells.reindex(index=means, columns=variances).astype(float)
            image = axes.imshow(cells, colours, vmin=0, vmax=1, origin="lower", aspect="auto")
            axes.set_xticks(range(0, len(variances), 3), [f"{v:.2g}" for v in variances[::3]])
            axes.set_yticks(range(len(means)), [f"{mean:g}" for mean in means])
            axes.tick_params(length=2, labelsize="small")
            axes.set_xlabel("Signal variance")
            axes.set_ylabel(f"Kurtosis +{kurtosis:g}\nMean", fontsize="small")
            axes.label_outer()
    panel.colorbar(image, ax=all_axes, label="Fraction found", aspect=30, pad=0.015)


def _by_mixture(panel: SubFigure, table: pd.DataFrame, **layout: Any) -> Iterator[tuple[Axes, Any]]:
    all_axes = panel.subplots(1, len(_MIXTURES), sharey=True, **layout)
    for axes, (mixture, title) in zip(all_axes, _MIXTURES.items(), strict=True):
        axes.set_title(title)
        yield axes, table[table["mixture"] == mixture]


def _name_columns(axes: Axes, labels: Sequence[str], share: float) -> None:
    """Label the columns of a panel that takes this share of the figure, upright if crowded."""
    axes.set_xlim(-0.6, max(1, len(labels)) - 0.4)
    small = font()
    small.set_size(em(0.75))
    widest = max((text_width(label, small) for label in labels), default=0)
    is_crowded = len(labels) * widest > share * figure_width()
    labels = [label.replace("\n", ": ") if is_crowded else label for label in labels]
    axes.set_xticks(range(len(labels)), labels, fontproperties=small, rotation=90 * is_crowded)


def _spread(panel: SubFigure, spread: pd.DataFrame) -> None:
    for axes, rows in _by_mixture(panel, spread):
        for x, row in enumerate(rows.to_dict("records")):
            axes.vlines(x, row["q02"], row["q98"], color=row["colour"], lw=em(0.125))
            axes.vlines(x, row["q16"], row["q84"], color=row["colour"], lw=em(0.9))
            axes.plot(x, row["median"], "D", color="white", mec=BLACK, mew=0.6)
            axes.plot(x, row["mean"], "_", color=BLACK, ms=em(1.5))
            if row["n_failed"] > 0:
                axes.plot(x, 1, transform=axes.get_xaxis_transform(), color=BLACK, **FAILURE_MARK)
        means = rows["mean"].map("{:.3f}".format).where(rows["mean"].notna(), "–")
        _name_columns(axes, [f"{n}\n{m}" for n, m in zip(rows["name"], means, strict=True)], 0.3)
    panel.axes[0].set_ylabel("AURC")


def _gains(panel: SubFigure, gains: pd.DataFrame) -> None:
    _heading(panel, "c  Gain in AURC over R = 1, ± 2 SEM")
    colours = dict(zip(gains["name"], gains["colour"], strict=True))
    width = 0.8 / max(1, len(colours))
    offsets = {name: (i - (len(colours) - 1) / 2) * width for i, name in enumerate(colours)}
    for axes, rows in _by_mixture(panel, gains, width_ratios=[3, 3, 1.3]):
        labels = []
        for x, (selection, own) in enumerate(rows.groupby("selection")):
            bars = {"yerr": own["errorbar"], "error_kw": {"lw": 0.8}, "color": own["colour"]}
            axes.bar(x + own["name"].map(offsets), own["gain"], width, **bars)
            labels.append(f"{_SELECTIONS[selection]}\n{count_text(own['n']).replace(' ', '')}")
        axes.set_xticks(range(len(labels)), labels, fontsize=em(0.75))
        axes.set_title(axes.get_title("left").removesuffix(" mixture"))
    panel.axes[0].set_ylabel("Mean gain")
    handles = [Patch(color=colour, label=name) for name, colour in colours.items()]
    legend = panel.axes[0].legend(
        handles=handles, loc="upper left", handlelength=0.8, fontsize="small", borderaxespad=0
    )
    legend.set_in_layout(False)
    panel.axes[0].margins(y=0.2)


def _times(axes: Axes, times: pd.DataFrame) -> None:
    for x, row in enumerate(times.to_dict("records")):
        axes.vlines(x, row["q16"], row["q84"], color=row["colour"], lw=em(0.9))
        axes.plot(x, row["median"], "D", color="white", mec=BLACK, mew=0.6)
    _name_columns(axes, list(times["name"]), 0.24)
    axes.set(ylabel="Time a field (s)", title=f"{count_text(times['n'])} a method")
    if len(times):
        axes.set_yscale("log")
        number_ticks(axes.yaxis)

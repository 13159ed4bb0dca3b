"""The figures of the tasks ``deconvolve`` and ``chain``."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chomp.plots.examples import (
    condition_of,
    draw_excerpt,
    first_trials,
    method_of,
    nothing_to_show,
)
from chomp.plots.style import GREEN, GREY, PURPLE, new_figure
from chomp.plots.traces import add_legend, draw_spikes, trace_panels
from chomp.studies.results import Results
from chomp.studies.tables import mean_interval
from chomp.studies.trial import Record

MOST_METHODS = 12


def methods(results: Results) -> Figure:
    """Draw one trace, and each method's spikes."""
    if not (conditions := first_trials(results)):
        return nothing_to_show()
    shown = conditions[len(conditions) // 2][:MOST_METHODS]
    first_cell, first = shown[0]
    times = np.arange(len(first["trace"])) / first_cell.scene["frame_rate"]
    figure = new_figure(1.6 + 0.75 * len(shown))
    top, *panels = figure.subplots(1 + len(shown), sharex=True)
    top.plot(times, first["trace"][:, 0], color=GREY, lw=0.6)
    top.set(
        title=" with ".join(filter(None, ["A trace", condition_of(results, first_cell)])), xmargin=0
    )
    for axes, (cell, record) in zip(panels, shown, strict=True):
        marked = times[record["true_spikes"][:, 0] > 0]
        draw_spikes(axes, times, record["spikes"][:, 0], marked, "true spikes")
        scores = [row.get("correlation_40ms", np.nan) for row in results.rows(cell, "trials")]
        mean, _, _, n = mean_interval(scores)
        axes.set(title=method_of(results, cell), xmargin=0)
        axes.set_title(f"r = {mean:.2f}, n = {n:,}", loc="right")
    panels[-1].set_xlabel("Time (s)")
    add_legend(figure)
    return figure


def chain(results: Results) -> Figure:
    """Draw one field's sources, and the traces and spikes of the first few found."""
    if not (conditions := first_trials(results)):
        return nothing_to_show()
    cell, record = conditions[len(conditions) // 2][0]
    n_shown = record["trace"].shape[1]
    figure = new_figure(2.6 + 1.1 * n_shown)
    grid = figure.add_gridspec(2, height_ratios=(1.8, 0.5 + 1.1 * n_shown))
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    _draw_field(field := above.subplots(), record)
    labels = method_of(results, cell), condition_of(results, cell), "n = 1 field"
    field.set_title(", ".join(filter(None, labels)))
    if n_shown:
        panels = trace_panels(below, n_shown)
        draw_excerpt(panels, cell, record, cell.scene["frame_rate"], "true spikes")
        for (upper, _), location in zip(panels, record["locations"].tolist(), strict=False):
            upper.set_title(f"The source at {', '.join(map(str, location))}")
    add_legend(figure)
    return figure


def _draw_field(axes: Axes, record: Record) -> None:
    """A volume is shown by its largest value over planes."""
    spread = record["spread"]
    if spread.ndim == 1:
        axes.plot(spread, color=GREY, lw=0.8)
        axes.set(xlabel="Position", ylabel="Standard deviation", xmargin=0)
    else:
        axes.imshow(spread.reshape(-1, *spread.shape[-2:]).max(axis=0), "gray")
    marks = ("true_locations", "o", GREEN, "true sources"), ("locations", "x", PURPLE, "found")
    for key, marker, colour, label in marks:
        x = record[key][:, -1]
        y = np.full(len(x), 1.1 * spread.max()) if spread.ndim == 1 else record[key][:, -2]
        axes.plot(x, y, marker, color=colour, fillstyle="none", ms=6, mew=0.8, label=label)

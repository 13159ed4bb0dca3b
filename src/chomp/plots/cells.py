"""The cells of a movie over its mean image, and their traces."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from chomp.imaging.outlines import boundary_loops
from chomp.plots.style import BLUE, GREY, ORANGE, SKY, VERMILION, literal, new_figure, styled
from chomp.results import counted

if TYPE_CHECKING:
    from chomp.imaging.analysis import Analysis
    from chomp.imaging.results import Cells
    from chomp.imaging.traces import Traces

_MAX_TRACES = 20
_MAX_NAMES = 60  # more would cover the image
_GREY_PERCENTILES = (0.5, 99.7)


@styled()
def draw_cells(cells: "Cells") -> Figure:
    """Outline the cells over the mean image."""
    n_rows, n_columns = cells.field_shape
    figure = new_figure(np.clip(5 * n_rows / n_columns + 0.6, 2, 6), 5.5)
    _draw_field(figure.subplots(), cells, n_named=len(cells) if len(cells) <= _MAX_NAMES else 0)
    return figure


@styled()
def draw_traces(traces: "Traces", frame_rate: float) -> Figure:
    """Stack the ΔF/F of the first cells."""
    figure = new_figure(4.2)
    shown = np.arange(min(traces.dff.shape[1], _MAX_TRACES))
    _draw_stack(figure.subplots(), traces.dff, frame_rate, shown.astype(str), BLUE)
    return figure


@styled()
def draw_analysis(analysis: "Analysis") -> Figure:
    """Draw the cells beside the first of their traces, with each one's fit and events."""
    cells, traces, spikes = analysis.cells, analysis.traces, analysis.spikes
    figure = new_figure(3.6)
    field, stack = figure.subplots(1, 2, width_ratios=(4, 5))
    names = cells.names[:_MAX_TRACES]
    _draw_field(field, cells, n_named=len(names))
    spacing = _draw_stack(stack, traces.dff, traces.frame_rate, names, "0.75")
    times = np.arange(len(traces.dff)) / traces.frame_rate
    events = spikes.event_columns
    for cell in range(len(names)):
        fit = np.where(np.isnan(traces.dff[:, cell]), np.nan, spikes.denoised[:, cell])
        stack.plot(times, fit - cell * spacing, color=BLUE, linewidth=0.7)
        own = events["time_s"][events["trace"] == cell]
        below = np.full(len(own), -(cell + 0.2) * spacing)
        stack.plot(own, below, "|", color=VERMILION, markersize=2, markeredgewidth=0.6)
    return figure


def _draw_field(axes: Axes, cells: "Cells", n_named: int) -> None:
    low, high = np.nanpercentile(cells.mean_image, _GREY_PERCENTILES)
    axes.imshow(cells.mean_image, cmap="gray", vmin=low, vmax=high)
    rois = cells.rois()
    for kind, colour, chosen in (("active", ORANGE, cells.active), ("silent", SKY, ~cells.active)):
        loops = [
            np.array(loop) - 0.5  # from the corners of pixels to their centres
            for cell in np.flatnonzero(chosen)
            for loop in boundary_loops(rois[cell].pixels)
        ]
        label = f"{chosen.sum():,} {kind}"
        outlines = PolyCollection(loops, facecolor="none", edgecolor=colour, lw=0.6, label=label)
        axes.add_collection(outlines, autolim=False)
    for cell in range(n_named):
        row, column = cells.locations[cell]
        name = literal(cells.names[cell])
        text = axes.text(column, row, name, color="white", size=6, ha="center", va="center")
        text.set(clip_on=True, path_effects=[withStroke(linewidth=1.2, foreground="black")])
    axes.set(xlabel="column", ylabel="row")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)


def _draw_stack(
    axes: Axes, dff: np.ndarray, frame_rate: float, names: np.ndarray, colour: str
) -> float:
    """Draw as many traces as there are names, one below another, and return their spacing."""
    shown, n_cells = dff[:, : len(names)], dff.shape[1]
    ranges = np.fmax.reduce(shown) - np.fmin.reduce(shown)
    spacing = float(f"{np.median(ranges[ranges > 0]):.1g}") if (ranges > 0).any() else 1.0
    offsets = -spacing * np.arange(len(names))
    if len(names):
        axes.plot(np.arange(len(dff)) / frame_rate, shown + offsets, color=colour, linewidth=0.5)
    axes.set_yticks(offsets, map(literal, names))
    axes.set(xlabel="time (s)", ylabel="cell", xlim=(0, len(dff) / frame_rate))
    first = f"the first {len(names)} of " * (len(names) < n_cells)
    axes.set_title(f"ΔF/F of {first}{counted(n_cells, 'cell')}")
    axes.set_title(f"offset by {spacing:g}", loc="right", color=GREY)
    return spacing

"""Traces with their fits, bounds and spikes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from numpy.typing import ArrayLike

from chomp.deconvolution.result import Deconvolution
from chomp.plots.style import BLACK, BLUE, SKY, VERMILION, literal, new_figure, styled
from chomp.results import counted

MOST_TRACES = 6
MOST_FRAMES = 3000
PALE = "#BBBBBB"


def trace_panels(figure: FigureBase, n_traces: int) -> list[tuple[Axes, Axes]]:
    """Add a panel for each trace, with a low one beneath it for its spikes."""
    panels = figure.subplots(2 * n_traces, sharex=True, height_ratios=(3, 1) * n_traces)
    for axes in panels[:-1]:
        axes.tick_params(bottom=False)
        axes.spines["bottom"].set_visible(False)
    for axes in panels[1::2]:
        axes.locator_params("y", nbins=1)
    panels[-1].set_xlabel("Time (s)")
    return list(zip(panels[::2], panels[1::2], strict=True))


def draw_fit(
    axes: Axes, times: np.ndarray, trace: np.ndarray, fit: Sequence[np.ndarray], confidence: float
) -> None:
    """Draw a trace under its fit, which is the denoised trace and its lower and upper bounds."""
    denoised, lower, upper = fit
    axes.plot(times, trace, color=PALE, lw=0.5, label="trace", zorder=1)
    axes.plot(times, denoised, color=BLUE, lw=0.7, label="denoised", zorder=3)
    label = f"{100 * confidence:g}% bounds"
    axes.fill_between(times, lower, upper, color=SKY, alpha=0.6, lw=0, label=label, zorder=2)
    axes.margins(x=0)


def draw_spikes(
    axes: Axes, times: np.ndarray, spikes: np.ndarray, marked: np.ndarray, mark_label: str
) -> None:
    """Draw the activity, with a mark above it at each of the ``marked`` times."""
    axes.plot(times, spikes, color=VERMILION, lw=0.7, label="spikes")
    top = np.full(len(marked), 1.3 * (spikes.max() or 1))
    axes.plot(
        marked, top, "|", color=BLACK, mew=0.7, label=mark_label, clip_on=False, in_layout=False
    )


def add_legend(figure: Figure, most_columns: int = 7) -> None:
    """Name each labelled line once, beneath the figure."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=most_columns)


@styled()
def draw_deconvolution(
    traces: ArrayLike | None, found: Deconvolution, names: Sequence[str] | None = None
) -> Figure:
    """Draw the start of a few traces, spread evenly from the most events to the fewest."""
    events, statuses, n_frames = found.event_columns, found.per_trace["status"], len(found.spikes)
    names = [f"Trace {index}" for index in range(len(statuses))] if names is None else names
    traces = np.broadcast_to(np.nan, found.spikes.shape) if traces is None else np.asarray(traces)
    if traces.shape != found.spikes.shape:
        raise ValueError(f"`traces` must be shaped {found.spikes.shape}, not {traces.shape}")
    series = traces, found.denoised, found.denoised_lower, found.denoised_upper, found.spikes
    counts = np.bincount(events["trace"], minlength=len(names))
    ranks = np.linspace(0, len(names) - 1, min(len(names), MOST_TRACES)).astype(int)
    shown = np.sort(np.argsort(-counts, kind="stable")[ranks])
    times = np.arange(min(n_frames, MOST_FRAMES)) / found.frame_rate
    figure = new_figure(0.9 + 1.25 * len(shown))
    for index, (upper, lower) in zip(shown, trace_panels(figure, len(shown)), strict=True):
        trace, *fit, spikes = (each.reshape(n_frames, -1)[: len(times), index] for each in series)
        draw_fit(upper, times, trace, fit, found.confidence)
        own = (events["trace"] == index) & (events["frame"] < len(times))
        draw_spikes(lower, times, spikes, events["time_s"][own], "tested events")
        outcome = f"{counted(counts[index], 'event')} in all"
        if statuses[index] != "ok":
            outcome = statuses[index].replace("_", " ")
        upper.set_title(f"{literal(names[index][:60])}: {outcome}")
    figure.suptitle(f"{len(shown)} of {len(names):,} traces; {len(times):,} of {n_frames:,} frames")
    add_legend(figure)
    return figure

"""One trial: its truth against each method's answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D

from chomp.plots.charts import em, figure_of_height, figure_width
from chomp.plots.palette import BLACK, GREY
from chomp.plots.text import finish, labelled_artists
from chomp.plots.ticks import number_ticks
from chomp.plots.traces import PALE, draw_fit, draw_spikes, trace_panels

_LEAST_IMAGE_EM = 19
_TRUE_SOURCE: dict[str, Any] = {
    "marker": "o",
    "ls": "",
    "ms": 7,
    "fillstyle": "none",
    "mew": 0.7,
    "color": BLACK,
}


@dataclass(frozen=True)
class Answer:
    """What one method returned, and its scores as text."""

    name: str
    colour: str
    values: np.ndarray
    scores: str = ""

    @property
    def title(self) -> str:
        """The name and the scores."""
        return ": ".join(filter(None, [self.name, self.scores]))


@dataclass(frozen=True)
class Field:
    """An image of one to three dimensions, what it shows, and the true locations in it."""

    image: np.ndarray
    name: str
    true: np.ndarray


@dataclass(frozen=True)
class Excerpt:
    """A trace with its fit, which is the denoised trace and its bounds, and its spikes."""

    title: str
    times: np.ndarray
    trace: np.ndarray
    fit: Sequence[np.ndarray]
    confidence: float
    spikes: np.ndarray
    true_times: np.ndarray
    truth_label: str = "true spikes"


def draw_locations(field: Field, answers: Sequence[Answer], *, title: str, note: str) -> Figure:
    """Draw the true locations and each method's, over the field's image."""
    image = field.image
    if image.ndim == 1:
        figure = figure_of_height(11 + 3.2 * len(answers))
        _draw_lines(figure, field, answers)
    else:
        n_panels = max(1, len(answers))
        n_columns = min(n_panels, max(1, int(figure_width() // em(_LEAST_IMAGE_EM))))
        n_rows = -(-n_panels // n_columns)
        aspect = np.clip(image.shape[-2] / image.shape[-1], 0.3, 1.5)
        height = min(aspect * figure_width() / n_columns / em(1), 45)
        figure = figure_of_height(n_rows * (height + 3))
        for index, answer in enumerate(answers or [Answer("", BLACK, field.true[:0])]):
            _draw_image(figure.add_subplot(n_rows, n_columns, index + 1), field, answer)
    return finish(figure, title=title, legend=_source_legend(field), note=note)


def _source_legend(field: Field) -> list[Line2D]:
    found = Line2D([], [], marker="x", ls="", color=BLACK, label="found")
    if field.image.ndim == 1:
        return [Line2D([], [], marker="|", ls="", ms=9, color=GREY, label="true sources"), found]
    shade = Line2D([], [], marker="s", ls="", ms=6, color=GREY, label=field.name.lower())
    return [Line2D([], [], label="true sources", **_TRUE_SOURCE), found, shade]


def _draw_lines(figure: FigureBase, field: Field, answers: Sequence[Answer]) -> None:
    true = field.true
    top, *panels = figure.subplots(
        1 + len(answers), sharex=True, height_ratios=[6] + [1] * len(answers), squeeze=False
    ).flat
    top.plot(field.image, color=BLACK, lw=0.7)
    top.set(ylabel=field.name, xmargin=0)
    for axes in (top, *panels):
        axes.vlines(true[:, 0], 0, 1, PALE, lw=0.8, transform=axes.get_xaxis_transform(), zorder=0)
    for axes, answer in zip(panels, answers, strict=True):
        places = answer.values[:, 0]
        axes.plot(places, np.zeros(len(places)), "x", color=answer.colour, ms=4.5)
        axes.set_yticks([])
        axes.set_title(answer.title, pad=2)
        axes.spines["left"].set_visible(False)
    [top, *panels][-1].set_xlabel("Position (pixels)")


def _draw_image(axes: Axes, field: Field, answer: Answer) -> None:
    """A volume is shown by its largest value over planes."""
    image, true = field.image, field.true
    flat = image.reshape(-1, *image.shape[-2:]).max(axis=0)
    low, high = np.nanpercentile(flat, [0.5, 99.9])
    axes.imshow(flat, "gray_r", vmin=low, vmax=low + 1.6 * (high - low))  # pale, under the marks
    axes.plot(true[:, -1], true[:, -2], **_TRUE_SOURCE)
    axes.plot(answer.values[:, -1], answer.values[:, -2], "x", color=answer.colour, ms=4.5, mew=1.1)
    axes.set(title=answer.title, xlabel="Column", ylabel="Row")
    axes.locator_params(integer=True)


def draw_spike_trains(
    times: np.ndarray,
    trace: np.ndarray,
    true_times: np.ndarray,
    answers: Sequence[Answer],
    *,
    title: str,
    note: str,
) -> Figure:
    """Draw one trace, and each method's spikes beneath the true ones."""
    figure = figure_of_height(11 + 6.5 * len(answers))
    top, *panels = figure.subplots(1 + len(answers), sharex=True, squeeze=False).flat
    top.plot(times, trace, color=GREY, lw=0.6)
    top.set(ylabel="Trace", xmargin=0)
    for axes, answer in zip(panels, answers, strict=True):
        axes.plot(times, answer.values, color=answer.colour, lw=0.7)
        axes.set(title=answer.title, ylabel="Spikes", xmargin=0, ymargin=0.15)
    for axes in (top, *panels):
        edge = {"transform": axes.get_xaxis_transform(), "mew": 0.7, "label": "true spikes"}
        axes.plot(true_times, np.full(len(true_times), 0.95), "|", color=BLACK, **edge)
    [top, *panels][-1].set_xlabel("Time (s)")
    return finish(figure, title=title, legend=labelled_artists(figure), note=note)


def draw_states(
    columns: Mapping[str, tuple[Mapping[int, np.ndarray], Sequence[Answer]]],
    *,
    title: str = "",
    note: str = "",
) -> Figure:
    """Draw true states under their estimates, in a column of panels for each title.

    Each column has the true states by number, and answers with a column for each of those.
    """
    n_states = max(len(states) for states, _ in columns.values())
    figure = figure_of_height(6 + 11 * n_states)
    grid = figure.subplots(n_states, len(columns), sharex="col", squeeze=False)
    for panels, (heading, (states, answers)) in zip(grid.T, columns.items(), strict=True):
        for index, (axes, (number, true)) in enumerate(zip(panels, states.items(), strict=False)):
            axes.plot(true, color=PALE, lw=3, label="truth")
            axes.set(ylabel=f"State {number}", xmargin=0)
            for rank, answer in enumerate(answers):
                on_top = 3 - rank / len(answers)
                look = {"color": answer.colour, "label": answer.name, "zorder": on_top}
                axes.plot(answer.values[:, index], lw=0.8, **look)
        panels[0].set_title("\n".join(filter(None, [heading, *(a.title for a in answers)])))
        panels[-1].set_xlabel("Frame")
    return finish(figure, title=title, legend=labelled_artists(figure), note=note)


def draw_excerpts(excerpts: Sequence[Excerpt], *, title: str, note: str) -> Figure:
    """Draw traces with their fits and spikes."""
    figure = figure_of_height(4 + 11 * len(excerpts))
    _draw_excerpts(figure, excerpts)
    return finish(figure, title=title, legend=labelled_artists(figure), note=note)


def draw_chain(
    field: Field,
    answer: Answer,
    excerpts: Sequence[Excerpt],
    *,
    title: str,
    note: str,
) -> Figure:
    """Draw the sources that a method found, and beneath them the traces of a few."""
    heights = [15 if field.image.ndim == 1 else 28, 3 + 10 * len(excerpts)]
    figure = figure_of_height(sum(heights))
    above, below = figure.subfigures(2, height_ratios=heights, squeeze=False).flat
    if field.image.ndim == 1:
        _draw_lines(above, field, [answer])
    else:
        _draw_image(above.subplots(), field, answer)
    if excerpts:
        _draw_excerpts(below, excerpts)
    legend = [*_source_legend(field), *labelled_artists(figure)]
    return finish(figure, title=title, legend=legend, note=note)


def _draw_excerpts(figure: FigureBase, excerpts: Sequence[Excerpt]) -> None:
    for (upper, lower), part in zip(trace_panels(figure, len(excerpts)), excerpts, strict=True):
        draw_fit(upper, part.times, part.trace, part.fit, part.confidence)
        draw_spikes(lower, part.times, part.spikes, part.true_times, part.truth_label)
        upper.set_title(part.title)
        number_ticks(lower.yaxis, [0, float(f"{part.spikes.max():.1g}") or 1])


def draw_message(message: str) -> Figure:
    """Return a figure that only says why there is nothing to draw."""
    return finish(figure_of_height(2), title=message)

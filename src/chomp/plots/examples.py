"""Pick the example trials that the figures of deconvolution show."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chomp.plots.style import literal, new_figure
from chomp.plots.traces import draw_fit, draw_spikes
from chomp.studies.results import Cell, Results
from chomp.studies.store import FAILURE
from chomp.studies.trial import Record


def first_trials(results: Results) -> list[list[tuple[Cell, Record]]]:
    """Return each method's first trial, which keeps an excerpt, by condition."""
    conditions: dict[int, list[tuple[Cell, Record]]] = {}
    for cell in results.cells:
        record = next(results.rows(cell, "trials", arrays=True))
        if FAILURE not in record:
            conditions.setdefault(cell.columns["condition"], []).append((cell, record))
    return list(conditions.values())


def nothing_to_show() -> Figure:
    """Return the figure of a sweep whose example trials all failed."""
    figure = new_figure(1)
    figure.suptitle("No trial to show: trials.csv gives the reasons")
    return figure


def describe(values: Mapping[str, Any]) -> str:
    """Return settings as a label; a method stands by its name alone."""
    words = (
        ("" if name == "method" else f"{name} ") + (f"{v:g}" if isinstance(v, float) else str(v))
        for name, v in values.items()
        if v is not None and v == v
    )
    return literal(", ".join(words))


def condition_of(results: Results, cell: Cell) -> str:
    """Describe the values of the axes."""
    return describe({axis: cell.columns[axis] for axis in results.axes})


def method_of(results: Results, cell: Cell) -> str:
    """Describe the method, with the settings that tell its variants apart."""
    others = ("condition", *results.axes)
    return describe({name: value for name, value in cell.columns.items() if name not in others})


def draw_excerpt(
    panels: list[tuple[Axes, Axes]], cell: Cell, record: Record, frame_rate: float, truth: str
) -> None:
    """Draw each trace of a record's excerpt with its fit and spikes, and mark the true ones."""
    times = np.arange(len(record["trace"])) / frame_rate
    for index, (upper, lower) in enumerate(panels):
        fit = [record[f"denoised{end}"][:, index] for end in ("", "_lower", "_upper")]
        draw_fit(
            upper, times, record["trace"][:, index], fit, cell.method["settings"]["confidence"]
        )
        marked = times[record["true_spikes"][:, index] != 0]
        draw_spikes(lower, times, record["spikes"][:, index], marked, truth)

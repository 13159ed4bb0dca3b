"""How the error of compressed deconvolution depends on the measurements and on their noise.

A row's ``name`` and ``colour`` say which series it belongs to.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from chomp.plots.charts import FAILURE_MARK, figure_of_height
from chomp.plots.comparisons import markers_for
from chomp.plots.palette import GREY
from chomp.plots.text import finish, labelled_artists
from chomp.plots.ticks import number_ticks


def draw_transition(points: pd.DataFrame, note: str) -> Figure:
    """Draw the error against ``measurements`` in a frame, and ``per_innovation``."""
    figure = figure_of_height(22)
    panels = figure.subplots(1, 2, sharey=True)
    series = points.sort_values("measurements", kind="stable").groupby("name", sort=False)
    colours = list(series["colour"].first())
    for (name, rows), colour, marker in zip(series, colours, markers_for(colours), strict=True):
        for axes, x in zip(panels, (rows["measurements"], rows["per_innovation"]), strict=True):
            axes.plot(x, rows["mean"], marker=marker, color=colour, label=name)
            axes.vlines(x, rows["lower"], rows["upper"], colour, lw=0.8)
            failed = x[rows["n_failed"] > 0]
            edge = axes.get_xaxis_transform()
            axes.plot(failed, np.ones(len(failed)), transform=edge, color=colour, **FAILURE_MARK)
    panels[0].set(xlabel="Measurements per frame, $n_t$", ylabel="Relative error", ylim=(0, None))
    panels[1].set(xlabel="Measurements per innovation, $n_t / s_t$", xscale="log")
    for axes in panels:
        number_ticks(axes.xaxis)
    return finish(figure, legend=labelled_artists(figure), note=note)


def draw_noise(trials: pd.DataFrame, note: str) -> Figure:
    """Draw each trial's ``error_norm`` against its ``noise_norm``, and the ``fitted`` error."""
    figure = figure_of_height(28)
    axes = figure.subplots()
    series = trials.sort_values("noise_norm").groupby("name", sort=False)
    colours = list(series["colour"].first())
    for (name, rows), colour, marker in zip(series, colours, markers_for(colours), strict=True):
        axes.loglog(rows["noise_norm"], rows["error_norm"], marker, color=colour, label=name)
        axes.loglog(rows["noise_norm"], rows["fitted"], color=colour, lw=0.8)
    ends = trials["noise_norm"].agg(["min", "max"]).to_numpy()
    above_all = 2 * (trials["error_norm"] / trials["noise_norm"]).max()
    axes.loglog(ends, above_all * ends, "--", color=GREY, lw=0.8, label="slope 1")
    axes.set(xlabel=r"Noise, mean $\|v_t\|_2$", ylabel=r"Error, mean $\|x_t - \hat x_t\|_2$")
    number_ticks(axes.xaxis)
    number_ticks(axes.yaxis)
    return finish(figure, legend=labelled_artists(figure), note=note)

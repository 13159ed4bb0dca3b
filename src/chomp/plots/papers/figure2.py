"""Figure 2 of the CHOMP paper: two sources of one shape, told apart by their cumulants."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from matplotlib.figure import Figure

from chomp.plots.charts import figure_of_height
from chomp.plots.palette import BLACK, BLUE, GREY, VERMILION

_SOURCES = {"High mean and skewness": BLUE, "High variance": VERMILION}
_ORDERS = ("Mean", "Covariance", "Third cumulant", "Fourth cumulant")
_N_FRAMES_SHOWN = 12
_BAR_WIDTH = 0.4


def draw_figure2(
    frames: np.ndarray, centres: Sequence[int], radius: int, tensors: Sequence[np.ndarray]
) -> Figure:
    """Draw ``(n_frames, n_pixels)`` frames with two sources, and the cumulants at each.

    ``tensors`` holds orders 1 to 4, each shaped ``(2, n_atoms, ..., n_atoms)``.
    """
    figure = figure_of_height(38)
    top, bottom = figure.subfigures(2, 1, squeeze=False).flat
    heading = {"x": 0.01, "ha": "left", "fontsize": "medium", "fontweight": "bold"}

    title = f"a  {_N_FRAMES_SHOWN} frames (thin) and the mean of n = {len(frames):,} (thick)"
    top.suptitle(title, **heading)
    axes = top.subplots()
    axes.plot(frames[:_N_FRAMES_SHOWN].T, color=GREY, lw=0.4)
    axes.plot(frames.mean(axis=0), color=BLACK, lw=1.8, label="mean")
    for centre, (label, colour) in zip(centres, _SOURCES.items(), strict=True):
        axes.axvspan(centre - radius, centre + radius, color=colour, alpha=0.12, lw=0)
        place = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "top"}
        axes.text(centre, 0.98, label, color=colour, **place)
    axes.set(xlabel="Position (pixels)", ylabel="Intensity", xmargin=0, ymargin=0.15)

    bottom.suptitle("b  Cumulants of the projections at the two sources", **heading)
    panels = bottom.subplots(1, len(tensors), width_ratios=[pair.ndim for pair in tensors])
    for axes, name, pair in zip(panels, _ORDERS, tensors, strict=True):
        entries = list(combinations_with_replacement(range(pair.shape[1]), pair.ndim - 1))
        for side, tensor, (label, colour) in zip((-1, 1), pair, _SOURCES.items(), strict=True):
            places = np.arange(len(entries)) + side * _BAR_WIDTH / 2
            heights = [tensor[entry] for entry in entries]
            axes.bar(places, heights, _BAR_WIDTH, color=colour, label=label)
        axes.axhline(0, color=BLACK, lw=0.6)
        axes.set_xticks(range(len(entries)), ["".join(str(k + 1) for k in e) for e in entries])
        axes.set(title=name, xlabel="Atoms")
    return figure

"""Read the plotted values back out of a figure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.figure import Figure


def plotted_values(figure: Figure) -> pd.DataFrame:
    """Return the ``x`` and ``y`` of every line, marker and bar, by ``panel`` and ``series``.

    Panels are numbered from 0. A series goes by its label, or else by its number in the panel.
    """
    tables = [pd.DataFrame(columns=["panel", "series", "x", "y"])]
    for panel, axes in enumerate(figure.axes):
        for number, (artist, points) in enumerate(_series(axes)):
            label = str(artist.get_label() or "_")
            series = str(number) if label.startswith("_") else label
            x, y = np.reshape(points, (-1, 2)).T
            tables.append(pd.DataFrame({"panel": panel, "series": series, "x": x, "y": y}))
    return pd.concat(tables, ignore_index=True)


def _series(axes: Axes) -> Iterator[tuple[Artist | BarContainer, np.ndarray]]:
    for line in axes.lines:
        if line.get_transform() == axes.transData:  # not a guide, such as a line at zero
            yield line, np.asarray(line.get_xydata())
    for markers in axes.collections:
        if isinstance(markers, PathCollection):
            yield markers, np.asarray(markers.get_offsets())
    for bars in axes.containers:
        if isinstance(bars, BarContainer):
            points = np.array([bar.get_center() for bar in bars]).reshape(-1, 2)
            points[:, int(bars.orientation == "vertical")] = bars.datavalues
            yield bars, points

"""Charts of a metric over two or more settings, as colours."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from chomp.plots.charts import FAILURE_MARK, Chart, Grid, Panel, em, side_labels
from chomp.plots.palette import VERMILION
from chomp.plots.text import POINTS_PER_INCH, finish, font, text_height, text_width, wrap
from chomp.plots.ticks import level_ticks, number_ticks

_MOST_WRITTEN_CELLS = 400
_MOST_VECTOR_CELLS = 2500  # beyond this a panel's cells are stored as an image
_ROTATED_LABEL_EM = 14
_LONGEST_BAR_EM = 24
_TALLEST_PANEL_EM = {"numbers": 30, "names": 90}
_NUMBERS = re.compile(r"[-−+\d.e]*")


def draw_heatmaps(chart: Chart) -> Figure:
    """Colour each point's ``mean``. ``x`` and ``y`` are categorical; a grey cell has no value."""
    x_labels, (y_labels, y_width) = chart.levels("x"), side_labels(chart.levels("y"))
    x_font, y_font = font("xtick.labelsize"), font("ytick.labelsize")
    upright = [wrap(label, em(_ROTATED_LABEL_EM), x_font) for label in x_labels]
    # A reader can tell the numbers between those that are labelled, but not the names.
    column_width = em(0.4) if _are_numbers(x_labels) else _tallest(upright, x_font) + 1
    least_width = max(em(11), len(x_labels) * column_width + em(1))
    grid = Grid(chart, least_width, reserved_width=y_width + em(10))
    if chart.is_by_metric:
        grid = Grid(chart, least_width + em(10), reserved_width=y_width + em(3))
    room = grid.panel_width - em(9 if chart.is_by_metric else 1)
    is_rotated = len(x_labels) * (_widest(x_labels, x_font) + em(0.7)) > room
    labels_height = _widest(upright, x_font) if is_rotated else em(1.2)
    tallest = em(_TALLEST_PANEL_EM["numbers" if _are_numbers(y_labels) else "names"])
    height = np.clip(len(y_labels) * (_tallest(y_labels, y_font) + em(0.3)), em(10), tallest)
    height = max(height, min(0.6 * room, em(22), len(y_labels) * em(4)))
    figure, panels = grid.build(height, labels_height + em(2.5))

    meshes = []
    for metric in chart.levels("metric"):
        scale, low, high = chart.extent(metric, ["mean"])
        norm = LogNorm(low, high) if scale == "log" else Normalize(low, high)
        own = [panel for panel in panels if panel.metric == metric]
        meshes += [_draw_cells(panel, (len(y_labels), len(x_labels)), norm) for panel in own]
        n_lines = len({panel.axes.get_subplotspec().rowspan.start for panel in own})  # type: ignore[union-attr]
        length = min(n_lines * height, em(_LONGEST_BAR_EM))
        shape: dict[str, Any] = {
            "shrink": length / (n_lines * height),
            "aspect": length / em(0.9),
            "pad": 0.02,
        }
        bar = figure.colorbar(meshes[-1], ax=[panel.axes for panel in own], label=metric, **shape)
        number_ticks(bar.ax.yaxis)
    for panel in panels:
        axes, is_bottom = panel.axes, panel.is_bottom or chart.is_by_metric
        level_ticks(axes.xaxis, upright if is_rotated else x_labels, is_rotated=is_rotated)
        level_ticks(axes.yaxis, y_labels)
        axes.vlines(_breaks(x_labels), -0.5, len(y_labels) - 0.5, "white", lw=1)
        axes.hlines(_breaks(chart.levels("y")), -0.5, len(x_labels) - 0.5, "white", lw=1)
        ends = (-0.5, len(y_labels) - 0.5)  # numbers rise upwards, and names read downwards
        axes.set(
            xlim=(-0.5, len(x_labels) - 0.5), ylim=ends[:: 1 if _are_numbers(y_labels) else -1]
        )
        axes.tick_params(length=2, labelleft=panel.is_left, labelbottom=is_bottom)
        axes.set_xlabel(chart.titles.get("x", "") if is_bottom else "")
        axes.set_ylabel(chart.titles.get("y", "") if panel.is_left else "")
    finish(figure, title=chart.title, note=chart.note, height_inches=chart.height_inches)
    if len(chart.values) <= _MOST_WRITTEN_CELLS:
        _write_values(figure, meshes)
    return figure


def _are_numbers(labels: Sequence[str]) -> bool:
    return all(_NUMBERS.fullmatch(label) for label in labels)


def _breaks(labels: Sequence[str]) -> np.ndarray:
    """Return where the outer of nested settings changes, as in ``10, 0.5`` and ``20, 0.1``."""
    outer = np.array([label.rpartition(", ")[0] for label in labels])
    return np.flatnonzero(outer[1:] != outer[:-1]) + 0.5


def _widest(labels: Sequence[str], typeface: FontProperties) -> float:
    return max(text_width(label, typeface) for label in labels)


def _tallest(labels: Sequence[str], typeface: FontProperties) -> float:
    return max(text_height(label, typeface) for label in labels)


def _draw_cells(panel: Panel, shape: tuple[int, int], norm: Normalize) -> QuadMesh:
    rows = panel.rows
    x, y = rows["x"].cat.codes.to_numpy(), rows["y"].cat.codes.to_numpy()
    means = np.full(shape, np.nan)
    means[y, x] = rows["mean"]
    mesh = panel.axes.pcolormesh(
        np.arange(shape[1] + 1) - 0.5,
        np.arange(shape[0] + 1) - 0.5,
        means,
        cmap=colormaps[rcParams["image.cmap"]].with_extremes(bad="0.88"),
        norm=norm,
        rasterized=means.size > _MOST_VECTOR_CELLS,
    )
    failed = rows["n_failed"].to_numpy() > 0
    if failed.any():  # in the cell's corner, clear of its number
        panel.axes.plot(x[failed] + 0.3, y[failed] + 0.25, color=VERMILION, **FAILURE_MARK)
    panel.axes.spines[:].set_visible(False)
    return mesh


def _write_values(figure: Figure, meshes: Sequence[QuadMesh]) -> None:
    """Write each cell's value in it, if every value fits."""
    small, to_points = FontProperties(size="small"), POINTS_PER_INCH / figure.dpi
    cells = []
    for mesh in meshes:
        means: np.ma.MaskedArray = np.ma.asarray(mesh.get_array())
        axes = mesh.axes
        assert isinstance(axes, Axes)
        width, height = np.divide(axes.bbox.size, means.shape[::-1]) * to_points
        for (y, x), mean in np.ma.ndenumerate(means):
            text = _short(mean)
            if text_width(text, small) + 1 > width or text_height(text, small) > height:
                return
            is_light = np.dot(mesh.to_rgba(mean)[:3], (0.3, 0.59, 0.11)) > 0.5  # luminance
            cells.append((axes, x, y, text, "black" if is_light else "white"))
    for axes, x, y, text, colour in cells:
        axes.text(x, y, text, c=colour, size="small", ha="center", va="center", in_layout=False)


def _short(number: float) -> str:
    if abs(number) >= 100:
        return f"{number:,.0f}"
    text = (
        f"{number:.2g}" if 0 < abs(number) < 0.01 else f"{number:.{1 if abs(number) >= 10 else 2}f}"
    )
    return text.replace("-", "−")

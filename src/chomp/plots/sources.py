"""Found sources, over the mean and the standard deviation of the frames."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from chomp.chunks import Frames, as_frames
from chomp.localisation.screening import without_frames
from chomp.localisation.sources import Sources
from chomp.localisation.sums import scan
from chomp.plots.style import GREY, VERMILION, new_figure, styled

_SET_ASIDE = "tab:cyan"


@styled()
def draw_sources(sources: Sources, frames: Frames | ArrayLike | None = None) -> Figure:
    """Mark the sources, and the pixels that were set aside. A volume is shown from above."""
    maps: dict[str, np.ndarray | None] = {"": None}
    title = f"Sources found: {len(sources.scores):,}"
    if frames is not None:
        kept = without_frames(as_frames(frames), sources.allowances.frames_set_aside)
        seen, field_shape = scan(kept), kept.shape[1:]
        maps = {
            "Mean": seen.mean.reshape(field_shape),
            "Standard deviation": np.sqrt(seen.variance).reshape(field_shape),
        }
        title += f"; n = {seen.n_frames:,} frames"
    if sources.allowances.pixels_set_aside.size:
        title += "; pixels set aside in cyan"
    is_line = sources.positions.shape[1] == 1
    figure = new_figure(3.4)
    grid = (len(maps), 1) if is_line else (1, len(maps))
    panels = figure.subplots(*grid, sharex=True, squeeze=False).flat
    for axes, (name, values) in zip(panels, maps.items(), strict=True):
        (_draw_line if is_line else _draw_image)(axes, sources, name, values)
    figure.suptitle(title)
    return figure


def _draw_line(axes: Axes, sources: Sources, name: str, values: np.ndarray | None) -> None:
    if values is not None:
        axes.plot(values, color=GREY, linewidth=0.8)
    full_height = axes.get_xaxis_transform()
    axes.vlines(sources.positions, 0, 1, VERMILION, lw=0.6, transform=full_height)
    set_aside = sources.allowances.pixels_set_aside
    axes.vlines(set_aside, 0, 1, _SET_ASIDE, ":", lw=0.6, transform=full_height)
    axes.set(xlabel="Position", ylabel=name)
    axes.label_outer()


def _draw_image(axes: Axes, sources: Sources, name: str, values: np.ndarray | None) -> None:
    if values is None:
        axes.set_aspect("equal")
        axes.invert_yaxis()
    else:
        image = values.reshape(-1, *values.shape[-2:]).max(axis=0)
        low, high = np.percentile(image, [0.5, 99.5])
        axes.figure.colorbar(axes.imshow(image, "gray", vmin=low, vmax=high), shrink=0.7)
    rows, columns = sources.positions[:, -2:].T
    axes.plot(columns, rows, "o", color=VERMILION, fillstyle="none", markeredgewidth=0.7)
    if sources.allowances.pixels_set_aside.size:
        rows, columns = sources.allowances.pixels_set_aside[:, -2:].T
        axes.plot(columns, rows, "x", color=_SET_ASIDE, markeredgewidth=0.7)
    axes.set(title=name, xlabel="Column", ylabel="Row")

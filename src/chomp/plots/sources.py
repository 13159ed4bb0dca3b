"""Found sources, over the mean and the standard deviation of the frames."""

import numpy as np
from matplotlib.figure import Figure

from chomp.localisation.sources import Sources
from chomp.localisation.sums import Scan
from chomp.plots.style import GREY, VERMILION, new_figure


def draw_sources(sources: Sources, seen: Scan, field_shape: tuple[int, ...]) -> Figure:
    """Mark the sources. A volume is shown by its largest value over planes."""
    maps = {"Mean": seen.mean, "Standard deviation": np.sqrt(seen.variance)}
    is_line = len(field_shape) == 1
    figure = new_figure(3.4)
    panels = figure.subplots(2, 1, sharex=True) if is_line else figure.subplots(1, 2)
    for axes, (name, values) in zip(panels, maps.items(), strict=True):
        if is_line:
            centres = sources.locations[:, 0]
            axes.plot(values, color=GREY, linewidth=0.8)
            axes.vlines(centres, 0, 1, VERMILION, lw=0.6, transform=axes.get_xaxis_transform())
            axes.set(xlabel="Position", ylabel=name)
            axes.label_outer()
        else:
            image = values.reshape(-1, *field_shape[-2:]).max(axis=0)
            low, high = np.percentile(image, [0.5, 99.5])
            figure.colorbar(axes.imshow(image, "gray", vmin=low, vmax=high), shrink=0.7)
            rows, columns = sources.locations[:, -2:].T
            axes.plot(columns, rows, "o", color=VERMILION, fillstyle="none", markeredgewidth=0.7)
            axes.set(title=name, xlabel="Column", ylabel="Row")
    figure.suptitle(f"Sources found: {len(sources.scores):,}; n = {seen.n_frames:,} frames")
    return figure

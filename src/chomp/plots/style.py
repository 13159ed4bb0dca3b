"""The look that all figures share."""

from collections.abc import Iterable
from pathlib import Path

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from chomp.io.atomic import atomic_file

# Okabe and Ito's palette, which stays distinct under the common colour blindnesses.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#888888"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, BLACK, GREY)

PAGE_WIDTH_INCHES = 7.2

matplotlib.rcParams.update(
    {
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 8.5,
        "font.size": 8,
        "legend.frameon": False,
        "lines.linewidth": 1.2,
        "lines.markersize": 3.5,
        "pdf.fonttype": 42,
    }
)


def new_figure(height_inches: float, width_inches: float = PAGE_WIDTH_INCHES) -> Figure:
    """Return an empty figure that needs no display."""
    return Figure(figsize=(width_inches, height_inches), layout="constrained")


def literal(text: object) -> str:
    """Return users' text in a form that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def save_figure(figure: Figure, paths: Iterable[str | Path]) -> None:
    """Write the figure to each path, in the format of its suffix."""
    for path in paths:
        with atomic_file(path) as scratch:
            figure.savefig(scratch, dpi=200)

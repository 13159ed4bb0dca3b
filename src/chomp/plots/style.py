"""The look that all figures share, and saving them."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure

from chomp.io.atomic import atomic_file
from chomp.plots.palette import BLACK as BLACK
from chomp.plots.palette import BLUE as BLUE
from chomp.plots.palette import GREEN as GREEN
from chomp.plots.palette import GREY as GREY
from chomp.plots.palette import ORANGE as ORANGE
from chomp.plots.palette import PALETTE as PALETTE
from chomp.plots.palette import PURPLE as PURPLE
from chomp.plots.palette import SKY as SKY
from chomp.plots.palette import VERMILION as VERMILION

MM_PER_INCH = 25.4
PAGE_WIDTH_MM = 183.0  # two columns of most journals
PAGE_WIDTH_INCHES = PAGE_WIDTH_MM / MM_PER_INCH

_HOUSE_STYLE = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "savefig.dpi": 200,
}
# No style sheet may undo these: text stays text, the width is the stated one, and the same
# figure gives the same file.
_FILE_STYLE: dict[Any, Any] = {
    "pdf.fonttype": 42,
    "savefig.bbox": "standard",
    "svg.fonttype": "none",
    "svg.hashsalt": "chomp",
}
_UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}
_DEFAULT_ASPECT = 0.62


@contextmanager
def styled(width_mm: float = PAGE_WIDTH_MM, mplstyle: Path | None = None) -> Iterator[None]:
    """Draw in the house style, with a style sheet over it. Also a decorator: ``@styled()``."""
    width = width_mm / MM_PER_INCH
    size = {"figure.figsize": (width, _DEFAULT_ASPECT * width)}
    sheets: list[Any] = [_HOUSE_STYLE, *([mplstyle] if mplstyle else []), _FILE_STYLE, size]
    with matplotlib.style.context(sheets):
        yield


@contextmanager
def scaled(factor: float) -> Iterator[None]:
    """Scale the style's text, lines and gaps, to draw a figure smaller than it was designed."""
    settings = matplotlib.rcParams
    lengths: dict[Any, Any] = {
        key: factor * settings[key]
        for key in settings
        if key.endswith(("size", "pad", "width")) and isinstance(settings[key], float)
    }
    with matplotlib.rc_context(lengths):
        yield


class StyledFigure(Figure):
    """A figure that keeps the style in which it was made, wherever it is saved or shown."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        settings = matplotlib.rcParams  # reading the backend would load pyplot
        self._style: dict[Any, Any] = {key: settings[key] for key in settings if key != "backend"}

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(self._style):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        """Show the figure in a notebook, which need not have loaded pyplot."""
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=self.dpi)
        return picture.getvalue()


def new_figure(height_inches: float, width_inches: float | None = None) -> Figure:
    """Return an empty figure that needs no display. By default it is as wide as the style says."""
    width = width_inches or matplotlib.rcParams["figure.figsize"][0]
    return StyledFigure(figsize=(width, height_inches), layout="constrained")


def literal(text: object) -> str:
    """Return users' text in a form that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def save_figure(figure: Figure, paths: Iterable[str | Path]) -> None:
    """Write the figure to each path, in the format of its suffix."""
    engine = figure.get_layout_engine()
    with matplotlib.rc_context(_FILE_STYLE):
        for path in paths:
            with atomic_file(path) as scratch:
                suffix = scratch.suffix.lower()
                dates = {"metadata": _UNDATED[suffix]} if suffix in _UNDATED else {}
                figure.savefig(scratch, **dates)  # type: ignore[arg-type]
            figure.set_layout_engine("none")  # laying it out again takes as long as drawing it
    figure.set_layout_engine(engine or "none")

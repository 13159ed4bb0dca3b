"""Measure and wrap text, so that none overlaps or leaves the figure. Lengths are in points."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

POINTS_PER_INCH = 72
MARGIN = 4
_LINE_SPACING = 1.25
_MOST_LAYOUTS = 3
_HINTING = 1.07  # a raster's glyphs are up to this much wider than their outlines
# A piece ends after a space, an underscore or a colon; mathematics is never split.
_PIECE = re.compile(r"(?:\\\$|\$[^$]*\$|[^ _:])+[ _:]*|[ _:]+")


def font(setting: Any = "font.size") -> FontProperties:
    """Return the current style's font, at the size of one of its settings."""
    return FontProperties(size=rcParams[setting])


def text_width(text: str, typeface: FontProperties) -> float:
    """Return the width of the longest line."""
    return max(_line_width(line, typeface) for line in text.split("\n"))


def text_height(text: str, typeface: FontProperties) -> float:
    """Return the height of all the lines."""
    return _LINE_SPACING * typeface.get_size_in_points() * (text.count("\n") + 1)


@lru_cache(maxsize=10_000)
def _line_width(line: str, typeface: FontProperties) -> float:
    if not line:
        return 0.0
    width, _, _ = text_to_path.get_text_width_height_descent(line, typeface, is_math_text(line))
    return _HINTING * width


def wrap(text: str, width: float, typeface: FontProperties) -> str:
    """Break the text into lines of at most ``width``, within a word only if it is too long."""
    lines = []
    for paragraph in text.split("\n"):
        lines.append("")
        for piece in _PIECE.findall(paragraph):
            is_whole = "$" in piece or _line_width(piece.rstrip(), typeface) <= width
            for part in [piece] if is_whole else piece:
                if lines[-1] and _line_width((lines[-1] + part).rstrip(), typeface) > width:
                    lines.append("")
                lines[-1] += part
    return "\n".join(line.strip() for line in lines)


def finish(
    figure: Figure,
    *,
    title: str = "",
    legend: Sequence[Artist] = (),
    legend_title: str = "",
    note: str = "",
    height_inches: float | None = None,
) -> Figure:
    """Add a title above, and a legend and a note beneath, and wrap each panel's text to fit.

    The figure grows to make room for them, unless ``height_inches`` is given.
    """
    engine = figure.get_layout_engine()
    assert isinstance(engine, ConstrainedLayoutEngine)
    room = figure.get_figwidth() * POINTS_PER_INCH - 2 * MARGIN
    above = below = 0.0
    if title:
        heading = figure.suptitle("", x=MARGIN / room, ha="left")
        heading.set_text(wrap(title, room, heading.get_fontproperties()))
        above = text_height(heading.get_text(), heading.get_fontproperties()) + MARGIN
    if note:
        small = FontProperties(size="small")
        corner = MARGIN / POINTS_PER_INCH
        note = wrap(note, room, small)
        place = {"transform": figure.dpi_scale_trans, "va": "bottom", "fontproperties": small}
        figure.text(corner, corner, note, color="0.3", **place)  # type: ignore[arg-type]
        below = text_height(note, small) + 1.5 * MARGIN
    if legend:
        box = _add_legend(figure, legend, legend_title, room, below).get_window_extent()
        below += box.height * POINTS_PER_INCH / figure.dpi

    def resize(more: float) -> None:
        figure.set_figheight(height_inches or figure.get_figheight() + more / POINTS_PER_INCH)
        share = below / POINTS_PER_INCH / figure.get_figheight()
        engine.set(rect=(0, share, 1, 1 - share))

    # Wrapping changes the layout, which changes the room for wrapping; a few turns settle both.
    whole: dict[Text, str] = {}
    resize(above + below + (_wrap_panel_text(figure, whole) or 0))
    for _ in range(_MOST_LAYOUTS):
        engine.execute(figure)
        if (more := _wrap_panel_text(figure, whole)) is None:
            break
        resize(more)
    return figure


def _add_legend(
    figure: Figure, handles: Sequence[Artist], title: str, room: float, bottom: float
) -> Legend:
    """Add a legend of as few rows as will fit, centred ``bottom`` above the figure's edge."""
    typeface = font("legend.fontsize")
    gaps = ("handlelength", "handletextpad", "columnspacing")
    beside = typeface.get_size_in_points() * sum(rcParams[f"legend.{gap}"] for gap in gaps)  # type: ignore[index]
    labels = [wrap(str(handle.get_label()), room - beside, typeface) for handle in handles]
    widths = [text_width(label, typeface) + beside for label in labels]
    for n_rows in range(1, len(labels) + 1):
        n_columns = -(-len(labels) // n_rows)
        if sum(sorted(widths)[-n_columns:]) <= room:
            break
    return figure.legend(
        handles,
        labels,
        title=wrap(title, room, font()),
        ncols=n_columns,
        loc="lower center",
        borderaxespad=0,
        bbox_to_anchor=(figure.get_figwidth() / 2, bottom / POINTS_PER_INCH),
        bbox_transform=figure.dpi_scale_trans,
    )


def _wrap_panel_text(figure: Figure, whole: dict[Text, str]) -> float | None:
    """Wrap titles and axis labels to their panels, noting in ``whole`` what they were at first.

    Returns the height that this adds, or None if no text changed.
    """
    added: dict[int, float] = defaultdict(float)  # by row of panels
    has_changed = False
    for axes in figure.axes:
        width, height = np.multiply(axes.bbox.size, POINTS_PER_INCH / figure.dpi)
        titles = [t for t in axes.get_children() if isinstance(t, Text) and t not in axes.texts]
        more = 0.0
        for text in (*titles, axes.xaxis.label, axes.yaxis.label):
            before, typeface = text.get_text(), text.get_fontproperties()
            is_upright = text is axes.yaxis.label
            after = wrap(whole.setdefault(text, before), height if is_upright else width, typeface)
            text.set_text(after)
            has_changed |= after != before
            if not is_upright:
                more += text_height(after, typeface) - text_height(before, typeface)
        row = round(axes.bbox.y0)
        added[row] = max(added[row], more, key=abs)
    return sum(added.values()) if has_changed else None


def labelled_artists(figure: Figure) -> list[Artist]:
    """Return one artist for each label in the figure's panels."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    return list(entries.values())

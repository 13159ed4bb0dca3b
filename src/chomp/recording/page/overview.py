"""One page for many recordings, with a thumbnail, the motion and the warnings of each."""

import os
import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import quote

import numpy as np
from PIL import Image, ImageDraw

from chomp.io.cells_file import CELLS_FILE, CellsFile
from chomp.recording.page.contents import facts
from chomp.recording.page.motion import largest_shift, motion_note
from chomp.recording.page.packing import binned, greys, jpeg_address
from chomp.recording.page.render import PAGE, resource
from chomp.results import counted

_THUMBNAIL_SIDE = 320
_MOTION_BINS = 300
_SILENT, _ACTIVE = "#56b4e9", "#e69f00"  # as in page.css


def write_overview(
    folders: Mapping[str, Path], path: Path, failures: Mapping[str, str] | None = None
) -> None:
    """Write an HTML file that links to each recording's own page.

    Parameters
    ----------
    folders
        Under each recording's label, the folder that holds its ``cells.h5`` and ``report.html``.
    path
        Where the overview will lie, since its links are relative.
    failures
        Under the label of each recording that has no results, the reason.
    """
    failures = failures or {}
    cards = [_card(escape(label), _warnings([f"Failed: {why}"])) for label, why in failures.items()]
    n_warned = 0
    for label, folder in folders.items():
        link = quote(os.fsencode(Path(os.path.relpath(folder / PAGE, path.parent)).as_posix()))
        with CellsFile(folder / CELLS_FILE) as results:
            cards.append(_card(f'<a href="{link}">{escape(label)}</a>', _describe(results, link)))
            n_warned += bool(results.warnings)
    summary = (
        f"{counted(len(cards), 'recording')}: {n_warned} with warnings, {len(failures)} failed"
    )
    page = Template(resource("overview.html"))
    path.write_text(
        page.substitute(style=resource("page.css"), summary=summary, cards="\n".join(cards)),
        encoding="utf-8",
        errors="replace",
    )


def _card(heading: str, body: str) -> str:
    return f"<section><h2>{heading}</h2>{body}</section>"


def _describe(results: CellsFile, link: str) -> str:
    """Show a volume by the plane with the most cells, and the motion of the one that moves most."""
    pictured = max(results.planes, key=lambda plane: plane.n_cells)
    moving = max(results.planes, key=largest_shift)
    numbers = "".join(
        f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in facts(results).items()
    )
    return (
        f'<a href="{link}"><img src="{_thumbnail(pictured)}" alt="The cells in the field"></a>'
        f'<dl>{numbers}</dl>{_motion_plot(moving)}<p class="hint">{motion_note(moving)}</p>'
        f"{_warnings(results.warnings)}"
    )


def _thumbnail(plane: CellsFile) -> str:
    cells = plane.cells
    scale = _THUMBNAIL_SIDE / max(cells.field_shape)
    height, width = (max(1, round(scale * side)) for side in cells.field_shape)
    picture = Image.fromarray(greys(cells.mean_image)).resize((width, height)).convert("RGB")
    pen = ImageDraw.Draw(picture)
    for centre, active in zip(cells.locations + 0.5, cells.active, strict=True):
        (top, left), (bottom, right) = (
            scale * (centre + side * cells.cell_size) for side in (-0.5, 0.5)
        )
        pen.ellipse((left, top, right, bottom), outline=_ACTIVE if active else _SILENT)
    return jpeg_address(picture)


def _motion_plot(plane: CellsFile) -> str:
    """Draw the largest shift in each bin of frames, from 0 to the largest of all or one pixel."""
    distances = np.hypot(*plane.motion.shifts.T)
    heights = np.nan_to_num(binned(distances, -(-len(distances) // _MOTION_BINS), np.fmax))
    top = max(1.0, largest_shift(plane))
    points = " ".join(f"{n},{top - height:.2f}" for n, height in enumerate(heights))
    return (
        f'<svg viewBox="0 0 {len(heights) - 1} {top:.2f}" preserveAspectRatio="none" role="img" '
        f'aria-label="The shift over time"><polyline points="{points}"/></svg>'
    )


def _warnings(messages: list[str]) -> str:
    items = (re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(message)) for message in messages)
    return f'<ul class="warnings"><li>{"</li><li>".join(items)}</li></ul>' if messages else ""

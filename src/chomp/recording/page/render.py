"""Fill the page's template."""

import json
from importlib.resources import files
from pathlib import Path
from string import Template

from chomp.io.cells_file import CellsFile
from chomp.recording.page.contents import page_contents


def write_page(results: CellsFile, path: Path) -> None:
    """Write one HTML file that needs no other file and no network."""
    html, style, *scripts = (
        (files("chomp.recording.page") / name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "plots.js", "page.js")
    )
    # With no "<" in the data, users' names cannot end the element that holds it.
    data = json.dumps(page_contents(results), allow_nan=False).replace("<", r"\u003c")
    page = Template(html).substitute(style=style, script="\n".join(scripts), data=data)
    path.write_text(page, encoding="utf-8")

"""Fill the page's template."""

import json
from importlib.resources import files
from pathlib import Path
from string import Template

from chomp.io.cells_file import CellsFile
from chomp.recording.page.contents import page_contents

PAGE = "report.html"
_SCRIPTS = ("plots", "planes", "field", "traces", "table", "curation", "clip", "page")


def write_page(results: CellsFile, path: Path) -> None:
    """Write one HTML file that needs no other file and no network."""
    # With no "<" in the data, users' names cannot end the element that holds it.
    data = json.dumps(page_contents(results), allow_nan=False).replace("<", r"\u003c")
    script = "\n".join(resource(f"{name}.js") for name in _SCRIPTS)
    page = Template(resource("page.html"))
    path.write_text(
        page.substitute(style=resource("page.css"), script=script, data=data), encoding="utf-8"
    )


def resource(name: str) -> str:
    """Return the text of one of the files in this folder."""
    return (files("chomp.recording.page") / name).read_text(encoding="utf-8")

"""Draw the figures that a sweep asks for."""

import json
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from chomp.plots.style import save_figure
from chomp.studies.results import Results


def draw_figures(folder: Path, spec: Mapping[str, Any]) -> None:
    """Write each figure as PDF and PNG."""
    results = Results(folder, json.loads((folder / spec["tables"]).read_bytes()))
    for name, plot in spec["plots"].items():
        figure = resolve_name(plot["draw"])(results)
        save_figure(figure, [folder / f"{name}.png"])
        figure.set_layout_engine("none")  # laying it out again would take as long as drawing
        save_figure(figure, [folder / f"{name}.pdf"])

"""Draw a finished sweep's figures, into its folder or for a caller."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from chomp.io.atomic import atomic_file
from chomp.io.tables import spreadsheet_cell
from chomp.plots.style import MM_PER_INCH, save_figure, scaled, styled
from chomp.plots.values import plotted_values
from chomp.studies.figures.catalogue import PAPER_FIGURES
from chomp.studies.figures.checks import checked, own_function
from chomp.studies.figures.colours import method_colours
from chomp.studies.figures.declarations import Declaration
from chomp.studies.figures.declared import Drawn, draw_declared
from chomp.studies.figures.defaults import default_figure, idle_metrics
from chomp.studies.figures.looks import Looks
from chomp.studies.figures.planning import INDEX_FILE, FigurePlan, values_file
from chomp.studies.quantities import TIMING_METRICS
from chomp.studies.settings import unknown

if TYPE_CHECKING:
    from chomp.studies.results import SweepResults

FORMAT_VERSION = 1
_DEFAULT_TITLES = {"summary": "Summary", "timing": "Time and memory"}
_TIMING_CAPTION = "Time on one thread, warm, and the peak memory allocated beyond the input."


def draw_sweep(results: "SweepResults", plan: FigurePlan, out: Path) -> None:
    """Write ``plan.files`` in ``out``: figures, their values, and an index with the captions."""
    drawer, index = Drawer(results, plan), {}
    for name in plan.names:
        declaration = drawer.declaration(name)
        with drawer.in_style(declaration.width_mm):
            drawn = drawer.draw(declaration)
            save_figure(drawn.figure, [out / f"{name}.{s}" for s in plan.style.formats])
        _write_table(out / values_file(name), drawn.values)
        for table, rows in drawn.tables.items():
            _write_table(out / f"{table}.csv", rows)
        size_mm = (MM_PER_INCH * drawn.figure.get_size_inches()).round(1).tolist()
        index[name] = {"title": _heading(declaration), "caption": drawn.caption, "size_mm": size_mm}
    stored = plan.model_dump(mode="json", exclude_defaults=True)
    with atomic_file(out / INDEX_FILE) as scratch:
        contents = {"format_version": FORMAT_VERSION, "figures": index, "plan": stored}
        scratch.write_text(json.dumps(contents, indent=2) + "\n", "utf-8")


def figure(results: "SweepResults", name: str | None = None, **keys: Any) -> Figure:
    """Return the sweep's figure of this name, with any keys replaced, or one that they declare."""
    drawer = Drawer(results, stored_plan(results))
    if name is None:
        name = "figure" if keys else "summary"
    if name in drawer.plan.names:
        given = drawer.declaration(name).given | keys
    elif keys or name in PAPER_FIGURES:
        given = {"name": name, **keys}
    else:
        raise unknown("figure", name, drawer.plan.names)
    metrics = [*results.design.metrics, *TIMING_METRICS * drawer.is_timed]
    declaration = checked(Declaration.model_validate(given), results.task, results.design, metrics)
    with drawer.in_style(declaration.width_mm):
        return drawer.draw(declaration).figure


def read_index(folder: Path) -> dict[str, Any]:
    """Return what `draw_sweep` recorded, which is nothing for a folder that it has not drawn."""
    path = folder / INDEX_FILE
    return json.loads(path.read_bytes()) if path.exists() else {}


def stored_plan(results: "SweepResults") -> FigurePlan:
    """Return the plan by which a sweep was last drawn, or else the default one."""
    if stored := read_index(results.folder).get("plan"):
        style = stored.get("style", {})
        if not Path(style.get("mplstyle", "")).exists():  # the results have moved without it
            del style["mplstyle"]
        return FigurePlan.model_validate(stored)
    defaults = ["summary", *["timing"] * (results.folder / "timing.csv").exists()]
    colours = method_colours({"": results.design.methods}, {})[""]
    return FigurePlan(defaults=defaults, colours=colours)


class Drawer:
    """Draws one sweep's figures, reading each of its tables once."""

    def __init__(self, results: "SweepResults", plan: FigurePlan) -> None:
        self.results, self.plan = results, plan
        self.looks = Looks(plan.style, results.design, plan.colours)
        self.is_timed = (results.folder / "timing.csv").exists()

    @cached_property
    def _trials(self) -> pd.DataFrame:
        return self._read("trials", self.results.design.metrics)

    @cached_property
    def _timing(self) -> pd.DataFrame:
        return self._read("timing", list(TIMING_METRICS))

    def _read(self, table: str, metrics: list[str]) -> pd.DataFrame:
        columns = ["condition", "trial", "label", "status", *self.results.design.settings]
        return self.results.table(table, [*columns, *metrics])

    @contextmanager
    def in_style(self, width_mm: float | None = None) -> Iterator[None]:
        """Draw in the study's style."""
        style = self.plan.style
        with styled(width_mm or style.width_mm, style.mplstyle):
            matplotlib.rcParams["savefig.dpi"] = style.dpi
            yield

    def declaration(self, name: str) -> Declaration:
        """Return the declaration of one of the plan's figures."""
        design = self.results.design
        for declared in self.plan.declarations:
            if declared.name == name:
                return declared
        if name == "timing":
            timing = default_figure(name, self._timing, TIMING_METRICS, design)
            return timing.model_copy(update={"caption": _TIMING_CAPTION})
        idle = idle_metrics(self._trials, design)
        metrics = [metric for metric in design.metrics if metric not in idle]
        summary = default_figure(name, self._trials, metrics, design)
        left_out = "; ".join(f"{metric}, which {reason}" for metric, reason in idle.items())
        caption = f"Left out: {left_out}." if left_out else ""
        return summary.model_copy(update={"caption": caption})

    def draw(self, declaration: Declaration) -> Drawn:
        """Draw a checked declaration, within `in_style`."""
        if declaration.is_own:
            drawn = self._draw_own(declaration)
        elif declaration.kind in PAPER_FIGURES:
            drawn = self._draw_paper_figure(declaration)
        elif set(declaration.metrics) <= set(TIMING_METRICS) - set(self.results.design.metrics):
            drawn = draw_declared(self._timing, declaration, self.looks, is_timing=True)
        else:
            drawn = draw_declared(self._trials, declaration, self.looks)
        return replace(drawn, caption=f"{declaration.caption} {drawn.caption}".strip())

    def _draw_paper_figure(self, declaration: Declaration) -> Drawn:
        entry = PAPER_FIGURES[declaration.kind]
        width_mm = declaration.width_mm or self.plan.style.width_mm
        with scaled(min(1, width_mm / (entry.least_width_em * _em_in_mm()))):
            drawn: Drawn = resolve_name(entry.draw)(self.results, self.looks)
        return replace(drawn, caption=f"{entry.caption} {drawn.caption}".strip())

    def _draw_own(self, declaration: Declaration) -> Drawn:
        function = own_function(declaration, self.plan.folder, self.plan.colours)
        match returned := function(self.results):
            case Figure():
                drawn = Drawn(returned, plotted_values(returned))
            case (Figure() as made, pd.DataFrame() as values):
                drawn = Drawn(made, values)
            case _:
                raise ValueError(
                    f"figure {declaration.name}: {declaration.kind} must return a matplotlib "
                    f"figure, or a figure and a data frame, not {type(returned).__name__}"
                )
        width = (declaration.width_mm or self.plan.style.width_mm) / MM_PER_INCH
        height = width * drawn.figure.get_figheight() / drawn.figure.get_figwidth()
        if declaration.height_mm:
            height = declaration.height_mm / MM_PER_INCH
        drawn.figure.set_size_inches(width, height)
        return drawn


def _em_in_mm() -> float:
    return matplotlib.rcParams["font.size"] / 72 * MM_PER_INCH


def _heading(declaration: Declaration) -> str:
    if declaration.title:
        return declaration.title
    if declaration.kind in PAPER_FIGURES:
        return PAPER_FIGURES[declaration.kind].title
    return _DEFAULT_TITLES.get(declaration.name, declaration.name)


def _write_table(path: Path, table: pd.DataFrame) -> None:
    if any(table.index.names):  # such as a user's table from groupby
        table = table.reset_index()
    text = table.select_dtypes(exclude="number").columns
    safe = table.copy()
    safe[text] = table[text].astype(object).map(spreadsheet_cell)
    with atomic_file(path) as scratch:
        safe.rename(columns=spreadsheet_cell).to_csv(scratch, index=False)

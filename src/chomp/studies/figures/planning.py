"""Check a study's figures before any job starts, and list the files that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from chomp.studies.design import Design
from chomp.studies.figures.catalogue import DIGITISED, PAPER_FIGURES
from chomp.studies.figures.checks import checked, own_function
from chomp.studies.figures.colours import method_colours
from chomp.studies.figures.declarations import Declaration, Style
from chomp.studies.quantities import TIMING_METRICS, as_text
from chomp.studies.settings import unknown

INDEX_FILE = "figures.json"
_TABLES = ("trials", "summary", "differences", "timing")


@dataclass(frozen=True)
class SweepRequest:
    """A sweep's figures, with the text of the users' modules that could add columns to it."""

    task: str
    design: Design
    declarations: Sequence[Declaration] = ()
    is_timed: bool = False
    own_source: str = ""


class FigurePlan(BaseModel):
    """All that drawing a sweep needs besides its results.

    Attributes
    ----------
    defaults : list of str
        The default figures, whose form follows from the results.
    colours : dict
        By the methods' labels.
    folder : Path
        Where users' drawing functions may lie.
    """

    style: Style = Style.model_validate({})
    declarations: list[Declaration] = []
    defaults: list[str] = []
    colours: dict[str, str] = {}
    folder: Path = Path()

    @property
    def names(self) -> list[str]:
        """Every figure, the declared ones first."""
        return [*(figure.name for figure in self.declarations), *self.defaults]

    @property
    def files(self) -> list[str]:
        """What drawing writes in the sweep's folder."""
        pictures = [f"{name}.{suffix}" for name in self.names for suffix in self.style.formats]
        tables = [values_file(name) for name in self.names] + self.further_tables
        return list(dict.fromkeys([*pictures, *tables, INDEX_FILE]))

    @property
    def further_tables(self) -> list[str]:
        """The tables that the papers' figures write besides their own."""
        papers = [PAPER_FIGURES[f.kind] for f in self.declarations if f.kind in PAPER_FIGURES]
        return [f"{table}.csv" for figure in papers for table in figure.tables]

    @property
    def inputs(self) -> list[Path]:
        """The files that drawing reads besides the results."""
        is_of_paper = any(figure.kind in PAPER_FIGURES for figure in self.declarations)
        digitised = sorted(DIGITISED.glob("*.csv")) if is_of_paper else []
        return [*digitised, *([self.style.mplstyle] if self.style.mplstyle else [])]

    @property
    def code(self) -> list[str]:
        """The import paths of the functions that draw."""
        kinds = [figure.kind for figure in self.declarations]
        papers = [PAPER_FIGURES[kind].draw for kind in kinds if kind in PAPER_FIGURES]
        own = [figure.kind for figure in self.declarations if figure.is_own]
        return ["chomp.studies.figures.drawing:draw_sweep", *papers, *own]


def values_file(name: str) -> str:
    """Return the name of the file with a figure's values, which is never one of the tables."""
    return f"{name}_values.csv" if name.casefold() in _TABLES else f"{name}.csv"


def plan_figures(
    style: Style, sweeps: Mapping[str, SweepRequest], folder: Path
) -> dict[str, FigurePlan]:
    """Return the plan of each sweep of a study, or raise ``ValueError`` for any misspelling."""
    _check_style(style, list(sweeps.values()))
    colours = method_colours({name: s.design.methods for name, s in sweeps.items()}, style.colours)
    plans = {}
    for name, sweep in sweeps.items():
        declarations = []
        for figure in sweep.declarations:
            try:
                declarations.append(_checked(figure, sweep, style, folder))
            except ValueError as error:
                raise ValueError(f"sweep {name}: figure {figure.name}: {error}") from None
        declared = [figure.name for figure in declarations]
        defaults = ["summary", *["timing"] * sweep.is_timed]
        plans[name] = FigurePlan(
            style=style,
            declarations=declarations,
            defaults=[default for default in defaults if default not in declared],
            colours=colours[name],
            folder=folder,
        )
        _check_names(plans[name], name)
    return plans


def _checked(figure: Declaration, sweep: SweepRequest, style: Style, folder: Path) -> Declaration:
    # A column whose name a user's function builds is vouched for by its entry in `labels`.
    own_source = sweep.own_source and " ".join([sweep.own_source, *style.labels])
    metrics = [*sweep.design.metrics, *TIMING_METRICS * sweep.is_timed]
    figure = checked(figure, sweep.task, sweep.design, metrics, own_source)
    if figure.is_own:
        own_function(figure, folder, colours={})
    return figure


def _check_names(plan: FigurePlan, sweep: str) -> None:
    taken = set(plan.further_tables)
    for name in plan.names:
        if (file := values_file(name).casefold()) in taken:
            raise ValueError(f"sweep {sweep}: two figures would write {file}; rename one")
        taken.add(file)


def _check_style(style: Style, sweeps: Sequence[SweepRequest]) -> None:
    designs = [sweep.design for sweep in sweeps]
    methods = [text for d in designs for m in d.methods for text in (m.name, m.label)]
    values = [as_text(value) for d in designs for some in d.settings.values() for value in some]
    columns = [column for design in designs for column in (*design.metrics, *design.settings)]
    known = {"colours": [*methods, *values]}
    if not any(sweep.own_source for sweep in sweeps):  # whose further columns are not known yet
        known["labels"] = [*columns, *TIMING_METRICS, "method", *methods, *values]
    for key, names in known.items():
        for name in getattr(style, key):
            if name not in names:
                raise ValueError(f"style.{key}: {unknown('name', name, dict.fromkeys(names))}")

"""The papers' figures, which a sweep of the right task can ask for by name."""

from dataclasses import dataclass
from pathlib import Path

DIGITISED = Path(__file__).parents[1] / "digitised"
_PAPERS = "chomp.studies.figures.papers"


@dataclass(frozen=True)
class PaperFigure:
    """A figure that needs no declaration but its name.

    ``draw`` is the import path of a function from a sweep's results and its ``Looks`` to a
    ``Drawn``, whose further ``tables`` are named here. In a figure narrower than
    ``least_width_em`` times the font's size, the text and lines are scaled down.
    """

    task: str
    title: str
    draw: str
    caption: str
    tables: tuple[str, ...] = ()
    least_width_em: float = 30


_PAGE_EM = 64
_FIGURE4_TABLES = ("recall_grid", "aurc_quantiles", "aurc_gains", "same_fields")
_FIGURE4_PANELS = (
    "(a) The fraction of sources found, by their signal, in fields with no mixing. (b) AURC over "
    "fields: the median (diamond), the mean (bar), and the central 68% and 95%. (c) The mean gain "
    "in AURC over order 1, with two standard errors. (d) Time from frames to locations: the median "
    "and the central 68%."
)

PAPER_FIGURES = {
    "figure2": PaperFigure(
        "localise",
        "Figure 2 of the CHOMP paper",
        f"{_PAPERS}.figure2:figure2",
        "(a) Two sources of one shape, one with a high mean and skewness and one with a high "
        "variance. (b) The cumulants of their projections on the atoms.",
        least_width_em=_PAGE_EM,
    ),
    "from_equations": PaperFigure(
        "localise",
        "Figure 4 of the CHOMP paper, from its equations",
        f"{_PAPERS}.figure4:from_equations",
        f"{_FIGURE4_PANELS} Each panel uses only the fields that all its methods finished.",
        _FIGURE4_TABLES,
        least_width_em=_PAGE_EM,
    ),
    "as_published": PaperFigure(
        "localise",
        "Figure 4 as published",
        f"{_PAPERS}.figure4:as_published",
        f"From the method published. {_FIGURE4_PANELS} The group lasso and the times are "
        "digitised from the paper, and so come from other fields.",
        _FIGURE4_TABLES,
        least_width_em=_PAGE_EM,
    ),
    "comparison": PaperFigure(
        "localise",
        "Our run against the published values",
        f"{_PAPERS}.figure4:comparison",
        "The method published, against each value digitised from panels a to c of the paper's "
        "figure.",
        _FIGURE4_TABLES,
        least_width_em=_PAGE_EM,
    ),
    "methods": PaperFigure(
        "deconvolve",
        "One trace, by each method",
        f"{_PAPERS}.examples:methods",
        "The start of one trace of the middle condition, and each method's spikes under the true "
        "ones. Beside each is its mean correlation with the truth in 40 ms bins.",
    ),
    "chain": PaperFigure(
        "chain",
        "From frames to spikes",
        f"{_PAPERS}.examples:chain",
        "One field of the middle condition: the true and the found sources, and the "
        "time courses of a few, with their fits and spikes.",
    ),
    "states": PaperFigure(
        "compressed",
        "States from few measurements",
        f"{_PAPERS}.examples:states",
        "The most active states of each condition's first trial, and each method's estimate.",
        least_width_em=_PAGE_EM,
    ),
    "reconstruction": PaperFigure(
        "compressed",
        "Calcium traces from random projections",
        f"{_PAPERS}.examples:reconstruction",
        "The most active traces of the first trial, with the fits, bounds and spikes that are "
        "recovered from their random projections alone.",
    ),
    "transition": PaperFigure(
        "compressed",
        "How many measurements are needed",
        f"{_PAPERS}.compressed:transition",
        "The relative error against the measurements in a frame, for each sparsity, with 95% "
        "confidence intervals; and against the measurements for each innovation.",
    ),
    "noise": PaperFigure(
        "compressed",
        "The error against the noise",
        f"{_PAPERS}.compressed:noise",
        "The error against the noise's norm in each trial, with a power law fitted to them. "
        "Theorem 1 of FCSS allows a slope of at most 1.",
        ("slope",),
    ),
}


def figures_of(task: str) -> dict[str, PaperFigure]:
    """Return the papers' figures for one task."""
    return {name: figure for name, figure in PAPER_FIGURES.items() if figure.task == task}

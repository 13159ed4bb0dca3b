"""All the results for one recording."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from chomp.deconvolution.result import Deconvolution
from chomp.imaging.results import Cells
from chomp.imaging.traces import Traces
from chomp.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """The cells of one plane, with their traces and spikes over the recording's own frames.

    Attributes
    ----------
    cells : Cells
        ``cells.motion`` holds the motion and the outlying frames.
    traces : Traces
        NaN at excluded and outlying frames.
    spikes : Deconvolution
        The deconvolution of ``traces.dff``, with its table of ``events``.
    channels : dict of int to Traces
        The same cells' traces in each other channel.
    excluded : (n_frames,) of bool
        The frames that the user left out.
    part_starts : (n_parts,)
        The first frame of each part, or trial.
    plane : int or None
        Which plane this is, if the recording has several.
    warnings : list of str
        What to know before trusting the results.
    name, files, settings
        What was analysed, and how.
    """

    cells: Cells
    traces: Traces
    spikes: Deconvolution
    channels: dict[int, Traces]
    excluded: np.ndarray
    part_starts: np.ndarray
    plane: int | None = None
    warnings: list[str] = field(default_factory=list)
    name: str = "movie"
    files: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each cell: where it is, its events and its fitted parameters."""
        fits = self.spikes.to_frame().drop(columns=["trace", "name"])
        return self.cells.to_frame().join(fits)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``cells.h5``, which `chomp.load` opens."""
        from chomp.io.cells_writer import save_analysis

        save_analysis(path, [self])

    def plot(self) -> "Figure":
        """Draw the cells, and some of their traces and spikes."""
        from chomp.plots.cells import draw_analysis

        return draw_analysis(self)

    def _headline(self) -> str:
        return _summary([self])


@dataclass(frozen=True, eq=False, repr=False)
class VolumeAnalysis(Result):
    """An `Analysis` for each of the ``planes`` of a volume, and the ``warnings`` of them all."""

    planes: list[Analysis]
    warnings: list[str]

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each cell of every plane, in the order of ``cells.csv``."""
        import pandas as pd

        tables = [each.to_frame().assign(plane=each.plane) for each in self.planes]
        table = pd.concat(tables, ignore_index=True)
        return table.assign(cell=table.index) if "cell" in table else table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``cells.h5``, which `chomp.load` opens."""
        from chomp.io.cells_writer import save_analysis

        save_analysis(path, self.planes)

    def _headline(self) -> str:
        return f"{counted(len(self.planes), 'plane')} with {_summary(self.planes)}"


def _summary(planes: list[Analysis]) -> str:
    n_cells = sum(len(each.cells.locations) for each in planes)
    n_events = sum(len(each.spikes.event_columns["frame"]) for each in planes)
    n_warnings = len(planes[0].warnings)
    found = f"{counted(n_cells, 'cell')} and {counted(n_events, 'event')}"
    return found + f"; see the {counted(n_warnings, 'warning')}" * bool(n_warnings)

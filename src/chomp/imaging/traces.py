"""The time courses of a movie's cells."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from chomp.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

TRACE_SERIES = ("fluorescence", "neuropil", "dff")


@dataclass(frozen=True, repr=False)
class Traces(Result):
    """The cells' time courses, each ``(n_frames, n_cells)`` of float32 and NaN where left out.

    Attributes
    ----------
    fluorescence
        Each cell's own light, free of its neighbours and the neuropil, as a weighted mean
        over its mask in the movie's units.
    neuropil
        The background under the mask, which has been removed from ``fluorescence``. It
        includes the dark level.
    dff
        The change of ``fluorescence`` from its running baseline, as a fraction of the
        resting light under the mask.
    frame_rate : float
        In Hz.
    dark_level : float
        What a pixel reads with no light, in the movie's units.
    """

    fluorescence: np.ndarray
    neuropil: np.ndarray
    dff: np.ndarray
    frame_rate: float
    dark_level: float

    def to_frame(self, series: str = "dff") -> "pd.DataFrame":
        """Return one of the series, with a column for each cell and the time as its index."""
        import pandas as pd

        if series not in TRACE_SERIES:
            raise ValueError(f"`series` must be one of {', '.join(TRACE_SERIES)}, not {series!r}")
        times = pd.Index(np.arange(len(self.dff)) / self.frame_rate, name="time_s")
        return pd.DataFrame(getattr(self, series), times).rename_axis(columns="cell")

    def save(self, path: str | os.PathLike[str], series: str = "dff") -> None:
        """Write `to_frame` as a CSV file, which ``chomp deconvolve`` reads."""
        from chomp.io.atomic import atomic_file

        with atomic_file(path) as unfinished:
            self.to_frame(series).add_prefix("cell_").to_csv(unfinished)

    def plot(self) -> "Figure":
        """Draw the cells' ΔF/F."""
        from chomp.plots.cells import draw_traces

        return draw_traces(self, self.frame_rate)

    def _headline(self) -> str:
        n_frames, n_cells = self.dff.shape
        return f"{counted(n_cells, 'cell')} over {counted(n_frames, 'frame')}"

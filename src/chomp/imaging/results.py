"""The cells of a movie or an image."""

import os
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from chomp.imaging.motion import Registration
from chomp.imaging.rois import Roi
from chomp.imaging.surrounds import SIDE
from chomp.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PER_CELL = ("locations", "masks", "scores", "active", "names", "surrounds")


@dataclass(frozen=True, repr=False)
class Cells(Result):
    """The cells of a movie, in the coordinates of the aligned frames.

    They come best first, or in the order of the outlines that were given. ``cells[3]``,
    ``cells[:10]`` and ``cells[cells.active]`` select some of them. The rest join the unreported
    sources, so the traces of those selected do not change.

    Attributes
    ----------
    locations : (n_cells, 2)
        Centres as row, column.
    masks : sparse (n_cells, n_rows * n_columns)
        Positive weights with a peak of 1, over pixels in row-major order.
    scores : (n_cells,)
        The evidence for each cell, as a multiple of the least that is accepted.
    active : (n_cells,) of bool
        Whether the cell has any event. None has in a single image.
    motion : Registration
        The motion that was undone, and the frames that were left out.
    frame_rate : float
        In Hz; NaN for a single image.
    diameter : float
        The typical cell's width in pixels, as given or estimated. With oblong pixels it is the
        geometric mean of `cell_size`.
    mean_image : (n_rows, n_columns)
        The mean of the aligned frames.
    score_images : (n_orders, n_rows, n_columns)
        The evidence for a cell at each pixel: from the mean, and then from the cumulants of
        orders 2 and 3.
    basis : (n_atoms, height, width)
        The atoms with which activity was searched for, in the movie's pixels.
    names : (n_cells,) of str
        The outlines' names, or else the cells' numbers from 0.
    unreported : sparse (n_sources, n_rows * n_columns)
        The masks of sources that are demixed but not reported, such as active dendrites.
    surrounds : (n_cells, 11, 11)
        Weights over coarse blocks about each cell. Applied to what the demixing leaves of a
        frame, they give the stray light that is taken out of the cell's trace.
    aspect : float
        The typical cell's height over its width, in pixels.
    max_image, correlation_image : (n_rows, n_columns) or None
        Each pixel's brightest moment, and its mean correlation with its neighbours once the
        background is gone. A single image has neither, nor has a file of release 0.1.0.
    warnings : tuple of str
        What to know before trusting the result.
    """

    locations: np.ndarray
    masks: sparse.csr_array
    scores: np.ndarray
    active: np.ndarray
    motion: Registration
    frame_rate: float
    diameter: float
    mean_image: np.ndarray
    score_images: np.ndarray
    basis: np.ndarray
    names: np.ndarray = field(default_factory=lambda: np.empty(0, str))
    unreported: sparse.csr_array = field(default_factory=lambda: sparse.csr_array((0, 0)))
    surrounds: np.ndarray = field(default_factory=lambda: np.empty(0))
    aspect: float = 1.0
    max_image: np.ndarray | None = None
    correlation_image: np.ndarray | None = None
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        names = self.names if len(self.names) else [str(n) for n in range(len(self))]
        object.__setattr__(self, "names", np.array(list(names), str))
        if not self.unreported.shape[0]:
            object.__setattr__(self, "unreported", self.masks[:0])
        if not self.surrounds.size:
            object.__setattr__(self, "surrounds", np.zeros((len(self), SIDE, SIDE), np.float32))

    def __len__(self) -> int:
        return len(self.locations)

    def __getitem__(self, selection: ArrayLike | slice) -> Self:
        numbers = np.arange(len(self))
        chosen = np.atleast_1d(numbers[selection])  # type: ignore[index]
        unreported = sparse.vstack([self.unreported, self.masks[np.setdiff1d(numbers, chosen)]])
        selected = {name: getattr(self, name)[chosen] for name in _PER_CELL}
        return replace(self, unreported=unreported.tocsr(), **selected)

    @property
    def shifts(self) -> np.ndarray:
        """``(n_frames, 2)``: the rigid part of the motion."""
        return self.motion.shifts

    @property
    def field_shape(self) -> tuple[int, ...]:
        """The movie's rows and columns."""
        return self.mean_image.shape

    @property
    def cell_size(self) -> np.ndarray:
        """The typical cell's height and width, in pixels."""
        return self.diameter * self.aspect ** np.array([0.5, -0.5])

    def rois(self) -> list[Roi]:
        """Return the cells as outlines, which `find_cells` takes back unchanged."""
        pixels = np.column_stack(np.unravel_index(self.masks.indices, self.field_shape))
        spans = map(slice, self.masks.indptr[:-1], self.masks.indptr[1:])
        cells = zip(self.names, spans, self.locations, self.scores, strict=True)
        return [
            Roi(str(name), pixels[span], self.masks.data[span], location, float(score))
            for name, span, location, score in cells
        ]

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each cell."""
        import pandas as pd

        columns = {"name": self.names, "row": self.locations[:, 0], "column": self.locations[:, 1]}
        columns |= {"n_pixels": np.diff(self.masks.indptr), "score": self.scores}
        return pd.DataFrame(columns | {"active": self.active}).rename_axis("cell")

    def plot(self) -> "Figure":
        """Draw the outlines on the mean image."""
        from chomp.plots.cells import draw_cells

        return draw_cells(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an HDF5 file that `chomp.load` opens, and that ``rois`` takes."""
        from chomp.io.cells_writer import save_cells

        save_cells(path, self)

    def _headline(self) -> str:
        return f"{counted(len(self), 'cell')}, {self.active.sum():,} of them active"

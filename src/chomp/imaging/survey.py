"""Condense a movie, or a single image, into what the search for cells reads."""

from dataclasses import dataclass

import numpy as np

from chomp.chunks import Frames
from chomp.imaging.anatomy import filled, live_part, scanned
from chomp.imaging.binning import bin_movie
from chomp.imaging.diameter import settle_size
from chomp.imaging.grid import Grid
from chomp.imaging.motion import Registration
from chomp.imaging.summaries import correlation_image, peak_image

_WORKING_DIAMETER = 8  # pixels are pooled as long as a cell stays this wide


@dataclass(frozen=True)
class Survey:
    """A field's images, the size of its cells, and how it changes.

    Attributes
    ----------
    mean_image, live : (n_rows, n_columns)
        ``live`` is False where the picture is blank or missing.
    size : (2,)
        The typical cell's height and width in pixels.
    bins : (n_bins, n_grid_rows, n_grid_columns) or None
        A movie's changes from its mean, in bins of ``bin_seconds``.
    """

    mean_image: np.ndarray
    live: np.ndarray
    size: np.ndarray
    grid: Grid
    warnings: tuple[str, ...]
    max_image: np.ndarray | None = None
    bins: np.ndarray | None = None
    bin_seconds: float = np.nan

    def correlation_image(self) -> np.ndarray | None:
        """Return how well each pixel follows its neighbours, in the bins as they are now."""
        if self.bins is None:
            return None
        return self.grid.enlarge(correlation_image(self.bins)) * self.live


def survey_image(
    image: np.ndarray, diameter: np.ndarray | None, outline_areas: list[int]
) -> Survey:
    """Survey a single image, in which pixels that are not finite count as missing."""
    seen = np.isfinite(image)
    if not seen.any():
        raise ValueError("the image has no finite value")
    image = filled(np.where(seen, image, 0).astype(np.float32), seen)
    live = seen & scanned(image)
    size, warnings = settle_size([live_part(image, live)], diameter, outline_areas)
    return Survey(image, live, size, Grid.for_cells(image.shape, size, _block(size)), warnings)


def survey_movie(
    movie: Frames,
    motion: Registration,
    frame_rate: float,
    diameter: np.ndarray | None,
    outline_areas: list[int],
) -> Survey:
    """Read a movie once, or twice if its cells turn out to be large enough to pool pixels."""
    block = 1 if diameter is None else _block(diameter)
    binned = bin_movie(movie, motion, frame_rate=frame_rate, block=block)
    field_shape = binned.mean_image.shape
    live = binned.live & scanned(binned.mean_image)
    peaks = Grid(field_shape, np.full(2, block), np.nan).enlarge(peak_image(binned.changes))
    images = [live_part(image, live) for image in (binned.mean_image, peaks)]
    size, warnings = settle_size(images, diameter, outline_areas)
    if _block(size) != block:
        del binned  # before the next bins are made
        block = _block(size)
        binned = bin_movie(movie, motion, frame_rate=frame_rate, block=block)
    grid = Grid.for_cells(field_shape, size, block)
    bins = grid.shrink_bins(binned.changes, block)
    return Survey(
        binned.mean_image, live, size, grid, warnings, binned.max_image, bins, binned.bin_seconds
    )


def _block(size: np.ndarray) -> int:
    return max(1, int(size.min() // _WORKING_DIAMETER))

"""Demix the binned movie, to learn the cells' surrounds and to tell which of them fire."""

import warnings

import numpy as np

from chomp.compiled import map_threads
from chomp.deconvolution.checks import MIN_FRAMES
from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.imaging.demixing import Demixer
from chomp.imaging.selection import Selection
from chomp.imaging.surrounds import SIDE, block_grid, block_numbers, fit_surround
from chomp.imaging.survey import Survey


def read_out(cells: Selection, survey: Survey) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``surrounds`` and ``active`` of `Cells`."""
    bins, grid, n_cells = survey.bins, survey.grid, len(cells.locations)
    surrounds = np.zeros((n_cells, SIDE, SIDE), np.float32)
    if bins is None or len(bins) < MIN_FRAMES or not n_cells:
        return surrounds, np.zeros(n_cells, bool)

    masks, unreported = grid.shrink_masks(cells.masks), grid.shrink_masks(cells.unreported)
    demixer = Demixer(masks, grid.shape, grid.diameter, unreported)
    images = [grid.shrink(survey.mean_image), *bins]
    amplitudes = demixer.fit(np.array(map_threads(demixer.project, images), float))
    blocks = block_grid(grid.shape, grid.diameter)
    model = blocks.shrink_masks(demixer.images).T
    left = np.empty((len(images), model.shape[0]), np.float32)
    for row, image, amplitude in zip(left, images, amplitudes, strict=True):
        row[:] = blocks.shrink(image).ravel() - model @ amplitude
    numbers = block_numbers(grid.from_field(cells.locations), blocks)

    def clean(cell: int) -> np.ndarray:
        inside = numbers[cell] >= 0
        trace, around = amplitudes[1:, cell], left[:, numbers[cell][inside]].astype(float)
        surrounds[cell][inside] = weights = fit_surround(trace, around[1:], around[0])
        return trace - around[1:] @ weights

    traces = np.column_stack(map_threads(clean, range(n_cells)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about our bins, not the user's data
        events = deconvolve(traces, frame_rate=1 / survey.bin_seconds).event_columns
    return surrounds, np.bincount(events["trace"], minlength=n_cells) > 0

"""Tell the cells that fire from the silent ones."""

import numpy as np
from scipy import sparse

from chomp.deconvolution.checks import MIN_FRAMES
from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.imaging.demixing import Demixer
from chomp.imaging.survey import Survey


def have_events(
    masks: sparse.csr_array, unreported: sparse.csr_array, survey: Survey
) -> np.ndarray:
    """Demix the bins and deconvolve them, and return which masks' traces have any event."""
    bins, grid, n_cells = survey.bins, survey.grid, masks.shape[0]
    if bins is None or len(bins) < MIN_FRAMES or not n_cells:
        return np.zeros(n_cells, bool)
    masks, unreported = grid.shrink_masks(masks), grid.shrink_masks(unreported)
    demixer = Demixer(masks, bins.shape[1:], grid.diameter, unreported)
    traces, _ = demixer.solve(np.array([demixer.project(image) for image in bins], float))
    found = deconvolve(traces, frame_rate=1 / survey.bin_seconds)
    return np.bincount(found.event_columns["trace"], minlength=n_cells) > 0

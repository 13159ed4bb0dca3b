"""The binned movie, less the background and the sources found so far."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from chomp.compiled import map_threads
from chomp.imaging.background import Background, splines
from chomp.imaging.binning import BinnedMovie
from chomp.imaging.footprints import Footprint, distances, window_at
from chomp.imaging.frames import shrink
from chomp.imaging.shapes import roundness

_DRIFT_SECONDS = 60.0  # slower changes are bleaching or drift
_MIN_BINS_PER_SPLINE = 30


@dataclass
class Source:
    """Something that changes in the movie, be it a cell or not."""

    footprint: Footprint
    trace: np.ndarray
    evidence: float
    roundness: float = 0.0
    """The share of the variance of its image that a ring or disc explains."""


class Residual:
    """What no source explains yet. It takes over the binned movie's memory.

    Attributes
    ----------
    bins : (n_bins, n_rows, n_columns)
    precision : (n_rows, n_columns)
        One over each pixel's noise variance, and zero where there is no signal to trust.
    """

    def __init__(self, binned: BinnedMovie, live: np.ndarray, diameter: float) -> None:
        self.bins, self.diameter = binned.changes, diameter
        self._background = Background(live.shape, diameter)
        self._remove_common_changes(binned.bin_seconds)
        self.remove_background()
        variance = np.zeros(live.shape, np.float32)
        for earlier, later in zip(self.bins, self.bins[1:], strict=False):
            variance += (later - earlier) ** 2 / (2 * len(self.bins) - 2)
        variance = np.maximum(variance, ndimage.gaussian_filter(variance, diameter / 8))
        self.precision = live / np.where(variance > 0, variance, np.inf)

    def _remove_common_changes(self, bin_seconds: float) -> None:
        """Regress each pixel on slow drifts, and on the course that the whole field shares."""
        n_bins = len(self.bins)
        spacing = max(_DRIFT_SECONDS / bin_seconds, _MIN_BINS_PER_SPLINE)
        drifts = np.linalg.qr(splines(n_bins, min(spacing, n_bins)))[0]
        block = max(1, round(self.diameter / 2))
        coarse = np.array([shrink(image, block).ravel() for image in self.bins])
        shared = np.median(coarse - drifts @ (drifts.T @ coarse), axis=1)
        courses = np.linalg.qr(np.column_stack([drifts, shared]))[0]

        def regress(row: np.ndarray) -> None:
            row -= courses @ (courses.T @ row)

        map_threads(regress, self.bins.swapaxes(0, 1))

    def remove_background(self) -> None:
        """Take out the smooth part of each bin, which changes as sources are taken out."""

        def remove(image: np.ndarray) -> None:
            image -= self._background.fit(image)

        map_threads(remove, self.bins)

    def read(self, footprint: Footprint) -> np.ndarray:
        """Return the least-squares trace of a footprint."""
        weighted = footprint.weights * self.precision[footprint.window]
        trace = np.einsum("tij,ij->t", self.bins[:, *footprint.window], weighted)
        return trace / ((weighted * footprint.weights).sum() or np.inf)

    def put_back(self, source: Source) -> None:
        """Return a source's light to the residual."""
        footprint = source.footprint
        self.bins[:, *footprint.window] += source.trace[:, None, None] * footprint.weights

    def fit(self, source: Source, n_steps: int) -> bool:
        """Refine a source that is not taken out, and take it out. False if nothing is left."""
        footprint, trace = source.footprint, source.trace
        window = window_at(footprint.centre, 1.1 * self.diameter, self.precision.shape)
        view = self.bins[:, *window]
        pixels = view.reshape(len(view), -1)
        for _ in range(n_steps):
            # Only the bins in which a cell is lit say where it is.
            lit = np.maximum(trace - np.median(trace) - trace.std() / 2, 0)
            image = (lit @ pixels).reshape(view.shape[1:])
            better = Footprint.outline(image, window, footprint.centre, self.diameter)
            if better is None:
                return False
            footprint = better
            weighted = footprint.weights * self.precision[window]
            trace = pixels @ weighted.ravel() / ((weighted * footprint.weights).sum() or np.inf)
        source.footprint, source.trace = footprint, trace
        source.roundness = roundness(image, distances(window, footprint.centre), self.diameter)
        view -= trace[:, None, None] * footprint.weights
        return True

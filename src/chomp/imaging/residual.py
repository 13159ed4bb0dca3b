"""The binned movie, less the background and the sources found so far."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from chomp.compiled import kernel, map_threads
from chomp.imaging.background import Background, splines
from chomp.imaging.footprints import Footprint, distances, window_at
from chomp.imaging.frames import shrink

_DRIFT_SECONDS = 60.0  # slower changes are bleaching or drift
_MIN_BINS_PER_SPLINE = 30
_REACH = 1.1  # of a source from its centre, in diameters
_N_STEPS = 2  # of alternating least squares
_N_POWER_STEPS = 2
_SPILL = 0.5  # the share of its neighbourhood's noise variance that a pixel has at least


@dataclass(frozen=True)
class Source:
    """Something that changes in the movie, be it a cell or not.

    ``image`` is the footprint's whole window while the source is lit, nothing cut away.
    """

    footprint: Footprint
    trace: np.ndarray
    image: np.ndarray
    evidence: float


class Residual:
    """What no source explains yet. It takes over the binned movie's memory.

    Attributes
    ----------
    bins : (n_bins, n_rows, n_columns)
    precision : (n_rows, n_columns)
        One over each pixel's noise variance, and zero where there is no signal to trust.
    """

    def __init__(
        self, bins: np.ndarray, bin_seconds: float, live: np.ndarray, diameter: float
    ) -> None:
        self.bins, self.diameter = bins, diameter
        self._background = Background(live.shape, diameter)
        self._shared_course, self._shared_image = self._remove_common_changes(bin_seconds)
        self.remove_background()
        variance = np.zeros(live.shape, np.float32)
        for earlier, later in zip(self.bins, self.bins[1:], strict=False):
            variance += (later - earlier) ** 2 / (2 * len(self.bins) - 2)
        variance = np.maximum(variance, ndimage.gaussian_filter(variance, diameter / 8))
        # The background's fit spills noise from bright places into dark ones, like a blanked edge.
        variance = np.maximum(variance, _SPILL * ndimage.gaussian_filter(variance, diameter))
        self.precision = live / np.where(variance > 0, variance, np.inf)

    def _remove_common_changes(self, bin_seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """Regress each pixel on slow drifts, and on the course that the whole field shares.

        Return that course, and how strongly each pixel follows it.
        """
        n_bins = len(self.bins)
        spacing = max(_DRIFT_SECONDS / bin_seconds, _MIN_BINS_PER_SPLINE)
        drifts = np.linalg.qr(splines(n_bins, min(spacing, n_bins)))[0]
        block = max(1, round(self.diameter / 2))
        coarse = np.array([shrink(image, block).ravel() for image in self.bins])
        shared = np.median(coarse - drifts @ (drifts.T @ coarse), axis=1)
        courses = np.linalg.qr(np.column_stack([drifts, shared]))[0]
        courses[:, -1] *= -1 if courses[:, -1] @ shared < 0 else 1

        def regress(row: np.ndarray) -> np.ndarray:
            coefficients = courses.T @ row
            row -= courses @ coefficients
            return coefficients[-1]

        image = np.array(map_threads(regress, self.bins.swapaxes(0, 1)))
        return np.ascontiguousarray(courses[:, -1]), image

    def restore(self, sources: list[Source]) -> None:
        """Put back the sources and the shared course, so that the bins lack only background."""
        for source in sources:
            self.put_back(source)
        _add_outer(self.bins, np.zeros(2, int), self._shared_course, self._shared_image)
        self.remove_background()

    def synchrony(self, traces: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return the course that the most pixels share once restored, and its image.

        It is the bins' leading component, reached from the field's course and sources' traces.
        """
        pixels, precision = self.bins.reshape(len(self.bins), -1), self.precision.ravel()
        course = self._shared_course + _unit(sum(map(_unit, traces), 0 * self._shared_course))
        for _ in range(_N_POWER_STEPS):
            course = _unit(pixels @ (precision * (course @ pixels)).astype(np.float32))
        return course, (course @ pixels).reshape(self.precision.shape)

    def remove_background(self) -> None:
        """Take out the smooth part of each bin, which changes as sources are taken out."""

        def remove(image: np.ndarray) -> None:
            image -= self._background.fit(image)

        map_threads(remove, self.bins)

    def read(self, footprint: Footprint) -> np.ndarray:
        """Return the least-squares trace of a footprint."""
        return self._pixels(footprint.window) @ self._filter(footprint)

    def read_standardised(self, footprint: Footprint, own: Source | None = None) -> np.ndarray:
        """Return `read` in units of its noise, were the pixels independent.

        The light of ``own``, a source with the same window, counts as if it had been put back.
        """
        weights, trace = self._filter(footprint), self.read(footprint)
        if own:
            trace += own.trace * (weights @ own.footprint.weights.ravel())
        precision = self.precision[footprint.window].ravel()
        variance = np.sum(weights**2 / np.where(precision > 0, precision, np.inf))
        return trace / (np.sqrt(variance) or np.inf)

    def take_out(self, footprint: Footprint, trace: np.ndarray, evidence: float) -> Source | None:
        """Fit a source by alternating least squares from a guess, and subtract it."""
        window = self._live_window(footprint.centre)
        pixels = self._pixels(window)
        for _ in range(_N_STEPS):
            # Only the bins in which a cell is lit say where it is.
            lit = np.maximum(trace - trace.std() / 2, 0)
            image = (lit @ pixels).reshape(self.precision[window].shape)
            better = Footprint.outline(image, window, footprint.centre, self.diameter)
            if better is None:
                return None
            footprint, trace = better, pixels @ self._filter(better)
        _add_outer(self.bins, footprint.corner, -trace, footprint.weights)
        return Source(footprint, trace, image, evidence)

    def put_back(self, source: Source) -> None:
        """Return a source's light to the residual."""
        _add_outer(self.bins, source.footprint.corner, source.trace, source.footprint.weights)

    def refit(self, source: Source) -> Source | None:
        """Fit a source again, given all the others."""
        self.put_back(source)
        return self.take_out(source.footprint, source.trace, source.evidence)

    def _live_window(self, centre: np.ndarray) -> tuple[slice, slice]:
        """Stop at a constant border as at the field's edge."""
        window = window_at(centre, _REACH * self.diameter, self.precision.shape)
        boxes = ndimage.find_objects((self.precision[window] > 0).view(np.uint8))
        rows, columns = (
            (
                slice(outer.start + inner.start, outer.start + inner.stop)
                for outer, inner in zip(window, boxes[0], strict=True)
            )
            if boxes
            else window
        )
        return rows, columns

    def _pixels(self, window: tuple[slice, slice]) -> np.ndarray:
        return self.bins[:, *window].reshape(len(self.bins), -1)

    def _filter(self, footprint: Footprint) -> np.ndarray:
        """Fit the footprint beside a local level, so that no fit drifts to a patch of neuropil."""
        near = distances(footprint.window, footprint.centre) < self.diameter
        precision, weights = (
            (self.precision[footprint.window] * near).ravel(),
            footprint.weights.ravel(),
        )
        contrast = weights - precision @ weights / (precision.sum() or 1)
        weighted = precision * contrast
        return weighted / (weighted @ contrast or np.inf)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1)


@kernel
def _add_outer(bins: np.ndarray, corner: np.ndarray, trace: np.ndarray, image: np.ndarray) -> None:
    for t in range(len(trace)):
        for row in range(image.shape[0]):
            line = bins[t, corner[0] + row, corner[1] :]
            for column in range(image.shape[1]):
                line[column] += trace[t] * image[row, column]

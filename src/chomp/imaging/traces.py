"""Demix the cells' traces from one another and from the neuropil."""

import numpy as np
from scipy import ndimage

from chomp.chunks import Frames, as_frames
from chomp.imaging.demixing import Demixer
from chomp.imaging.frames import MendedMovie, add_aligned, one_blas_thread
from chomp.imaging.results import Cells, Traces

_BASELINE_SECONDS = 60
_BASELINE_PERCENTILE = 20


@one_blas_thread()
def extract_traces(movie: Frames, cells: Cells) -> Traces:
    """Fit each frame with all the cells' masks and a smooth neuropil, by least squares.

    Parameters
    ----------
    movie : (n_frames, n_rows, n_columns)
        The movie in which the cells were found, or another channel of it. It is read once,
        in chunks, and aligned by ``cells.shifts``.
    cells
        From `find_cells`.

    Returns
    -------
    Traces
        Fluorescence, neuropil and ΔF/F, each ``(n_frames, n_cells)``.
    """
    movie = as_frames(movie)
    expected = (len(cells.shifts), *cells.field_shape)
    if tuple(movie.shape) != expected:
        raise ValueError(f"the cells belong to a movie of shape {expected}, not {movie.shape}")
    shape = (expected[0], cells.masks.shape[0])
    fluorescence, neuropil, dff = (np.empty(shape, np.float32) for _ in range(3))
    if not fluorescence.size:
        return Traces(fluorescence, neuropil, dff)

    demixer = Demixer(cells.masks, cells.field_shape, cells.diameter)
    shifts = np.ascontiguousarray(cells.shifts, float)
    mean_image = np.ascontiguousarray(cells.mean_image, np.float32)
    of_mean = demixer.project(mean_image).astype(float)

    def project(start: int, frames: np.ndarray) -> tuple[slice, np.ndarray]:
        projections = np.tile(of_mean, (len(frames), 1))
        for t, projection in enumerate(projections):
            change = np.zeros_like(mean_image)  # what has left the field stays at its mean
            add_aligned(frames[t : t + 1], shifts[start + t : start + t + 1], mean_image, change)
            projection += demixer.project(change)
        return slice(start, start + len(frames)), projections

    for span, projections in MendedMovie.of(movie).map(project):
        amplitudes, neuropil[span] = demixer.solve(projections)
        fluorescence[span] = amplitudes * demixer.mean_weights

    dark = min(0.0, float(np.percentile(mean_image, 1)))  # some digitisers go below zero
    for own, around, change in zip(fluorescence.T, neuropil.T, dff.T, strict=True):
        noise = np.diff(own, prepend=own[0]).std() / np.sqrt(2)
        rest = np.maximum(_baseline(own + around - dark, cells.frame_rate), noise or 1)
        change[:] = (own - _baseline(own, cells.frame_rate)) / rest
    return Traces(fluorescence, neuropil, dff)


def _baseline(trace: np.ndarray, frame_rate: float) -> np.ndarray:
    """Follow a low percentile of the trace's one-second means."""
    length = max(1, round(frame_rate))
    starts = np.arange(0, max(len(trace) - length, 0) + 1, length)
    lengths = np.diff(starts, append=len(trace))
    means = np.add.reduceat(trace, starts, dtype=float) / lengths
    window = min(max(3, round(_BASELINE_SECONDS * frame_rate / length)), len(means))
    low = ndimage.percentile_filter(means, _BASELINE_PERCENTILE, window)
    low = ndimage.uniform_filter1d(low, window)
    return np.interp(np.arange(len(trace)), starts + (lengths - 1) / 2, low)

"""Demix the cells' traces from one another and from the neuropil."""

import warnings

import numpy as np
from scipy import ndimage, sparse

from chomp.chunks import Frames, as_frames
from chomp.imaging.alignment import add_changes, align
from chomp.imaging.dark_level import estimate_dark_level
from chomp.imaging.demixing import Demixer
from chomp.imaging.frames import MendedMovie, one_blas_thread
from chomp.imaging.missing import changes_from
from chomp.imaging.motion import Registration
from chomp.imaging.results import Cells
from chomp.imaging.traces import Traces

_BASELINE_SECONDS = 60
_BASELINE_PERCENTILE = 20
_SAME_MASK = 0.99  # the cosine between two masks that cannot be told apart
_LISTED = 8


@one_blas_thread()
def extract_traces(movie: Frames, cells: Cells, *, dark_level: float | None = None) -> Traces:
    """Fit each frame with all the cells' masks and a smooth neuropil, by least squares.

    Parameters
    ----------
    movie : (n_frames, n_rows, n_columns)
        The movie in which the cells were found, or another channel of it. It is read once,
        in chunks, and aligned by ``cells.motion``. NaN pixels count as missing.
    cells
        From `find_cells`.
    dark_level
        What a pixel reads with no light. By default it is estimated from the shot noise.

    Returns
    -------
    Traces
        Fluorescence, neuropil and ΔF/F, each ``(n_frames, n_cells)`` and NaN in outlying frames.
    """
    movie, motion = as_frames(movie), cells.motion
    expected = (len(motion.shifts), *cells.field_shape)
    if tuple(movie.shape) != expected:
        raise ValueError(f"the cells belong to a movie of shape {expected}, not {movie.shape}")
    if dark_level is not None and not np.isfinite(dark_level):
        raise ValueError(f"`dark_level` must be a finite number, not {dark_level}")
    mended = MendedMovie.of(movie, motion.scan_offset)
    if dark_level is None:
        dark_level, from_noise = estimate_dark_level(mended, motion)
        if not from_noise:
            warnings.warn(
                "The noise does not grow with the light, so the dark level was taken from the "
                f"darkest pixels, as {dark_level:.4g}. The scale of ΔF/F rests on it: give "
                "`dark_level` if you know it.",
                stacklevel=3,
            )
    shape = (expected[0], cells.masks.shape[0])
    fluorescence, neuropil, dff = (np.full(shape, np.nan, np.float32) for _ in range(3))
    traces = Traces(fluorescence, neuropil, dff, cells.frame_rate, float(dark_level))
    if not dff.size:
        return traces

    _warn_of_twins(cells)
    demixer = Demixer.of(cells)
    level = _typical_frame(mended, motion)
    of_level = demixer.project(level).astype(float)

    def project(span: slice, frames: np.ndarray) -> tuple[slice, np.ndarray]:
        projections = np.tile(of_level, (len(frames), 1))
        for t, projection in enumerate(projections):  # one by one, to stay in the cache
            at = slice(span.start + t, span.start + t + 1)
            aligned = align(frames[t : t + 1], motion.shifts[at], motion.local_shifts[at])
            projection += demixer.project(changes_from(aligned, level)[0])
        return span, projections

    for span, projections in mended.map(project):
        amplitudes, neuropil[span] = demixer.solve(projections)
        fluorescence[span] = amplitudes * demixer.mean_weights
    unseen = _unseen_cells(cells, mended.dead)
    for series in (fluorescence, neuropil):
        series[motion.outlying] = series[:, unseen] = np.nan

    for kept in motion.stretches():
        for cell in np.setdiff1d(np.arange(shape[1]), unseen):
            own, around = fluorescence[kept, cell], neuropil[kept, cell] - dark_level
            noise = np.diff(own, prepend=own[0]).std() / np.sqrt(2)
            rest = np.maximum(_baseline(own + around, cells.frame_rate), noise or 1)
            dff[kept, cell] = (own - _baseline(own, cells.frame_rate)) / rest
    return traces


def _typical_frame(mended: MendedMovie, motion: Registration) -> np.ndarray:
    """Average a sample of this movie, which need not be the one that the cells came from."""
    zero = np.zeros(mended.dead.shape, np.float32)
    total, seen = zero.copy(), zero.copy()
    for span, frames in mended.sample():
        aligned = align(frames, motion.shifts[span], motion.local_shifts[span])
        add_changes(aligned[~motion.outlying[span]], zero, total, seen)
    overall = total.sum() / max(seen.sum(), 1)
    return np.where(seen > 0, total / np.maximum(seen, 1), overall).astype(np.float32)


def _unseen_cells(cells: Cells, dead: np.ndarray) -> np.ndarray:
    """Return the cells that lie wholly where the movie never changes, and warn of them."""
    unseen = np.flatnonzero(cells.masks @ ~dead.ravel() == 0)
    if len(unseen):
        names = ", ".join(cells.names[unseen[:_LISTED]]) + " and more" * (len(unseen) > _LISTED)
        warnings.warn(
            f"The movie is blank under these cells, which have no trace: {names}.", stacklevel=4
        )
    return unseen


def _warn_of_twins(cells: Cells) -> None:
    products = sparse.triu(cells.masks @ cells.masks.T, format="coo")
    norms = np.sqrt(products.diagonal())
    alike = products.data > _SAME_MASK * norms[products.row] * norms[products.col]
    twins = np.column_stack([products.row, products.col])[alike & (products.row != products.col)]
    if len(twins):
        pairs = "; ".join(" and ".join(cells.names[pair]) for pair in twins[:_LISTED])
        warnings.warn(
            f"These cells have the same outline, so neither trace can be trusted: {pairs}.",
            stacklevel=4,
        )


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

"""Demix the cells' traces from one another and from the neuropil."""

import warnings

import numpy as np
from scipy import ndimage, sparse

from chomp.chunks import Frames, as_frames
from chomp.imaging.aligned_movie import AlignedMovie
from chomp.imaging.dark_level import estimate_dark_level
from chomp.imaging.demixing import Demixer
from chomp.imaging.frames import one_blas_thread
from chomp.imaging.missing import changes_from
from chomp.imaging.results import Cells
from chomp.imaging.traces import Traces

_BASELINE_SECONDS = 60
_BASELINE_PERCENTILE = 20
_BLOCK_SAMPLES = 2**20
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
    movie = as_frames(movie)
    n_frames = {len(cells.shifts), int(np.isfinite(cells.shifts[:, 0]).sum())}
    if tuple(movie.shape) not in {(n, *cells.field_shape) for n in n_frames}:
        expected = (max(n_frames), *cells.field_shape)
        raise ValueError(f"the cells belong to a movie of shape {expected}, not {movie.shape}")
    if dark_level is not None and not np.isfinite(dark_level):
        raise ValueError(f"`dark_level` must be a finite number, not {dark_level}")
    aligned = AlignedMovie(movie, cells.motion)
    if dark_level is None:
        dark_level = estimate_dark_level(aligned.mended, aligned.motion)
    shape = (len(aligned), len(cells))
    fluorescence, neuropil, dff = (np.full(shape, np.nan, np.float32) for _ in range(3))
    if len(cells):
        _demix(aligned, cells, fluorescence, neuropil)
    for kept in aligned.motion.stretches():
        width = max(1, _BLOCK_SAMPLES // len(kept))
        for block in (slice(n, n + width) for n in range(0, len(cells), width)):
            own, around = (series[kept, block].T.copy() for series in (fluorescence, neuropil))
            dff[kept, block] = _relative_change(own, around - dark_level, cells.frame_rate).T
    unseen = _unseen_cells(cells, aligned.mended.dead)
    for series in (fluorescence, neuropil, dff):
        series[aligned.motion.outlying] = series[:, unseen] = np.nan
    return Traces(fluorescence, neuropil, dff, cells.frame_rate, float(dark_level))


def _demix(
    aligned: AlignedMovie, cells: Cells, fluorescence: np.ndarray, neuropil: np.ndarray
) -> None:
    """Read the movie, and fill the two series."""
    _warn_of_twins(cells)
    demixer = Demixer.of(cells)
    level = aligned.level  # this movie's own, as it need not be the one that the cells came from
    of_level = demixer.project(level).astype(float)

    def project(span: slice, frames: np.ndarray) -> tuple[slice, np.ndarray]:
        projections = np.tile(of_level, (len(frames), 1))
        for t, projection in enumerate(projections):  # one by one, to stay in the cache
            frame = aligned.align(slice(span.start + t, span.start + t + 1), frames[t : t + 1])
            projection += demixer.project(changes_from(frame, level)[0])
        return span, projections

    for span, projections in aligned.mended.map(project):
        amplitudes, neuropil[span] = demixer.solve(projections)
        fluorescence[span] = amplitudes * demixer.mean_weights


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
            stacklevel=5,
        )


def _relative_change(own: np.ndarray, around: np.ndarray, frame_rate: float) -> np.ndarray:
    """Return ΔF/F, given the cells' light and that around them as ``(n_cells, n_frames)``."""
    noise = np.diff(own, prepend=own[:, :1]).std(axis=1, keepdims=True) / np.sqrt(2)
    rest = np.maximum(_baselines(own + around, frame_rate), np.where(noise > 0, noise, 1))
    return (own - _baselines(own, frame_rate)) / rest


def _baselines(traces: np.ndarray, frame_rate: float) -> np.ndarray:
    """Follow a low percentile of each trace's one-second means."""
    length, n_frames = max(1, round(frame_rate)), traces.shape[1]
    starts = np.arange(0, max(n_frames - length, 0) + 1, length)
    lengths = np.diff(starts, append=n_frames)
    means = np.add.reduceat(traces, starts, axis=1, dtype=float) / lengths
    window = min(max(3, round(_BASELINE_SECONDS * frame_rate / length)), len(starts))
    lows = [ndimage.percentile_filter(each, _BASELINE_PERCENTILE, window) for each in means]
    frames, middles = np.arange(n_frames), starts + (lengths - 1) / 2
    return np.array([np.interp(frames, middles, e) for e in ndimage.uniform_filter1d(lows, window)])

"""Read a movie's frames as floats, with dead pixels mended and motion undone."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import TypeVar

import numpy as np
from scipy import ndimage
from threadpoolctl import threadpool_limits

from chomp.chunks import Frames, iter_chunks
from chomp.compiled import kernel, thread_count

Result = TypeVar("Result")

_SAMPLE_RUNS, _RUN_LENGTH = 16, 8
_BATCH_SAMPLES = 2**20  # a batch of floats stays in the processor's cache
_BATCHES_AHEAD = 16


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from spinning up threads of its own, which would compete with ours."""
    with threadpool_limits(1, "blas"):
        yield


def check_movie(shape: tuple[int, ...]) -> None:
    """Raise ``ValueError`` unless the shape is that of a movie."""
    if len(shape) != 3 or min(shape) < 1:
        raise ValueError(f"a movie must be shaped (frames, rows, columns), not {tuple(shape)}")


@dataclass(frozen=True)
class MendedMovie:
    """A movie whose dead pixels, those that never change, show their nearest live pixel."""

    movie: Frames
    dead: np.ndarray
    """``(n_rows, n_columns)`` of bool."""
    _targets: np.ndarray
    _sources: np.ndarray

    @classmethod
    def of(cls, movie: Frames) -> "MendedMovie":
        """Find the dead pixels in a sample of the frames."""
        check_movie(movie.shape)
        first = np.asarray(movie[0:1])
        dead = np.ones(movie.shape[1:], bool)
        for _, run in _sample_runs(movie):
            dead &= (run == first).all(axis=0)
            if not dead.any():
                break
        targets = sources = np.empty(0, np.intp)
        if dead.any() and not dead.all():
            _, nearest = ndimage.distance_transform_edt(dead, return_indices=True)
            targets = np.flatnonzero(dead)
            sources = np.ravel_multi_index(tuple(nearest[:, dead]), dead.shape)
        return cls(movie, dead, targets, sources)

    def sample(self) -> Iterator[np.ndarray]:
        """Yield short runs of frames from all through the movie."""
        for start, run in _sample_runs(self.movie):
            yield self._floats(start, run)

    def map(
        self, function: Callable[[int, np.ndarray], Result], *, cut_every: int | None = None
    ) -> Iterator[Result]:
        """Yield ``function(first frame, frames)`` for consecutive batches, made on threads.

        No batch straddles a multiple of ``cut_every``.
        """

        def run(start: int, frames: np.ndarray) -> Result:
            return function(start, self._floats(start, frames))

        batches = self._batches(cut_every or self.movie.shape[0])
        if thread_count() == 1:
            yield from starmap(run, batches)
            return
        pending: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(thread_count()) as pool:
            for batch in batches:  # the next chunk is read while the threads work on this one
                pending.append(pool.submit(run, *batch))
                if len(pending) > _BATCHES_AHEAD:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def _batches(self, cut_every: int) -> Iterator[tuple[int, np.ndarray]]:
        length = max(1, _BATCH_SAMPLES // self.dead.size)
        for start, chunk in iter_chunks(self.movie):
            index = np.arange(1, len(chunk))
            cuts = index[(start + index) % cut_every % length == 0]
            for first, end in pairwise([0, *cuts, len(chunk)]):
                yield start + first, chunk[first:end]

    def _floats(self, start: int, frames: np.ndarray) -> np.ndarray:
        floats = np.array(frames, np.float32, order="C")
        if frames.dtype.kind == "f" and not np.isfinite(floats).all():
            frame, row, column = np.argwhere(~np.isfinite(floats))[0]
            raise ValueError(
                f"the movie is not finite in frame {start + frame}, at row {row}, column {column}"
            )
        flat = floats.reshape(len(floats), -1)
        flat[:, self._targets] = flat[:, self._sources]
        return floats


def _sample_runs(movie: Frames) -> Iterator[tuple[int, np.ndarray]]:
    n_frames = movie.shape[0]
    for start in range(0, n_frames, max(_RUN_LENGTH, -(-n_frames // _SAMPLE_RUNS))):
        yield start, np.asarray(movie[start : min(start + _RUN_LENGTH, n_frames)])


def coverage(shifts: np.ndarray, field_shape: tuple[int, ...]) -> np.ndarray:
    """Count, for each pixel, the frames in which `add_aligned` sees it."""
    seen = []
    for shift, size in zip(shifts.T, field_shape, strict=True):
        source = np.arange(size) + shift[:, None]
        seen.append(((source >= -0.5) & (source < size - 0.5)).astype(np.float32))
    return seen[0].T @ seen[1]


@kernel
def add_aligned(
    frames: np.ndarray, shifts: np.ndarray, level: np.ndarray, total: np.ndarray
) -> None:
    """Add each frame, moved back by its shift and less ``level``, to the image ``total``.

    Interpolation is bilinear. Pixels that have left the field add nothing.
    """
    n_rows, n_columns = total.shape
    line = np.empty(n_columns + 2, np.float32)  # one blended row, with its ends repeated
    for t in range(len(frames)):
        down, right = shifts[t, 0], shifts[t, 1]
        whole_down, whole_right = int(np.floor(down)), int(np.floor(right))
        below, beside = np.float32(down - whole_down), np.float32(right - whole_right)
        first = max(0, int(np.ceil(-0.5 - right)))
        last = min(n_columns, int(np.ceil(n_columns - 0.5 - right)))
        for row in range(n_rows):
            if not -0.5 <= row + down < n_rows - 0.5 or last <= first:
                continue
            upper = frames[t, max(row + whole_down, 0)]
            lower = frames[t, min(row + whole_down + 1, n_rows - 1)]
            for i in range(n_columns):
                line[i + 1] = upper[i] + below * (lower[i] - upper[i])
            line[0], line[n_columns + 1] = line[1], line[n_columns]
            source, target = line[first + whole_right + 1 :], total[row, first:last]
            base = level[row, first:last]
            for i in range(last - first):
                target[i] += source[i] + beside * (source[i + 1] - source[i]) - base[i]


def shrink(images: np.ndarray, factor: int) -> np.ndarray:
    """Average square blocks over the last two axes; partial blocks at the far edges are lost."""
    if factor == 1:
        return images
    n_rows, n_columns = (size - size % factor for size in images.shape[-2:])
    rows = images[..., 0:n_rows:factor, :] + images[..., 1:n_rows:factor, :]
    for offset in range(2, factor):
        rows += images[..., offset:n_rows:factor, :]
    blocks = rows[..., 0:n_columns:factor] + rows[..., 1:n_columns:factor]
    for offset in range(2, factor):
        blocks += rows[..., offset:n_columns:factor]
    blocks /= factor**2
    return blocks


def enlarge(image: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `shrink` by interpolation."""
    scale, offset = np.full(2, 1 / factor), 0.5 / factor - 0.5
    return ndimage.affine_transform(image, scale, offset, shape, order=1, mode="nearest")

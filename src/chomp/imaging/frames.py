"""Read a movie's frames as floats, with dead pixels and the offset of the scan mended."""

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

from chomp.chunks import Frames, as_array, iter_chunks
from chomp.compiled import thread_count

Result = TypeVar("Result")

RUN_LENGTH = 8
_SAMPLE_RUNS, _SAMPLE_SIZE = (4, 16), 2**27  # fewer runs if they would hold more values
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
    """A movie as float32, with NaN for whatever is not a finite number.

    Dead pixels, those that never change, show their nearest live pixel, and the offset between
    the odd and even rows of a bidirectional scan is undone.
    """

    movie: Frames
    dead: np.ndarray
    """``(n_rows, n_columns)`` of bool."""
    _targets: np.ndarray
    _sources: np.ndarray
    _runs: dict[int, np.ndarray]  # those of the sample that have been read, by their first frame
    scan_offset: int = 0

    @classmethod
    def of(cls, movie: Frames, scan_offset: int = 0) -> "MendedMovie":
        """Find the dead pixels in a sample of the frames."""
        check_movie(movie.shape)
        first = np.full(movie.shape[1:], np.nan)  # each pixel's first value that is not missing
        dead = np.ones(movie.shape[1:], bool)
        runs: dict[int, np.ndarray] = {}
        for _, run in _sample(movie, runs):
            for frame in run:
                np.copyto(first, frame, where=~np.isfinite(first))
                dead &= (frame == first) | ~np.isfinite(frame)
            if not dead.any():
                break
        if not np.isfinite(first).any():
            raise ValueError("the movie is not finite: every pixel is NaN or infinite")
        targets = sources = np.empty(0, np.intp)
        if dead.any() and not dead.all():
            _, nearest = ndimage.distance_transform_edt(dead, return_indices=True)
            targets = np.flatnonzero(dead)
            sources = np.ravel_multi_index(tuple(nearest[:, dead]), dead.shape)
        return cls(movie, dead, targets, sources, runs, scan_offset)

    def sample(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield short runs of frames from all through the movie, each after its span."""
        for span, run in _sample(self.movie, self._runs):
            yield span, self._floats(run)

    def read(self, span: slice) -> np.ndarray:
        """Return consecutive frames."""
        return self._floats(as_array(self.movie[span]))

    def map(
        self, function: Callable[[slice, np.ndarray], Result], *, cuts: np.ndarray | None = None
    ) -> Iterator[Result]:
        """Yield ``function(span, frames)`` for consecutive batches, made on threads.

        A new batch starts at each frame where ``cuts``, of bool, is true.
        """

        def run(span: slice, frames: np.ndarray) -> Result:
            return function(span, self._floats(frames))

        batches = self._batches(np.zeros(self.movie.shape[0], bool) if cuts is None else cuts)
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

    def _batches(self, cuts: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        length = max(1, _BATCH_SAMPLES // self.dead.size)
        for start, chunk in iter_chunks(self.movie):
            inner = np.flatnonzero(cuts[start + 1 : start + len(chunk)]) + 1
            for first, end in pairwise([0, *inner, len(chunk)]):
                for at in range(first, end, length):
                    stop = min(at + length, end)
                    yield slice(start + at, start + stop), chunk[at:stop]

    def _floats(self, frames: np.ndarray) -> np.ndarray:
        floats = np.array(frames, np.float32, order="C")
        if frames.dtype.kind == "f":
            floats[np.isinf(floats)] = np.nan
        flat = floats.reshape(len(floats), -1)
        flat[:, self._targets] = flat[:, self._sources]
        # Odd and even rows meet half-way, so that the cells stay where they were on average.
        _slide(floats[:, 0::2], self.scan_offset // 2)
        _slide(floats[:, 1::2], self.scan_offset // 2 - self.scan_offset)
        return floats


def _slide(rows: np.ndarray, right: int) -> None:
    """Move rows along themselves, in place. The pixels left behind keep their values."""
    if right > 0:
        rows[..., right:] = rows[..., :-right]
    elif right < 0:
        rows[..., :right] = rows[..., -right:]


def _sample(movie: Frames, runs: dict[int, np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """Read each run only once, since it may have to be unpacked."""
    n_frames, run_size = movie.shape[0], RUN_LENGTH * movie.shape[1] * movie.shape[2]
    n_runs = np.clip(_SAMPLE_SIZE // run_size, *_SAMPLE_RUNS)
    for start in range(0, n_frames, max(RUN_LENGTH, -(-n_frames // n_runs))):
        span = slice(start, min(start + RUN_LENGTH, n_frames))
        if start not in runs:
            runs[start] = as_array(movie[span])
        yield span, runs[start]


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

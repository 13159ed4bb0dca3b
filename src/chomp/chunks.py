"""Walk through a series of frames without holding it in memory."""

import math
import mmap
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np

CHUNK_SAMPLES = 2**23


class Frames(Protocol):
    """A time-first series that can be sliced: an array, a memory map or an HDF5 dataset."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, frames: slice, /) -> Any: ...


# Told (frames done, frames in all) after each chunk; the command line shows it as a bar.
progress_listener: ContextVar[Callable[[int, int], None] | None] = ContextVar(
    "progress_listener", default=None
)


def as_array(values: Any) -> np.ndarray:
    """Return a plain array, in which masked values are NaN: ``np.asarray`` would unmask them."""
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        values = np.ma.stack(values)
    if np.ma.is_masked(values):
        return values.astype(np.result_type(values.dtype, np.float32)).filled(np.nan)
    return np.asarray(values)


def as_frames(frames: Any) -> Frames:
    """Leave anything that can be read lazily as it is, and give all else to `as_array`."""
    is_lazy = hasattr(frames, "shape") and hasattr(frames, "dtype")
    return frames if is_lazy and not np.ma.isMaskedArray(frames) else as_array(frames)


def iter_chunks(frames: Frames, *, multiple_of: int = 1) -> Iterator[tuple[int, np.ndarray]]:
    """Yield ``(first frame, chunk)`` for consecutive chunks of about ``CHUNK_SAMPLES`` values.

    Chunks keep the type of ``frames`` and may be views of it. All but the last hold a
    multiple of ``multiple_of`` frames.
    """
    n_frames = frames.shape[0]
    step = max(1, CHUNK_SAMPLES // max(1, math.prod(frames.shape[1:]) * multiple_of)) * multiple_of
    for start in range(0, n_frames, step):
        stop = min(start + step, n_frames)
        yield start, as_array(frames[start:stop])
        _release_pages(frames)
        if listener := progress_listener.get():
            listener(stop, n_frames)


def _release_pages(frames: Frames) -> None:
    # The pages of a memory map count against a job's memory limit until they are given back.
    if isinstance(frames, np.memmap) and frames.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        frames._mmap.madvise(mmap.MADV_DONTNEED)  # type: ignore[attr-defined]

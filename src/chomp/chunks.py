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


def as_frames(frames: Any) -> Frames:
    """Turn nested lists into an array, and leave anything that can be read lazily as it is."""
    return frames if hasattr(frames, "shape") and hasattr(frames, "dtype") else np.asarray(frames)


def iter_chunks(frames: Frames, *, multiple_of: int = 1) -> Iterator[tuple[int, np.ndarray]]:
    """Yield ``(first frame, chunk)`` for consecutive chunks of about ``CHUNK_SAMPLES`` values.

    Chunks keep the type of ``frames`` and may be views of it. All but the last hold a
    multiple of ``multiple_of`` frames.
    """
    n_frames = frames.shape[0]
    step = max(1, CHUNK_SAMPLES // max(1, math.prod(frames.shape[1:]) * multiple_of)) * multiple_of
    for start in range(0, n_frames, step):
        stop = min(start + step, n_frames)
        yield start, np.asarray(frames[start:stop])
        _release_pages(frames)
        if listener := progress_listener.get():
            listener(stop, n_frames)


def _release_pages(frames: Frames) -> None:
    # The pages of a memory map count against a job's memory limit until they are given back.
    if isinstance(frames, np.memmap) and frames.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        frames._mmap.madvise(mmap.MADV_DONTNEED)  # type: ignore[attr-defined]

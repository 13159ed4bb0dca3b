"""Open the files of one recording as a single lazy movie."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from chomp.chunks import Frames, as_frames
from chomp.io import fields, layout
from chomp.io.listing import BRUKER_NAME, PathLike, list_parts, name_pattern
from chomp.io.stack import ArrayStack, Run

Parts = PathLike | Iterable[PathLike] | Frames | Iterable[Frames]


class Movie:
    """Frames that are read from their files when sliced. Made by `open_movie`.

    Attributes
    ----------
    shape : tuple of int
        ``(n_frames, n_rows, n_columns)``, without the excluded frames.
    files : list of Path
        The files, in the order they are read.
    excluded : ndarray of bool
        For each frame of the recording, whether it is left out.
    frame_numbers : ndarray, shape (n_frames,)
        Each frame's number in the recording, from 0.
    part_starts : ndarray of int
        The number in the recording of each part's first frame. A part is a file or array, a
        series of files with one frame each, or a Bruker cycle of frames.
    n_planes, n_channels : int
        How many the recording has. The movie shows one of each.
    """

    def __init__(
        self, runs: Sequence[Run], exclude: str | Iterable[int], n_planes: int, n_channels: int
    ) -> None:
        self._runs, self._last_read = runs, runs[0]
        self._starts = np.cumsum([0, *(len(run.times) for run in runs)])
        self.files = list(dict.fromkeys(file for run in runs for file in run.stack.files))
        self.excluded = _excluded_frames(exclude, self._starts[-1])
        self.frame_numbers = np.flatnonzero(~self.excluded)
        is_new_part = [True, *(one.part != other.part for one, other in pairwise(runs))]
        self.part_starts = self._starts[:-1][is_new_part]
        self.n_planes, self.n_channels = n_planes, n_channels
        self.shape = (len(self.frame_numbers), *runs[0].field_shape)
        self.dtype = np.result_type(*{run.stack.dtype for run in runs})

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, frames: int | slice) -> np.ndarray:
        numbers = self.frame_numbers[frames]
        pieces = list(self._read(np.atleast_1d(numbers)))
        if len(pieces) == 1:
            values = np.ascontiguousarray(pieces[0], self.dtype)
        else:
            values = np.concatenate([np.empty((0, *self.shape[1:]), self.dtype), *pieces])
        return values if np.ndim(numbers) else values[0]

    def _read(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the frames in pieces that are consecutive and lie in one run."""
        owners = np.searchsorted(self._starts, numbers, side="right") - 1
        breaks = np.flatnonzero((np.diff(numbers) != 1) | (np.diff(owners) != 0)) + 1
        for first, end in pairwise([0, *breaks, len(numbers)] if len(numbers) else []):
            run = self._runs[owners[first]]
            if run.stack is not self._last_read.stack:
                self.close()
                self._last_read = run
            start = int(numbers[first] - self._starts[owners[first]])
            yield run.read(start, start + int(end - first))

    def close(self) -> None:
        """Let go of the file last read."""
        self._last_read.stack.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_movie(
    parts: Parts,
    *,
    dataset: str | None = None,
    axes: str | None = None,
    channel: int | None = None,
    plane: int | None = None,
    exclude: str | Iterable[int] = (),
) -> Movie:
    """Open a recording without reading it into memory.

    Parameters
    ----------
    parts : path, array, or a list of either
        TIFF, HDF5, NWB, MATLAB, AVI or ``.npy`` files, or folders of them: consecutive parts of
        one recording. See `list_parts` for their order. Arrays have time first, unless ``axes``
        says otherwise, and their masked values are read as NaN.
    dataset : str, optional
        The HDF5 dataset, NWB series or MATLAB variable, if a file has several.
    axes : str, optional
        The stored axes, such as ``"YXT"`` or ``"TCYX"``, if the files leave them in doubt.
    channel, plane : int, optional
        Counted from 0. Required if there are several.
    exclude : str or list of int
        Frames to leave out, counted from 0 over all parts. In text such as ``"0-9,250"``,
        ranges include both ends.

    Raises
    ------
    ValueError
        If a file is damaged or ambiguous, or the parts are not of one recording.
    """
    runs = _find_runs(parts, dataset, axes, plane)
    channels, planes = _labels(runs, "channel"), _labels(runs, "plane")
    holder = runs[0].stack.path if runs[0].stack is runs[-1].stack else "the recording"
    wanted = _choice("channel", channel, channels, holder), _choice("plane", plane, planes, holder)
    chosen = [run for run in runs if (run.channel, run.plane) == wanted and run.times]
    if not chosen:
        raise ValueError(f"{holder} has no frame of channel {channel or 0} and plane {plane or 0}")
    _check_alike(chosen)
    with Movie(chosen, exclude, len(planes), len(channels)) as movie:
        _check_one_field(movie, chosen)
    return movie


def count_planes_and_channels(
    parts: Parts, *, dataset: str | None = None, axes: str | None = None, plane: int | None = None
) -> tuple[int, int]:
    """Return how many planes and channels a recording has. The arguments are `open_movie`'s."""
    runs = _find_runs(parts, dataset, axes, plane)
    return len(_labels(runs, "plane")), len(_labels(runs, "channel"))


def _find_runs(parts: Any, dataset: str | None, axes: str | None, plane: int | None) -> list[Run]:
    is_single = isinstance(parts, str | os.PathLike) or hasattr(parts, "shape")
    parts = [parts] if is_single else list(parts)
    are_paths = [isinstance(part, str | os.PathLike) for part in parts]
    if not all(are_paths):
        if any(are_paths):
            raise ValueError("the parts of a recording must be all paths or all arrays")
        arrays = [as_frames(part) for part in parts]
        names = ["TYX" if len(array.shape) == 3 else "?" * len(array.shape) for array in arrays]
        return layout.find_runs(list(map(ArrayStack, arrays, names)), axes)
    files = list_parts(parts)
    if any(BRUKER_NAME.fullmatch(file.stem.lower()) for file in files):
        from chomp.io import bruker

        if bruker.is_series(files):
            return bruker.find_runs(files, axes, plane)
    return layout.find_runs(layout.open_stacks(files, dataset), axes)


def _labels(runs: Sequence[Run], what: str) -> list[Any]:
    return sorted({getattr(run, what) for run in runs})


def _choice(what: str, chosen: int | None, labels: list[Any], holder: object) -> Any:
    count = len(labels)
    if chosen is None and count > 1:
        raise ValueError(
            f"{holder} has {count} {what}s: choose one with `{what}`, from 0 to {count - 1}"
        )
    if chosen is not None and not 0 <= chosen < count:
        raise ValueError(f"there is no {what} {chosen}: {holder} has {count}, counted from 0")
    return labels[chosen or 0]


def _check_alike(runs: Sequence[Run]) -> None:
    for one, other in pairwise(runs):
        if one.field_shape != other.field_shape:
            raise ValueError(
                f"the parts have different shapes: frames are {one.field_shape} in "
                f"{one.stack.path}, but {other.field_shape} in {other.stack.path}"
            )


def _excluded_frames(exclude: str | Iterable[int], n_frames: int) -> np.ndarray:
    spans = _parse_frames(exclude) if isinstance(exclude, str) else [(n, n) for n in exclude]
    excluded = np.zeros(n_frames, bool)
    for first, last in spans:
        if first < 0 or last >= n_frames:
            raise ValueError(
                f"cannot exclude frame {first if first < 0 else last}: "
                f"the recording has frames 0 to {n_frames - 1}"
            )
        excluded[first : last + 1] = True
    if excluded.all():
        raise ValueError(f"none of the recording's {n_frames} frames is left to read")
    return excluded


def _parse_frames(text: str) -> list[tuple[int, int]]:
    """Return the first and last frame of each item in text such as ``"0-9,250"``."""
    spans = []
    for item in re.sub(r"\s*-\s*", "-", text).replace(",", " ").split():
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", item)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"cannot read {item!r} as frames to exclude: write them as 0-9,250")
        spans.append((int(match[1]), int(match[2] or match[1])))
    return spans


def _check_one_field(movie: Movie, runs: list[Run]) -> None:
    """Compare each stretch with the one before: a long file, or a series of short ones."""
    paths, starts, n_frames, last_series = [], [], 0, None
    for run in runs:
        series = run.stack.path.parent, name_pattern(run.stack.path)
        if series != last_series or len(run.times) >= fields.MIN_FRAMES:
            paths.append(run.stack.path)
            starts.append(n_frames)
        n_frames, last_series = n_frames + len(run.times), series
    if len(paths) == 1:
        return
    spans = pairwise(np.searchsorted(movie.frame_numbers, [*starts, n_frames]))
    prints = (
        (path, fields.fingerprint(movie, start, stop))
        for path, (start, stop) in zip(paths, spans, strict=True)
        if stop - start >= fields.MIN_FRAMES
    )
    for (path, one), (other_path, other) in pairwise(prints):
        if fields.show_different_fields(one, other):
            raise ValueError(
                f"{path} and {other_path} show different fields of view, "
                "so they are not parts of one recording: run each by itself"
            )

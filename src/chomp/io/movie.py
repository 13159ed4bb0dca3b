"""Open the files of one recording as a single lazy movie."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from chomp.io import fields
from chomp.io.arrays import SUFFIXES, open_stack
from chomp.io.axes import movie_axes
from chomp.io.stack import Stack

PathLike = str | os.PathLike[str]

# As Bruker (Ch2) and Thorlabs (ChanB) name the files of each channel.
_CHANNEL_IN_NAME = re.compile(r"(?<![a-z])ch(?:an(?:nel)?)?_?(\d+|(?<=chan)[a-d])(?![a-z])")


@dataclass(frozen=True)
class _Part:
    """The frames of one stack that show the chosen channel and plane."""

    stack: Stack
    axes: str
    times: range
    chosen: dict[str, int]

    @property
    def field_shape(self) -> tuple[int, int]:
        return self.stack.shape[self.axes.index("Y")], self.stack.shape[self.axes.index("X")]

    def read(self, start: int, stop: int) -> np.ndarray:
        times = self.times[start:stop]
        cuts = {axis: slice(at, at + 1) for axis, at in self.chosen.items()}
        cuts["T"] = slice(times.start, times.stop, times.step)
        values = self.stack.read(tuple(cuts.get(axis, slice(None)) for axis in self.axes))
        order = sorted(range(values.ndim), key=lambda n: "TYX".find(self.axes[n]))
        return values.transpose(order).reshape(len(times), *self.field_shape)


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
    """

    def __init__(self, parts: Sequence[_Part], exclude: str | Iterable[int] = ()) -> None:
        self._parts, self._last_read = parts, parts[0]
        self._starts = np.cumsum([0, *(len(part.times) for part in parts)])
        self.files = [file for part in parts for file in part.stack.files]
        self.excluded = _excluded_frames(exclude, self._starts[-1])
        self.frame_numbers = np.flatnonzero(~self.excluded)
        self.shape = (len(self.frame_numbers), *parts[0].field_shape)
        self.dtype = np.result_type(*{part.stack.dtype for part in parts})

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
        """Yield the frames in runs that are consecutive and lie in one part."""
        owners = np.searchsorted(self._starts, numbers, side="right") - 1
        breaks = np.flatnonzero((np.diff(numbers) != 1) | (np.diff(owners) != 0)) + 1
        for first, end in pairwise([0, *breaks, len(numbers)] if len(numbers) else []):
            part = self._parts[owners[first]]
            if part is not self._last_read:
                self.close()
                self._last_read = part
            start = int(numbers[first] - self._starts[owners[first]])
            yield part.read(start, start + int(end - first))

    def close(self) -> None:
        """Let go of the file last read."""
        self._last_read.stack.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_movie(
    parts: PathLike | Iterable[PathLike],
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
    parts : path or list of paths
        TIFF, HDF5, NWB or ``.npy`` files, or folders of them: consecutive parts of one
        recording. See `list_parts` for their order.
    dataset : str, optional
        The HDF5 dataset or NWB series, if a file has several.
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
    stacks = _open_stacks(list_parts(parts), dataset)
    stacks, channel = _files_of_channel(stacks, channel)
    chosen = list(_choose(stacks, axes, channel, plane))
    for one, other in pairwise(chosen):
        if one.field_shape != other.field_shape:
            raise ValueError(
                f"the parts have different shapes: frames are {one.field_shape} in "
                f"{one.stack.path}, but {other.field_shape} in {other.stack.path}"
            )
    with Movie(chosen, exclude) as movie:
        _check_one_field(movie, chosen)
    return movie


def list_parts(parts: PathLike | Iterable[PathLike]) -> list[Path]:
    """Return the files of a recording in order.

    A folder stands for the movie files in it. Its files are in natural order, ``2`` before
    ``10``, and so are names that differ only in their numbers. Other names keep their order.
    """
    paths = [Path(part) for part in ([parts] if isinstance(parts, str | os.PathLike) else parts)]
    if not paths:
        raise ValueError("a recording needs at least one file")
    if len({_pattern(path) for path in paths}) == 1:
        paths.sort(key=_natural_key)
    files = [file for path in paths for file in (_listing(path) if path.is_dir() else [path])]
    seen: set[Path] = set()
    for file in files:
        if (real := file.resolve()) in seen:
            raise ValueError(f"{file} is given twice")
        seen.add(real)
    return files


def _pattern(path: Path) -> str:
    return re.sub(r"\d+", "0", str(path).lower())


def _natural_key(path: Path) -> list[str | int]:
    pieces = re.split(r"(\d+)", str(path.with_suffix("") if path.is_file() else path).lower())
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)]


def _listing(folder: Path) -> list[Path]:
    files = [f for f in folder.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] != "."]
    kinds = sorted({file.suffix.lower().replace(".tiff", ".tif") for file in files})
    if not kinds:
        raise ValueError(f"{folder} holds no TIFF, HDF5, NWB or .npy files")
    if len(kinds) > 1:
        raise ValueError(f"{folder} holds {' and '.join(kinds)} files: name the ones to read")
    return sorted(files, key=_natural_key)


def _open_stacks(files: list[Path], dataset: str | None) -> list[Stack]:
    stacks = []
    covered: set[Path] = set()  # any file of a multi-file OME-TIFF brings the others with it
    for file in files:
        if not covered or file.resolve() not in covered:
            stacks.append(open_stack(file, dataset=dataset, min_dims=3))
            if len(stacks[-1].files) > 1:
                covered.update(each.resolve() for each in stacks[-1].files)
    return [s for s in stacks if len(s.files) > 1 or not covered or s.path.resolve() not in covered]


def _files_of_channel(stacks: list[Stack], channel: int | None) -> tuple[list[Stack], int | None]:
    """Where file names tell channels apart, keep the chosen channel's files."""
    matches = [_CHANNEL_IN_NAME.search(stack.path.stem.lower()) for stack in stacks]
    labels = [match[0] for match in matches if match]
    names = sorted(set(labels))
    if len(labels) < len(stacks) or len(names) < 2:
        return stacks, channel
    name = names[_choice("channel", channel, len(names), f"the set of files ({', '.join(names)})")]
    return [stack for stack, label in zip(stacks, labels, strict=True) if label == name], None


def _choose(
    stacks: list[Stack], given_axes: str | None, channel: int | None, plane: int | None
) -> Iterator[_Part]:
    n_scanned, axes, last_form = 0, "", None
    for stack in stacks:
        if order := getattr(stack, "scan_order", None):
            n_scanned = n_scanned if order.first_frame is None else order.first_frame
            times = order.pages(
                stack.shape[0],
                _choice("channel", channel, order.n_channels, stack.path),
                _choice("plane", plane, order.n_planes, stack.path),
                n_scanned,
            )
            n_scanned += stack.shape[0] // order.n_channels
            yield _Part(stack, "TYX", times, {})
        else:
            # A part that is like the one before it, but for its length, has the same axes.
            form = stack.shape[1:], stack.axes[1:]
            if form != last_form or axes[0] != "T":
                axes, last_form = movie_axes(stack, given_axes), form
            size = dict(zip(axes, stack.shape, strict=True))
            chosen = {
                "C": _choice("channel", channel, size.get("C", 1), stack.path),
                "Z": _choice("plane", plane, size.get("Z", 1), stack.path),
            }
            yield _Part(stack, axes, range(size.get("T", 1)), chosen)


def _choice(what: str, chosen: int | None, count: int, holder: object) -> int:
    if chosen is None and count > 1:
        raise ValueError(
            f"{holder} has {count} {what}s: choose one with --{what}, from 0 to {count - 1}"
        )
    if chosen is not None and not 0 <= chosen < count:
        raise ValueError(f"there is no {what} {chosen}: {holder} has {count}, counted from 0")
    return chosen or 0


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


def _check_one_field(movie: Movie, parts: list[_Part]) -> None:
    """Compare each stretch with the one before: a long file, or a series of short ones."""
    paths, starts, n_frames, last_series = [], [], 0, None
    for part in parts:
        series = part.stack.path.parent, _pattern(part.stack.path)
        if series != last_series or len(part.times) >= fields.MIN_FRAMES:
            paths.append(part.stack.path)
            starts.append(n_frames)
        n_frames, last_series = n_frames + len(part.times), series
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

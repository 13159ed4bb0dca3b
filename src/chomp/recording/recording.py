"""The planes and channels of one recording, whether it is in files or in memory."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from chomp.io.cells_file import CellsFile
from chomp.io.movie import Movie, count_planes_and_channels, open_movie
from chomp.recording.settings import ReadingSettings


class Recording:
    """What the stages read their frames from. Use it in a ``with`` block.

    Parameters
    ----------
    parts
        What `open_movie` takes: a path, an array or a simulated movie, or a list of them.
    settings
        How to read them.
    name
        For the page and the exports. By default that of the first folder or file.

    Attributes
    ----------
    planes : list
        The planes to analyse. It is ``[None]`` if the recording has only one.
    other_channels : list of int
        The channels besides the one that the cells are found in.
    warnings : list of str
        What the readers have said.
    """

    def __init__(self, parts: Any, settings: ReadingSettings, name: str | None = None) -> None:
        self.parts, self.settings = parts, settings
        self.warnings: list[str] = []
        self._movies: dict[tuple[int | None, int | None], Movie] = {}
        with collecting_warnings(self.warnings):
            n_planes, n_channels = count_planes_and_channels(
                parts, dataset=settings.dataset, axes=settings.axes, plane=settings.plane
            )
        every_plane = settings.plane is None and n_planes > 1
        self.planes: list[int | None] = [*range(n_planes)] if every_plane else [settings.plane]
        self.other_channels = [n for n in range(n_channels) if n != (settings.channel or 0)]
        movies = [self.movie(plane) for plane in self.planes]
        self.files = list(dict.fromkeys(file for movie in movies for file in movie.files))
        given = parts if isinstance(parts, list | tuple) else [parts]
        self.paths = [Path(p).absolute() for p in given if isinstance(p, str | os.PathLike)]
        first = self.paths[:1] if self.paths and self.paths[0].is_dir() else self.files[:1]
        self.name = name or (first[0].resolve().name if first else "movie")

    def movie(self, plane: int | None, channel: int | None = None) -> Movie:
        """Return the frames of a plane, by default in the channel that the cells are found in."""
        channel = self.settings.channel if channel is None else channel
        if (plane, channel) not in self._movies:
            reading = ReadingSettings.part_of(self.settings)
            reading.update(plane=plane, channel=channel)
            with collecting_warnings(self.warnings):
                self._movies[plane, channel] = open_movie(self.parts, **reading)
        return self._movies[plane, channel]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for movie in self._movies.values():
            movie.close()


def parts_behind(results: CellsFile) -> list[Path]:
    """Return the files and folders that some results were made from."""
    if not results.parts:
        raise ValueError(
            f"the movie {results.name!r} was not in a file, so it cannot be read again"
        )
    return [Path(part) for part in results.parts]


@contextmanager
def collecting_warnings(messages: list[str]) -> Iterator[None]:
    """Add the text of each new warning to ``messages``, in place of showing it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", ".*looks transposed")  # cells may outnumber frames
        yield
    for each in caught:
        if not issubclass(each.category, UserWarning):  # meant for programmers, not for the page
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        elif str(each.message) not in messages:
            messages.append(str(each.message))

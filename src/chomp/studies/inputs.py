"""Identify the files that a study reads."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from chomp.studies.digests import digest

# Hashing a movie at every start would take minutes; past this, size and date stand in for it.
LARGEST_HASHED_BYTES = 2**24
_LEFT_BY_FILE_BROWSERS = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__")


def files_in(path: Path) -> Iterator[Path]:
    """Yield a file, or all that a folder holds but for hidden files and the like."""
    if not path.is_dir():
        yield from [path] if path.exists() else []
        return
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(".") and entry.name.lower() not in _LEFT_BY_FILE_BROWSERS:
            yield from files_in(entry)


def movie_files(path: Path) -> list[Path]:
    """Return the files that are read when a file or folder is opened as a movie."""
    if not path.is_dir():
        return [path]
    from chomp.io.arrays import SUFFIXES  # slow to import, and most jobs have no folders

    suffixes = (*SUFFIXES, ".xml")  # in which some microscopes describe the others
    return [
        file for file in files_in(path) if file.parent == path and file.suffix.lower() in suffixes
    ]


def file_digest(path: Path, is_movie: bool = False) -> str:
    """Identify the contents of a file or folder, wherever it lies."""
    listed = (is_movie and path.is_dir() and movie_files(path)) or files_in(path)
    files = {file: file.stat() for file in listed}
    is_large = sum(status.st_size for status in files.values()) > LARGEST_HASHED_BYTES
    contents = {
        file.relative_to(path).as_posix(): [status.st_size, status.st_mtime_ns]
        if is_large
        else hashlib.sha256(file.read_bytes()).hexdigest()
        for file, status in files.items()
    }
    return digest(contents)

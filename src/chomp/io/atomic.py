"""Write results so that they appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def _staging_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=parent) as staging:
        yield Path(staging)


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same name, which becomes ``path`` if the block succeeds."""
    path = Path(path)
    with _staging_folder(path.parent) as staging:
        yield staging / path.name
        (staging / path.name).replace(path)


@contextmanager
def output_folder(folder: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose entries move into ``folder`` if the block succeeds.

    Only entries of the same names are replaced, and never one of ``inputs``; whatever else
    ``folder`` holds stays.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--out {folder} is a file, not a folder")
    existed = folder.exists()
    occupied = existed and any(not e.name.startswith(".partial-") for e in folder.iterdir())
    if occupied and not overwrite:
        raise ValueError(f"{folder} is not empty: choose another --out, or pass --overwrite")
    try:
        with _staging_folder(folder) as staging:
            yield staging
            replaced = {folder.resolve() / entry.name for entry in staging.iterdir()}
            for path in inputs:
                if replaced & {path.resolve(), *path.resolve().parents}:
                    raise ValueError(
                        f"the results would replace the input {path}: choose another --out"
                    )
            for entry in staging.iterdir():
                if entry.is_dir() and (folder / entry.name).is_dir():
                    shutil.rmtree(folder / entry.name)
                entry.replace(folder / entry.name)
    finally:
        if not existed and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()

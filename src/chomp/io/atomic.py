"""Write results so that they appear whole, and cost the user no file.

Results are written in a hidden scratch folder, and then moved into place. A record beside them
holds a checksum of each. Only a file that still matches the record is ever deleted; any other
that is in the way is set aside.
"""

import errno
import hashlib
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

RECORD = ".chomp-files.json"
FORMAT_VERSION = 1

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SCRATCH_PREFIX = ".partial-"
_SCRATCH_PATTERN = _SCRATCH_PREFIX + "?" * 8  # as `tempfile` names them
# In a run's scratch folder: its results, those that they replace, and the `_Delivery`.
_NEW, _OLD, _DELIVERY = "new", "old", "delivery.json"


@dataclass(frozen=True)
class _Delivery:
    """Finished results that are still to be moved. It is stored, so that it outlives a kill."""

    writer: str
    checksums: dict[str, str]
    optional: list[str]
    inputs: list[str]


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same name, which becomes ``path`` if the block succeeds."""
    path = Path(path)
    stem = f"{_SCRATCH_PREFIX}file-{zlib.crc32(os.fsencode(path.name)):08x}"
    scratch = path.with_name(stem)
    with _explaining_full_disk(path), _locked(path.with_name(f"{stem}.lock"), wait=True):
        shutil.rmtree(scratch, ignore_errors=True)  # left by a writer that was killed
        scratch.mkdir()
        try:
            yield scratch / path.name
            (scratch / path.name).replace(path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def output_folder(
    folder: str | os.PathLike[str],
    *,
    writer: str,
    overwrite: bool,
    inputs: Iterable[str | os.PathLike[str]] = (),
    optional: Iterable[str] = (),
    report: Callable[[str], object] = print,
) -> Iterator[Path]:
    """Yield a scratch folder whose files become the results in ``folder`` if the block succeeds.

    They take the place of all that the same writer left there before, so a block that writes
    nothing withdraws the earlier results. Whatever is in the way and was added or changed by
    someone else moves to ``folder/set-aside-N``. Everything else stays.

    Parameters
    ----------
    writer
        The kind of results, such as ``"cells"``. Several kinds can share a folder.
    overwrite
        Whether ``folder`` may hold files already.
    inputs
        Files that the run reads. These are set aside even if they are earlier results.
    optional
        Files that only some runs write. An old one would pass for current, so it is in the way.
    report
        Is told what was set aside, and where.

    Raises
    ------
    ValueError
        If ``folder`` is a file, is in use by another run, or holds files without ``overwrite``.
    """
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, not a folder: choose another `out`")
    with ExitStack() as stack:
        stack.enter_context(_explaining_full_disk(folder))
        if not folder.exists() or (folder / RECORD).exists():  # not the user's own empty folder
            stack.callback(_remove_if_empty, folder)
        stack.enter_context(_locked(folder / f"{_SCRATCH_PREFIX}lock", wait=False))
        for abandoned in folder.glob(_SCRATCH_PATTERN):
            _finish(abandoned, report)
        if not overwrite and any(not entry.name.startswith(".") for entry in folder.iterdir()):
            raise ValueError(f"{folder} is not empty: choose another `out`, or pass `overwrite`")

        scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=folder))
        stack.callback(_finish, scratch, report)
        new = scratch / _NEW
        new.mkdir()
        yield new
        files = sorted(path for path in new.rglob("*") if path.is_file())
        delivery = _Delivery(
            writer,
            {path.relative_to(new).as_posix(): _checksum(path) for path in files},
            list(optional),
            [os.path.realpath(path) for path in inputs],
        )
        with atomic_file(scratch / _DELIVERY) as path:
            path.write_text(json.dumps(asdict(delivery)))


def recorded_results(folder: Path) -> set[Path]:
    """Return the files that `output_folder` last put in a folder."""
    return {folder / name for files in _read_record(folder).values() for name in files}


def _finish(scratch: Path, report: Callable[[str], object]) -> None:
    """Move a run's results into place if they are complete, and remove its scratch folder."""
    stored = scratch / _DELIVERY
    try:
        if stored.exists():
            with ExitStack() as undo:
                undo.callback(stored.unlink)
                message = _deliver(_Delivery(**json.loads(stored.read_bytes())), scratch, undo)
                undo.pop_all()
            stored.unlink()
            if message:
                report(message)
    finally:
        if not stored.exists():
            shutil.rmtree(scratch, ignore_errors=True)


def _deliver(delivery: _Delivery, scratch: Path, undo: ExitStack) -> str | None:
    """Move all that is old out, and only then the new in, so that the two are never mixed.

    After a kill, a second call carries on where the first stopped. Returns what to tell the user.
    """
    folder = scratch.parent
    record = _read_record(folder)
    earlier = record.pop(delivery.writer, {})
    waiting = [name for name in delivery.checksums if (scratch / _NEW / name).exists()]
    stale = {*earlier, *delivery.optional} - delivery.checksums.keys()
    in_the_way = {found for name in (*waiting, *stale) if (found := _obstacle(folder, name))}
    precious = _precious(folder, in_the_way, earlier, delivery.inputs)
    # A curated iscell.npy means nothing without the stat.npy beside it, so they go together.
    edited = {Path(name).parent for name in precious if name in earlier}
    kept = precious | {name for name in in_the_way if Path(name).parent in edited}

    aside = next(path for n in count(1) if not os.path.lexists(path := folder / f"set-aside-{n}"))
    for name in sorted(in_the_way):
        _move(folder / name, (aside if name in kept else scratch / _OLD) / name, undo)
    for name in waiting:
        _move(scratch / _NEW / name, folder / name, undo)
    for name in in_the_way:
        _remove_empty_parents(folder, name)
    for files in record.values():  # another writer's files that were in the way are its no more
        for name in in_the_way:
            files.pop(name, None)
    _write_record(folder, record | {delivery.writer: delivery.checksums})
    return f"Set aside in {aside}, to lose nothing: {', '.join(sorted(precious))}" if kept else None


def _obstacle(folder: Path, name: str) -> str | None:
    """Return what is at ``name``, or else a file or link that stands for one of its folders."""
    for parent in reversed(Path(name).parents[:-1]):
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            return parent.as_posix()  # what a link leads to is not ours to change
    return name if os.path.lexists(folder / name) else None


def _precious(
    folder: Path, names: Iterable[str], checksums: dict[str, str], inputs: list[str]
) -> set[str]:
    """Return the names that are anything but unchanged results which the run did not read."""

    def is_spare(name: str) -> bool:
        path = folder / name
        if name not in checksums or path.is_symlink() or not path.is_file():
            return False
        return os.path.realpath(path) not in inputs and _checksum(path) == checksums[name]

    return {name for name in names if not is_spare(name)}


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    _rename(source, target, undo)
    undo.callback(_rename, target, source, ExitStack())


def _rename(source: Path, target: Path, undo: ExitStack) -> None:
    for parent in reversed(target.parents):
        if not parent.exists():
            parent.mkdir()
            undo.callback(_remove_if_empty, parent)
    if source.is_symlink():  # a relative link would lead elsewhere from its new place
        target.symlink_to(source.parent.resolve() / source.readlink())
        source.unlink()
    else:
        source.rename(target)


def _read_record(folder: Path) -> dict[str, dict[str, str]]:
    """Return the checksums by writer and file. Without a sound record, no file counts as ours."""
    try:
        return {
            writer: {name: checksum for name, checksum in files.items() if _is_inside(name)}
            for writer, files in json.loads((folder / RECORD).read_bytes())["sha256"].items()
        }
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _write_record(folder: Path, record: dict[str, dict[str, str]]) -> None:
    record = {writer: files for writer, files in record.items() if files}
    if not record:
        (folder / RECORD).unlink(missing_ok=True)
        return
    with atomic_file(folder / RECORD) as path:
        path.write_text(json.dumps({"format_version": FORMAT_VERSION, "sha256": record}, indent=1))


def _is_inside(name: str) -> bool:
    path = Path(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remove_empty_parents(folder: Path, name: str) -> None:
    for parent in Path(name).parents[:-1]:
        _remove_if_empty(folder / parent)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold a lock that the system lets go of if the process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path).acquire(blocking=wait)
    except Timeout:
        raise ValueError(
            f"another run is writing to {path.parent}: wait for it, or choose another `out`"
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


@contextmanager
def _explaining_full_disk(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(target)) from None

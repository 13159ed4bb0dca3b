"""Which files make up a recording, in what order, and what their names tell."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from natsort import natsort_keygen, ns

from chomp.io.arrays import SUFFIXES
from chomp.io.atomic import recorded_results

PathLike = str | os.PathLike[str]

# These match the name in lower case, without its suffix.
BRUKER_NAME = re.compile(
    r"(?P<series>.*)_cycle(?P<cycle>\d+)(?:_currentsettings)?_ch(?P<channel>\d+)_(?P<number>\d+)"
    r"(?:\.ome)?"
)
THORIMAGE_NAME = re.compile(r"chan[a-d]_\d+_\d+_(\d+)_\d+(?:\.ome)?")  # ends in plane and time
_THORIMAGE_PREVIEW = re.compile(r"chan[a-d]_preview(?:\.ome)?")
CHANNEL_IN_NAME = re.compile(r"(?<![a-z])ch(?:an(?:nel)?)?_?(\d+|(?<=chan)[a-d])(?![a-z])")
PLANE_IN_NAME = re.compile(r"(?<![a-z])(?:z|plane)(\d+)(?![a-z\d])")

_natural_key = natsort_keygen(alg=ns.PATH | ns.IGNORECASE)


def list_parts(parts: PathLike | Iterable[PathLike]) -> list[Path]:
    """Return the files of a recording in order.

    A folder stands for the movie files in it. Its files are in natural order, ``2`` before
    ``10``, and so are names that differ only in their numbers. Other names keep their order.
    The previews that Bruker and ThorImage save beside the frames are left out.
    """
    paths = [Path(part) for part in ([parts] if isinstance(parts, str | os.PathLike) else parts)]
    if not paths:
        raise ValueError("a recording needs at least one file")
    paths = _without_previews(paths)
    if len({name_pattern(path) for path in paths}) == 1:
        paths.sort(key=_natural_key)
    files = [file for path in paths for file in (_listing(path) if path.is_dir() else [path])]
    seen: set[Path] = set()
    for file in files:
        if (real := file.resolve()) in seen:
            raise ValueError(f"{file} is given twice")
        seen.add(real)
    return files


def name_pattern(path: Path) -> str:
    """Return what the files of a numbered series have in common."""
    return re.sub(r"\d+", "0", str(path).lower())


def ranks_in_names(files: Sequence[Path], *patterns: re.Pattern[str]) -> list[int]:
    """Number the channels or planes that the names tell apart, from 0, and give each file's.

    The first pattern that all names have counts, and its last match in each: a series may
    itself be called ``CH12``. Without one, all files get 0.
    """
    for pattern in patterns:
        found = [pattern.findall(file.stem.lower()) for file in files]
        if all(found):
            labels = [matches[-1].lstrip("0") or "0" for matches in found]
            rank = {label: n for n, label in enumerate(sorted(set(labels), key=_natural_key))}
            return [rank[label] for label in labels]
    return [0] * len(files)


def _listing(folder: Path) -> list[Path]:
    files = [f for f in folder.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] != "."]
    files = list({*files} - recorded_results(folder)) or files  # `out` may be the movie's folder
    kinds = sorted({file.suffix.lower().replace(".tiff", ".tif") for file in files})
    if not kinds:
        raise ValueError(f"{folder} holds no TIFF, HDF5, NWB, MATLAB, AVI or .npy files")
    if len(kinds) > 1:
        raise ValueError(f"{folder} holds {' and '.join(kinds)} files: name the ones to read")
    return sorted(_without_previews(files), key=_natural_key)


def _without_previews(files: list[Path]) -> list[Path]:
    names = [file.stem.lower() for file in files]
    from_bruker = any(map(BRUKER_NAME.fullmatch, names))
    frames = [
        file
        for file, name in zip(files, names, strict=True)
        if not (_THORIMAGE_PREVIEW.fullmatch(name) or (from_bruker and name.endswith("reference")))
    ]
    return frames or files

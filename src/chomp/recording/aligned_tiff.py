"""Export the aligned movie, of which the results store only the motion."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import tifffile

from chomp.chunks import iter_chunks
from chomp.io.atomic import atomic_file
from chomp.io.cells_file import CELLS_FILE, CellsFile
from chomp.recording.recording import Recording, parts_behind
from chomp.recording.settings import ReadingSettings


def write_aligned_tiff(
    folder: Path,
    out: Path,
    *,
    plane: int | None,
    channel: int | None,
    overwrite: bool,
    announce: Callable[[str], AbstractContextManager[object]],
) -> None:
    """Read the movie behind the results in ``folder`` again, and write one plane and channel."""
    if out.suffix.lower() not in (".tif", ".tiff") or out.is_dir():
        raise ValueError(f"`out` must be the name of a .tif file, not {out}")
    if out.exists() and not overwrite:
        raise ValueError(f"{out} exists: choose another `out`, or pass `overwrite`")
    with CellsFile(folder / CELLS_FILE) as results:
        chosen = [each for each in results.planes if plane in (None, each.plane or 0)]
        if len(chosen) != 1:
            numbers = ", ".join(str(each.plane or 0) for each in results.planes)
            raise ValueError(f"`plane` must be one of those in {folder}: {numbers}")
        parts, plane = parts_behind(results), chosen[0].plane
        motion, field_shape = (
            chosen[0].motion.select(~chosen[0].excluded),
            chosen[0].cells.field_shape,
        )
        reading = {name: results.settings[name] for name in ReadingSettings.model_fields}

    with Recording(parts, ReadingSettings.model_validate(reading | {"plane": plane})) as recording:
        if out.exists() and any(map(out.samefile, recording.files)):
            raise ValueError(f"{out} is part of the recording: choose another `out`")
        movie = recording.movie(plane, channel)
        if movie.shape != (len(motion.shifts), *field_shape):
            raise ValueError(f"the movie has changed since {folder} was written")
        aligned = motion.aligned(movie)
        with announce("Aligning"), atomic_file(out) as unfinished:
            tifffile.imwrite(
                unfinished,
                (frame for _, chunk in iter_chunks(aligned) for frame in chunk),
                shape=aligned.shape,
                dtype=aligned.dtype,
                photometric="minisblack",
                metadata={"axes": "TYX"},
            )

"""Read the user's own outlines, in any of the forms that ``--rois`` takes."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import cast

from chomp.imaging.rois import Roi
from chomp.io.arrays import checked_suffix
from chomp.io.cells_file import CellsFile
from chomp.io.imagej import read_imagej
from chomp.io.labels import read_labels
from chomp.io.regions import read_named_regions

_IMAGEJ_SUFFIXES = (".zip", ".roi")
_SUFFIXES = (*_IMAGEJ_SUFFIXES, ".json", ".h5", ".tif", ".tiff", ".png", ".npy")
_UNSTORABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")  # control codes and broken Unicode


def read_rois(
    path: str | os.PathLike[str],
    field_shape: tuple[int, ...],
    plane: int | None = None,
    n_planes: int = 1,
) -> list[Roi]:
    """Read outlines for `find_cells`, in the file's order and with its names.

    Parameters
    ----------
    path
        ImageJ's ``RoiSet.zip`` or ``.roi``; a label image as TIFF, PNG or ``.npy``;
        ``regions.json`` or the file that the page saves; or an earlier ``cells.h5``.
    field_shape
        The movie's rows and columns.
    plane
        The plane whose outlines are wanted, if the movie has several.
    n_planes
        How many planes take their outlines from this file.

    Raises
    ------
    ValueError
        If the file is of another form, holds no outline, or does not fit the movie.
    """
    path = Path(path)
    placed = list(_read(path, tuple(field_shape), plane, n_planes))
    if not placed:
        raise ValueError(f"{path} holds no outlines")
    for _, roi in placed:
        if not len(roi.pixels) and not _is_point_in(roi, field_shape):
            raise ValueError(
                f"the outline {roi.name!r} of {path} has no pixel in the movie's "
                "{} rows and {} columns".format(*field_shape)
            )
    return _named_apart(_of_plane(placed, plane, n_planes, path))


def _of_plane(
    placed: list[tuple[int | None, Roi]], plane: int | None, n_planes: int, path: Path
) -> list[Roi]:
    """Choose the outlines that belong to a plane, or refuse if that is in doubt."""
    planes = {own for own, _ in placed}
    if n_planes == 1 and (planes == {None} or (plane is None and len(planes) == 1)):
        return [roi for _, roi in placed]
    if None in planes:
        raise ValueError(
            f"{path} does not say which plane each outline is in: choose one with `plane`"
        )
    listed = ", ".join(map(str, sorted(cast(set[int], planes))))
    if plane is None:
        raise ValueError(f"{path} has outlines in {len(planes)} planes, but the movie has one")
    if n_planes == 1 and plane not in planes:
        raise ValueError(f"{path} has no outlines in plane {plane}, only in {listed}")
    if n_planes > 1 and not planes <= set(range(n_planes)):
        raise ValueError(f"{path} has outlines in planes {listed}, but the movie has {n_planes}")
    return [roi for own, roi in placed if own == plane]


def _read(
    path: Path, field_shape: tuple[int, ...], plane: int | None, n_planes: int
) -> Iterator[tuple[int | None, Roi]]:
    suffix = checked_suffix(path, _SUFFIXES)
    if suffix in _IMAGEJ_SUFFIXES:
        placed = list(read_imagej(path, field_shape, slices_are_planes=n_planes > 1))
        # ImageJ calls the frames of many a movie its slices, and a lone plane slice 1.
        unplaced = plane is None or (n_planes == 1 and not any(own for own, _ in placed))
        return ((None if unplaced else own, roi) for own, roi in placed)
    if suffix == ".json":
        return read_named_regions(path, field_shape)
    return _read_cells(path, field_shape) if suffix == ".h5" else read_labels(path, field_shape)


def _read_cells(path: Path, field_shape: tuple[int, ...]) -> Iterator[tuple[int | None, Roi]]:
    with CellsFile(path) as results:
        for plane in results.planes:
            if plane.cells.field_shape != field_shape:
                raise ValueError(
                    f"{path} is of a field of {plane.cells.field_shape} pixels, "
                    f"but the movie's is {field_shape}"
                )
            yield from ((plane.plane, roi) for roi in plane.cells.rois())


def _is_point_in(roi: Roi, field_shape: tuple[int, ...]) -> bool:
    return roi.location is not None and all(
        -0.5 <= place <= size - 0.5 for place, size in zip(roi.location, field_shape, strict=True)
    )


def _named_apart(rois: Iterable[Roi]) -> list[Roi]:
    """Add -1, -2, ... to a name that comes again, as ImageJ's ROI Manager does."""
    named: dict[str, Roi] = {}
    repeats: dict[str, Iterator[int]] = {}
    for roi in rois:
        name = stem = _UNSTORABLE.sub(" ", roi.name).strip()
        while name in named:
            name = f"{stem}-{next(repeats.setdefault(stem, count(1)))}"
        named[name] = replace(roi, name=name)
    return list(named.values())

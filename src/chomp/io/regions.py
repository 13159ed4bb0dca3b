"""Cells as lists of pixels, in the JSON form of the Neurofinder challenge.

An entry may also have a ``name`` and a ``plane``. Those that the page saves have the ``weights``,
``location`` and ``score`` of a `Roi`, and a cell that was added there has only a ``location``.
"""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from chomp.imaging.rois import Roi


def read_regions(
    path: str | os.PathLike[str], field_shape: tuple[int, ...] | None = None
) -> list[np.ndarray]:
    """Read ``[{"coordinates": [[row, column], ...]}, ...]``.

    Returns
    -------
    list of ndarray, shape (n_pixels, 2)
        The row and column of each region's pixels.

    Raises
    ------
    ValueError
        If the file has another form, or a pixel lies outside ``field_shape``.
    """
    return [_pixels(entry, name, field_shape) for name, entry in _entries(path)]


def read_centres(path: str | os.PathLike[str], field_shape: tuple[int, ...]) -> np.ndarray:
    """Return the mean row and column of each region in a file: ``(n_regions, 2)``."""
    return np.reshape([pixels.mean(axis=0) for pixels in read_regions(path, field_shape)], (-1, 2))


def read_named_regions(
    path: Path, field_shape: tuple[int, ...]
) -> Iterator[tuple[int | None, Roi]]:
    """Yield each region with its plane, if it has one. Its name is its ``name``, or its ``id``."""
    for number, (where, entry) in enumerate(_entries(path)):
        location = _numbers(entry, "location", (2,), where)
        clicked = location is not None and "coordinates" not in entry
        pixels = np.empty((0, 2), int) if clicked else _pixels(entry, where, field_shape)
        weights = _numbers(entry, "weights", (len(pixels),), where)
        if weights is not None and (weights <= 0).any():
            raise ValueError(f'the "weights" of {where} must be positive')
        pixels, first = np.unique(pixels, axis=0, return_index=True)
        score, plane = (_numbers(entry, key, (), where) for key in ("score", "plane"))
        names = entry.get("name"), entry.get("id"), number
        roi = Roi(
            name=next(str(name) for name in names if name not in (None, "")),
            pixels=pixels,
            weights=None if weights is None else weights[first].astype(np.float32),
            location=location,
            score=None if score is None else float(score),
        )
        yield None if plane is None else int(plane), roi


def _entries(path: str | os.PathLike[str]) -> list[tuple[str, dict[str, Any]]]:
    """Return each entry, after the words that say where it is."""
    try:
        entries = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError(f'{path} must hold a list of regions, each with "coordinates"')
    return [(f"region {n} of {path}", entry) for n, entry in enumerate(entries)]


def _numbers(entry: dict, key: str, shape: tuple[int, ...], where: str) -> np.ndarray | None:
    if entry.get(key) is None:
        return None
    try:
        values = np.array(entry[key], float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.shape != shape or not np.isfinite(values).all():
        wanted = f"a list of {shape[0]} numbers" if shape else "a number"
        raise ValueError(f'"{key}" of {where} must be {wanted}')
    return values


def _pixels(entry: dict, name: str, field_shape: tuple[int, ...] | None) -> np.ndarray:
    try:
        pixels = np.array(entry["coordinates"], float)
    except (KeyError, TypeError, ValueError):
        pixels = np.empty(0)
    if pixels.shape[1:] != (2,) or not np.isfinite(pixels).all() or (pixels % 1).any():
        raise ValueError(f'{name} needs "coordinates": a list of whole [row, column] pairs')
    outside = ((pixels < 0) | (pixels >= (field_shape or np.inf))).any(axis=1)
    if outside.any():
        row, column = pixels[outside.argmax()]
        field = "the field" + (
            " of {} rows and {} columns".format(*field_shape) if field_shape else ""
        )
        raise ValueError(f"{name} has a pixel at row {row:g}, column {column:g}, outside {field}")
    return pixels.astype(np.int64)


def write_regions(path: Path, regions: Iterable[np.ndarray], **columns: np.ndarray) -> None:
    """Write each region's ``(n_pixels, 2)`` rows and columns, with its number as ``id``.

    Each of ``columns``, such as ``name``, has a value for each region.
    """
    entries = [
        {"id": n}
        | {key: values.item(n) for key, values in columns.items()}
        | {"coordinates": pixels.tolist()}
        for n, pixels in enumerate(regions)
    ]
    path.write_text(json.dumps(entries, separators=(",", ":")), encoding="utf-8")

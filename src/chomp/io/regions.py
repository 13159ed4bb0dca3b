"""Cells as lists of pixels, in the JSON form of the Neurofinder challenge."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np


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
    try:
        entries = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(entries, list):
        raise ValueError(f'{path} must hold a list of regions, each with "coordinates"')
    return [_pixels(entry, f"region {n} of {path}", field_shape) for n, entry in enumerate(entries)]


def read_centres(path: str | os.PathLike[str], field_shape: tuple[int, ...]) -> np.ndarray:
    """Return the mean row and column of each region in a file: ``(n_regions, 2)``."""
    return np.reshape([pixels.mean(axis=0) for pixels in read_regions(path, field_shape)], (-1, 2))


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


def write_regions(path: Path, regions: Iterable[np.ndarray]) -> None:
    """Write each region's ``(n_pixels, 2)`` rows and columns, with its number as ``id``."""
    entries = [{"id": n, "coordinates": pixels.tolist()} for n, pixels in enumerate(regions)]
    path.write_text(json.dumps(entries, separators=(",", ":")), encoding="utf-8")

"""What suite2p's GUI expects to know about each cell and about the images."""

from typing import Any

import numpy as np
from scipy import ndimage

from chomp.imaging.results import Cells

# Widths in cell diameters, close to suite2p's own.
_SURROUND_WIDTH = 3
_ENHANCING_WIDTH = 4
_ENHANCED_RANGE = 6  # the local contrast that is drawn as white


def conventional_levels(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean image's level under each mask, and around it where there is no cell.

    These are the means of suite2p's ``F`` and ``Fneu``, before the dark level is taken off.
    """
    image = cells.mean_image.astype(float)
    free = (cells.masks.sum(axis=0) == 0).reshape(image.shape) & np.isfinite(image)
    under = cells.masks @ np.nan_to_num(image).ravel() / cells.masks.sum(axis=1)
    around = under.copy()
    reach = _SURROUND_WIDTH * cells.cell_size / 2
    starts, stops = (np.rint(cells.locations + side).astype(int) for side in (-reach, reach + 1))
    for cell, (start, stop) in enumerate(zip(np.maximum(starts, 0), stops, strict=True)):
        box = tuple(map(slice, start, stop))
        if free[box].any():
            around[cell] = image[box][free[box]].mean()
    return under, around


def enhanced_mean(cells: Cells) -> np.ndarray:
    """Return the mean image in units of its local contrast, from 0 to 1."""
    width = np.ceil(_ENHANCING_WIDTH * cells.cell_size).astype(int)
    image = np.nan_to_num(cells.mean_image).astype(np.float32)
    detail = image - ndimage.uniform_filter(image, width)
    contrast = detail / np.maximum(ndimage.uniform_filter(np.abs(detail), width), 1e-10)
    return np.clip(0.5 + contrast / (2 * _ENHANCED_RANGE), 0, 1)


def shape_statistics(cells: Cells) -> list[dict[str, Any]]:
    """Describe each cell's mask under the names of suite2p's ``stat.npy``."""
    n_covering = np.bincount(cells.masks.indices, minlength=cells.mean_image.size)
    n_covering = n_covering.reshape(cells.field_shape)
    typical_size = np.median(np.diff(cells.masks.indptr)) if len(cells) else 1
    statistics = []
    for cell, roi in enumerate(cells.rois()):
        assert roi.weights is not None
        pixels, (rows, columns) = roi.pixels, roi.pixels.T
        radius = np.sqrt(len(pixels) / np.pi)
        mean_distance = np.hypot(*(pixels - np.median(pixels, axis=0)).T).mean()
        spread = np.cov(pixels.T, aweights=roi.weights, bias=True) + np.eye(2) / 12
        minor, major = np.sqrt(np.linalg.eigvalsh(spread))
        statistics.append(
            {
                "ypix": rows.astype(np.int32),
                "xpix": columns.astype(np.int32),
                "lam": (roi.weights / roi.weights.sum()).astype(np.float32),
                "overlap": n_covering[rows, columns] > 1,
                "med": np.rint(cells.locations[cell]).astype(int).tolist(),
                "radius": float(radius),
                "npix": len(pixels),
                "npix_norm": float(len(pixels) / typical_size),
                "compact": max(1.0, float(mean_distance / (2 * radius / 3))),  # 1 for a disc
                "aspect_ratio": float(2 * major / (major + minor)),
                "footprint": 0.0,  # a measure of suite2p's own detection; 0 where that did not run
                "name": roi.name,
                "active": bool(cells.active[cell]),
                "score": float(cells.scores[cell]),
            }
        )
    return statistics


def trace_statistics(changes: np.ndarray) -> list[dict[str, float]]:
    """Describe each row of ``(n_cells, n_frames)``, whose mean is 0, as suite2p defines it."""
    std = changes.std(axis=1, dtype=float)
    scaled = changes / np.where(std > 0, std, 1).astype(np.float32)[:, None]
    skew = (scaled * scaled * scaled).mean(axis=1)
    snr = np.where(std > 0, 1 - np.diff(scaled).var(axis=1) / 2, 0)
    table = np.column_stack([std, skew, snr]).tolist()
    return [dict(zip(("std", "skew", "snr"), row, strict=True)) for row in table]

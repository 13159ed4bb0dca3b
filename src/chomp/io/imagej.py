"""ImageJ's outlines: a ``RoiSet.zip`` of the ROI Manager, or one ``.roi`` file.

ImageJ gives x (the column) before y, and puts whole numbers at the corners of pixels. A pixel
belongs to an outline if its centre lies inside.
"""

import re
import struct
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from chomp.imaging.outlines import boundary_loops
from chomp.imaging.rois import Roi

_POLYGONS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_MOVE_TO, _LINE_TO, _CLOSE = 0, 1, 4  # the steps of a composite outline's path
_MAX_ROI_BYTES = 2**24
_SPLINE_POINTS = 200


def read_imagej(
    path: Path, field_shape: tuple[int, ...], *, slices_are_planes: bool
) -> Iterator[tuple[int | None, Roi]]:
    """Yield each outline with its plane, if it has one. Each point of a point ROI is a cell.

    An outline drawn on a plain stack carries the number of its slice, which may be a frame.
    """
    for name, roi in _decoded(path):
        position = roi.z_position or (roi.position if slices_are_planes else 0)
        plane = position - 1 if position > 0 else None
        if roi.roitype == ROI_TYPE.POINT:
            for x, y in np.asarray(roi.coordinates(), float):
                yield plane, Roi(name, np.empty((0, 2), int), location=np.array([y, x]))
        elif roi.roitype in (*_POLYGONS, ROI_TYPE.RECT, ROI_TYPE.OVAL):
            try:
                yield plane, Roi(name, _enclosed(roi, field_shape))
            except NotImplementedError:
                raise ValueError(
                    f"the outline {name!r} of {path} is a composite of curves: in ImageJ, redraw "
                    "it with Edit > Selection > Create Mask and then Create Selection"
                ) from None
        else:
            raise ValueError(f"{name!r} of {path} is a line, which encloses no pixels: delete it")


def _decoded(path: Path) -> list[tuple[str, ImagejRoi]]:
    try:
        if path.suffix.lower() == ".roi":
            stored = [(path.stem, path.read_bytes())]
        else:
            with zipfile.ZipFile(path) as archive:
                stored = [
                    (name.stem, archive.open(entry).read(_MAX_ROI_BYTES))
                    for entry in archive.infolist()
                    if (name := PurePosixPath(entry.filename)).suffix.lower() == ".roi"
                    and not name.name.startswith("._")  # macOS adds these when it zips
                ]
        rois = [(stem, ImagejRoi.frombytes(content)) for stem, content in stored]
    except (zipfile.BadZipFile, struct.error, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not from ImageJ: {error}") from None
    return [(roi.name or stem, roi) for stem, roi in rois]


def _enclosed(roi: ImagejRoi, field_shape: tuple[int, ...]) -> np.ndarray:
    """Return the rows and columns of the field's pixels that lie inside an outline."""
    n_rows, n_columns = field_shape
    y = np.arange(max(0, roi.top - 1), min(n_rows, roi.bottom + 1)) + 0.5
    x = np.arange(max(0, roi.left - 1), min(n_columns, roi.right + 1)) + 0.5
    if roi.composite or roi.roitype in _POLYGONS:
        loops = list(roi.coordinates(multi=True))
        if roi.options & ROI_OPTIONS.SPLINE_FIT:
            loops = [_spline(loops[0])]
            y, x = np.arange(n_rows) + 0.5, np.arange(n_columns) + 0.5
        inside = _inside_loops(loops, y, x)
    else:
        inside = _inside_rounded_box(roi, y, x)
    rows, columns = np.nonzero(inside)
    return np.column_stack([y[rows], x[columns]]).astype(np.int64)


def _spline(knots: np.ndarray) -> np.ndarray:
    """Return the closed curve that ImageJ draws through a polygon after Fit Spline."""
    from scipy.interpolate import CubicSpline

    knots = np.vstack([knots, knots[:1]])
    steps = np.maximum(np.sqrt(np.hypot(*np.diff(knots, axis=0).T)), 1e-3)
    curve = CubicSpline(np.append(0, steps.cumsum()), knots, bc_type="periodic")
    return curve(np.linspace(0, steps.sum(), _SPLINE_POINTS))


def _inside_loops(loops: list[np.ndarray], y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Mark the points that have an odd number of edges to their left."""
    crossings = np.zeros((len(y), len(x) + 1), int)
    for loop in loops:
        (x0, y0), (x1, y1) = loop.T.astype(float), np.roll(loop, -1, axis=0).T.astype(float)
        row, edge = np.nonzero((y0 < y[:, None]) != (y1 < y[:, None]))
        at = x0[edge] + (y[row] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        np.add.at(crossings, (row, np.searchsorted(x, at, side="right")), 1)
    return crossings.cumsum(axis=1)[:, :-1] % 2 == 1


def _inside_rounded_box(roi: ImagejRoi, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Mark the points in a rectangle or an oval, which is a rectangle that is all corners."""
    past_corner = []
    for points, low, high in ((y, roi.top, roi.bottom), (x, roi.left, roi.right)):
        half = (high - low) / 2
        radius = half if roi.roitype == ROI_TYPE.OVAL else min(half, roi.rounded_rect_arc_size / 2)
        beyond = np.maximum(0, np.abs(points - low - half) - (half - radius))
        past_corner.append(beyond / max(radius, 1e-9))
    return np.hypot(past_corner[0][:, None], past_corner[1]) <= 1


def write_imagej(path: Path, outlines: Iterable[tuple[int | None, str, np.ndarray]]) -> None:
    """Write a ``RoiSet.zip`` from each cell's plane, name and pixels, which it keeps exactly."""
    taken: set[str] = set()
    with zipfile.ZipFile(path, "w") as archive:
        for plane, name, pixels in outlines:
            roi = _traced(pixels)
            roi.name, roi.z_position = name, 0 if plane is None else plane + 1
            # An entry's name becomes a file's when the archive is unpacked.
            entry = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.', "_", name)
            entry = entry if plane is None else f"plane{plane}-{entry}"
            while entry.casefold() in taken:
                entry += "_"
            taken.add(entry.casefold())
            archive.writestr(zipfile.ZipInfo(f"{entry}.roi"), roi.tobytes())  # undated


def _traced(pixels: np.ndarray) -> ImagejRoi:
    """Return a polygon along the pixels' edges, or a composite if there are holes or pieces."""
    loops = boundary_loops(pixels)
    (top, left), (bottom, right) = pixels.min(axis=0).tolist(), (pixels.max(axis=0) + 1).tolist()
    roi = ImagejRoi(top=top, left=left, bottom=bottom, right=right)
    if len(loops) == 1:
        roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(loops[0])
        roi.integer_coordinates = np.array(loops[0], np.int32) - np.array([left, top], np.int32)
        return roi
    steps: list[int] = []
    for loop in loops:
        for n, corner in enumerate(loop):
            steps += [_LINE_TO if n else _MOVE_TO, *corner]
        steps.append(_CLOSE)
    roi.roitype, roi.shape_roi_size = ROI_TYPE.RECT, len(steps)
    roi.multi_coordinates = np.array(steps, np.float32)
    return roi

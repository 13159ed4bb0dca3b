"""An NWB file of the cells, laid out as roiextractors expects."""

import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp import __version__
from chomp.imaging.traces import TRACE_SERIES
from chomp.io.cells_file import CellsFile
from chomp.io.hdf5_writing import WritableHdf5
from chomp.io.nwb_metadata import NwbMetadata

# NWB requires a date and an indicator, which a movie does not tell. Nothing is made up.
_UNKNOWN_OPTICS = {
    "indicator": "unknown",
    "location": "unknown",
    "device": "The microscope that made the recording.",
    "excitation_lambda": np.nan,
    "emission_lambda": np.nan,
}
_UNKNOWN_DATE = datetime.fromtimestamp(0, UTC)
_MASK_TILE = 32

_SERIES = {
    "fluorescence": ("Fluorescence", "RoiResponseSeries", "a.u.", "Light less the neuropil."),
    "neuropil": ("Fluorescence", "Neuropil", "a.u.", "The neuropil that was removed."),
    "denoised": ("Fluorescence", "Denoised", "dF/F", "The model's fit to dF/F."),
    "spikes": ("Fluorescence", "Deconvolved", "dF/F", "Activity since the frame before."),
    "dff": ("DfOverF", "RoiResponseSeries", "dF/F", "Change relative to the resting light."),
}
_IMAGES = {
    "mean": ("mean_image", "The mean of the aligned frames."),
    "maximum": ("max_image", "Each pixel's brightest moment."),
    "correlation": ("correlation_image", "Each pixel's correlation with its neighbours."),
}


def require_pynwb() -> None:
    """Raise ValueError, before any work is done, if NWB files cannot be written."""
    if find_spec("pynwb") is None:
        raise ValueError("writing NWB needs pynwb: install chomp with its extra, chomp[nwb]")


def write_nwb(results: CellsFile, path: Path, metadata: NwbMetadata | None = None) -> None:
    """Write masks, traces, spikes and images. In NWB, x (the column) comes before y (the row)."""
    require_pynwb()
    from pynwb import NWBHDF5IO, base, ophys

    given = metadata.model_dump(exclude_none=True) if metadata else {}
    optics = {key: given.pop(key, unknown) for key, unknown in _UNKNOWN_OPTICS.items()}
    nwb = _start_session(results, given)
    nwb.create_device(name="Microscope", description=optics["device"])
    module = nwb.create_processing_module("ophys", "Cells and their activity.")
    images = base.Images(name="SegmentationImages", description="Summaries of the aligned frames.")
    module.add(images)
    if results.n_cells:
        module.add([ophys.ImageSegmentation(), ophys.Fluorescence(), ophys.DfOverF()])
    for plane in results.planes:
        suffix = _suffix(results, plane)
        imaging_plane = _imaging_plane(nwb, plane, optics, suffix)
        _add_images(images, plane, suffix)
        if plane.n_cells:  # DANDI's checks fail on an empty table
            segmentation = _segmentation(plane, imaging_plane, suffix)
            module["ImageSegmentation"].add_plane_segmentation(segmentation)
            _add_series(module, segmentation, plane, suffix)
    with WritableHdf5(path) as file, NWBHDF5IO(file=file, mode="w") as writer:
        writer.write(nwb)
        for plane in results.planes:
            if plane.n_cells:
                _fill(file["processing/ophys"], plane, _suffix(results, plane))


def _suffix(results: CellsFile, plane: CellsFile) -> str:
    """Return what ends the names of a plane's objects, which in a volume must differ."""
    return f"Plane{plane.plane}" if len(results.planes) > 1 else ""


def _start_session(results: CellsFile, given: dict[str, Any]) -> Any:
    from pynwb import NWBFile, epoch, file

    session: dict[str, Any] = {
        "session_description": f"Cells that chomp {__version__} found in {results.name}",
        "session_start_time": _UNKNOWN_DATE,
    } | given
    if "subject" in session:
        session["subject"] = file.Subject(**session["subject"])
    nwb = NWBFile(identifier=str(uuid.uuid4()), **session)
    if results.settings.get("trials"):
        first = results.planes[0]
        nwb.trials = epoch.TimeIntervals(
            name="trials", description="The recording's parts, timed as if there were no breaks."
        )
        for start, stop in pairwise(np.append(first.part_starts, first.n_frames)):
            nwb.add_trial(start / first.cells.frame_rate, stop / first.cells.frame_rate)
    return nwb


def _unfilled(shape: tuple[int, ...], chunks: tuple[int, ...], **options: Any) -> Any:
    """Return a dataset for `_fill` to write piece by piece, since it may not fit in memory."""
    from pynwb import H5DataIO

    chunks = tuple(map(min, chunks, shape))
    return H5DataIO(shape=shape, dtype=np.float32, chunks=chunks, **options)


def _imaging_plane(nwb: Any, plane: CellsFile, optics: dict[str, Any], suffix: str) -> Any:
    from pynwb import ophys

    channel = ophys.OpticalChannel(
        name="OpticalChannel",
        description="The channel in which the cells were found.",
        emission_lambda=optics["emission_lambda"],
    )
    return nwb.create_imaging_plane(
        name=f"ImagingPlane{suffix}",
        description="The field of view, after motion correction.",
        optical_channel=channel,
        device=nwb.devices["Microscope"],
        imaging_rate=plane.cells.frame_rate,
        **{key: optics[key] for key in ("excitation_lambda", "indicator", "location")},
    )


def _segmentation(plane: CellsFile, imaging_plane: Any, suffix: str) -> Any:
    from pynwb import core, ophys

    cells = plane.cells
    shape = (plane.n_cells, *cells.field_shape[::-1])
    masks = _unfilled(shape, (1, _MASK_TILE, _MASK_TILE), compression="gzip")
    columns = {
        "image_mask": ("Each cell's weights over x and y.", masks),
        "ROICentroids": ("Each cell's centre as x, y.", cells.locations[:, ::-1]),
        "cell_name": ("What the cell is called.", cells.names),
        "score": ("The evidence, as a multiple of the least accepted.", cells.scores),
        "active": ("Whether the cell has any event.", cells.active),
        "snr": ("The highest transient over the noise.", plane.fits["snr"]),
    }
    return ophys.PlaneSegmentation(
        name=f"PlaneSegmentation{suffix}",
        description="The cells, numbered as in cells.csv.",
        imaging_plane=imaging_plane,
        id=plane.first_cell + np.arange(plane.n_cells),
        columns=[
            core.VectorData(name=name, description=description, data=data)
            for name, (description, data) in columns.items()
        ],
    )


def _series(plane: CellsFile, suffix: str) -> Iterator[tuple[str, str, str, str, str]]:
    """Yield where each series lies in cells.h5, and its container, name, unit and description."""
    for source, (container, name, unit, description) in _SERIES.items():
        yield source, container, name + suffix, unit, description
        for channel in plane.channels if source in TRACE_SERIES else ():
            renamed = f"{name}{suffix}Channel{channel}"
            yield f"channels/{channel}/{source}", container, renamed, unit, description


def _add_series(module: Any, segmentation: Any, plane: CellsFile, suffix: str) -> None:
    for source, container, name, unit, description in _series(plane, suffix):
        module[container].create_roi_response_series(
            name=name,
            description=description,
            data=_unfilled(plane[source].shape, plane[source].chunks),
            rois=segmentation.create_roi_table_region("All cells.", list(range(plane.n_cells))),
            unit=unit,
            rate=plane.cells.frame_rate,
        )


def _add_images(images: Any, plane: CellsFile, suffix: str) -> None:
    from pynwb.image import GrayscaleImage

    for name, (field, description) in _IMAGES.items():
        if (image := getattr(plane.cells, field)) is not None:
            stored = GrayscaleImage(name=name + suffix, data=image.T, description=description)
            images.add_image(stored)


def _fill(module: h5py.Group, plane: CellsFile, suffix: str) -> None:
    for source, container, name, *_ in _series(plane, suffix):
        for block in plane.cell_blocks():
            module[container][name]["data"][:, block] = plane[source][:, block]
    stored = module[f"ImageSegmentation/PlaneSegmentation{suffix}/image_mask"]
    for cell, roi in enumerate(plane.cells.rois()):
        (top, left), (bottom, right) = roi.pixels.min(axis=0), roi.pixels.max(axis=0) + 1
        box = np.zeros((right - left, bottom - top), np.float32)
        box[roi.pixels[:, 1] - left, roi.pixels[:, 0] - top] = roi.weights
        stored[cell, left:right, top:bottom] = box

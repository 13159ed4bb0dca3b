"""An NWB file of the cells, laid out as roiextractors expects."""

import uuid
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp import __version__
from chomp.io.cells_file import CellsFile

# NWB requires a date and an indicator, which a movie does not tell. Nothing is made up.
_UNKNOWN = "unknown"
_UNKNOWN_DATE = datetime.fromtimestamp(0, UTC)
_MASK_TILE = 32

_SERIES = {
    "fluorescence": ("Fluorescence", "RoiResponseSeries", "a.u.", "Light less the neuropil."),
    "neuropil": ("Fluorescence", "Neuropil", "a.u.", "The neuropil that was removed."),
    "denoised": ("Fluorescence", "Denoised", "dF/F", "The model's fit to dF/F."),
    "spikes": ("Fluorescence", "Deconvolved", "dF/F", "Activity since the frame before."),
    "dff": ("DfOverF", "RoiResponseSeries", "dF/F", "Change relative to the resting light."),
}


def require_pynwb() -> None:
    """Raise ValueError, before any work is done, if NWB files cannot be written."""
    if find_spec("pynwb") is None:
        raise ValueError("writing NWB needs pynwb: install chomp with its extra, chomp[nwb]")


def write_nwb(results: CellsFile, path: Path) -> None:
    """Write masks, traces, spikes and images. In NWB, x (the column) comes before y (the row)."""
    require_pynwb()
    from pynwb import NWBHDF5IO, NWBFile, base, image

    nwb = NWBFile(
        session_description=f"Cells that chomp {__version__} found in {results.name}",
        identifier=str(uuid.uuid4()),
        session_start_time=_UNKNOWN_DATE,
    )
    module = nwb.create_processing_module("ophys", "Cells and their activity.")
    _add_series(module, _add_segmentation(nwb, module, results), results)
    mean = image.GrayscaleImage(name="mean", data=results.cells.mean_image.T)
    module.add(base.Images(name="SegmentationImages", images=[mean]))
    with NWBHDF5IO(path, "w") as file:
        file.write(nwb)
    with h5py.File(path, "r+") as file:
        _fill(file["processing/ophys"], results)


def _unfilled(shape: tuple[int, ...], chunks: tuple[int, ...], **options: Any) -> Any:
    """Return a dataset for `_fill` to write piece by piece, since it may not fit in memory."""
    from pynwb import H5DataIO

    if 0 in shape:
        return np.empty(shape, np.float32)
    chunks = tuple(map(min, chunks, shape))
    return H5DataIO(shape=shape, dtype=np.float32, chunks=chunks, **options)


def _add_segmentation(nwb: Any, module: Any, results: CellsFile) -> Any:
    from pynwb import core, ophys

    cells = results.cells
    plane = nwb.create_imaging_plane(
        name="ImagingPlane",
        optical_channel=ophys.OpticalChannel(
            name="OpticalChannel", description=_UNKNOWN, emission_lambda=np.nan
        ),
        device=nwb.create_device(name="Microscope"),
        imaging_rate=cells.frame_rate,
        excitation_lambda=np.nan,
        description=_UNKNOWN,
        indicator=_UNKNOWN,
        location=_UNKNOWN,
    )
    shape = (results.n_cells, *cells.field_shape[::-1])
    masks = _unfilled(shape, (1, _MASK_TILE, _MASK_TILE), compression="gzip")
    columns = {
        "image_mask": ("Each cell's weights over x and y.", masks),
        "ROICentroids": ("Each cell's centre as x, y.", cells.locations[:, ::-1]),
        "score": ("The evidence, as a multiple of the least accepted.", cells.scores),
        "active": ("False for a cell that shows only in the mean image.", cells.active),
    }
    segmentation = ophys.PlaneSegmentation(
        name="PlaneSegmentation",
        description="The cells, best first, after motion correction.",
        imaging_plane=plane,
        id=np.arange(results.n_cells),
        columns=[
            core.VectorData(name=name, description=description, data=data)
            for name, (description, data) in columns.items()
        ],
    )
    module.add(ophys.ImageSegmentation(plane_segmentations=[segmentation]))
    return segmentation


def _add_series(module: Any, segmentation: Any, results: CellsFile) -> None:
    from pynwb import ophys

    module.add([ophys.Fluorescence(), ophys.DfOverF()])
    for source, (container, name, unit, description) in _SERIES.items():
        module[container].create_roi_response_series(
            name=name,
            description=description,
            data=_unfilled(results[source].shape, results[source].chunks),
            rois=segmentation.create_roi_table_region("All cells.", list(range(results.n_cells))),
            unit=unit,
            rate=results.cells.frame_rate,
        )


def _fill(module: h5py.Group, results: CellsFile) -> None:
    for source, (container, name, *_) in _SERIES.items():
        for block in results.cell_blocks():
            module[container][name]["data"][:, block] = results[source][:, block]
    masks, stored = results.cells.masks, module["ImageSegmentation/PlaneSegmentation/image_mask"]
    for cell, pixels in enumerate(results.regions):
        (top, left), (bottom, right) = pixels.min(axis=0), pixels.max(axis=0) + 1
        box = np.zeros((right - left, bottom - top), np.float32)
        weights = masks.data[masks.indptr[cell] : masks.indptr[cell + 1]]
        box[pixels[:, 1] - left, pixels[:, 0] - top] = weights
        stored[cell, left:right, top:bottom] = box

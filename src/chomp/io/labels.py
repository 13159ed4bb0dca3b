"""Label images, such as Cellpose's masks: 0 is background, and each other number is one cell."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from chomp.imaging.rois import Roi
from chomp.io.arrays import open_array

_TOUCHING = np.ones((3, 3))
# A cell may be cut by its neighbours, but one grey level of a photograph is scattered all over.
_MAX_PIECES = 10


def read_labels(path: Path, field_shape: tuple[int, ...]) -> Iterator[tuple[int | None, Roi]]:
    """Yield the cells in the order of their labels, which name them. A stack is of planes."""
    with _opened(path) as labels:
        shape = tuple(labels.shape)
        if len(shape) not in (2, 3) or shape[-2:] != field_shape:
            raise ValueError(
                f"{path} has the shape {shape}, but a label image must have the movie's "
                "{} rows and {} columns, and no colours".format(*field_shape)
            )
        if shape[:-2] in ((), (1,)):
            yield from ((None, roi) for roi in _cells(labels[:].reshape(field_shape), path))
        else:
            for plane in range(shape[0]):  # one at a time, in case it is a movie given by mistake
                yield from ((plane, roi) for roi in _cells(labels[plane : plane + 1][0], path))


def _opened(path: Path) -> AbstractContextManager[Any]:
    if path.name.endswith("_seg.npy"):
        raise ValueError(
            f"{path} holds Python objects, which are not safe to open. From Cellpose, save "
            "the masks as PNG or TIFF, or the outlines as a zip for ImageJ"
        )
    if path.suffix.lower() != ".png":
        return open_array(path)
    try:
        with Image.open(path) as image:
            return nullcontext(np.asarray(image))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _cells(image: np.ndarray, path: Path) -> Iterator[Roi]:
    if not ((image >= 0) & (image == image // 1)).all():
        raise ValueError(f"{path} is not a label image: its values must be whole, from 0 up")
    if (usual := np.median(image)) and np.count_nonzero(image == usual) > image.size / 2:
        raise ValueError(f"most of {path} is {usual:g}, but its background must be 0")
    values = np.union1d(image, [0])
    if len(values) == 2:
        # A mask in black and white, in which each piece is a cell.
        numbered, n_pieces = ndimage.label(image, _TOUCHING)
        if n_pieces > 1:
            image, values = numbered, np.arange(n_pieces + 1)
    numbered = np.searchsorted(values, image)
    for number, box in enumerate(ndimage.find_objects(numbered), start=1):
        own, name = numbered[box] == number, str(int(values[number]))
        if (n_pieces := ndimage.label(own, _TOUCHING)[1]) > _MAX_PIECES:
            raise ValueError(
                f"{path} is not a label image: its value {name} lies in {n_pieces} places"
            )
        yield Roi(name, np.argwhere(own) + np.array([box[0].start, box[1].start]))

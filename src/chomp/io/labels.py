"""Label images, such as Cellpose's masks: 0 is background, and each other number is one cell."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from chomp.imaging.rois import Roi

_TOUCHING = np.ones((3, 3))
# A cell may be cut by its neighbours, but one grey level of a photograph is scattered all over.
_MAX_PIECES = 10


def read_labels(path: Path, field_shape: tuple[int, ...]) -> Iterator[tuple[int | None, Roi]]:
    """Yield the cells in the order of their labels, which name them. A stack is of planes."""
    labels = np.squeeze(_read_image(path))
    if labels.ndim not in (2, 3) or labels.shape[-2:] != tuple(field_shape):
        raise ValueError(
            f"{path} has the shape {labels.shape}, but a label image must have the movie's "
            "{} rows and {} columns, and no colours".format(*field_shape)
        )
    if labels.dtype.kind not in "biuf" or not ((labels >= 0) & (labels == labels // 1)).all():
        raise ValueError(f"{path} is not a label image: its values must be whole, from 0 up")
    if labels.ndim == 2:
        yield from ((None, roi) for roi in _cells(labels, path))
    else:
        for plane, image in enumerate(labels):
            yield from ((plane, roi) for roi in _cells(image, path))


def _read_image(path: Path) -> np.ndarray:
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            return np.load(path, allow_pickle=False)
        if suffix == ".png":
            from PIL import Image

            with Image.open(path) as image:
                return np.asarray(image)
        import tifffile

        return tifffile.imread(path)
    except (EOFError, OSError, ValueError) as error:
        if "pickle" in str(error):
            raise ValueError(
                f"{path} holds Python objects, which are not safe to open. From Cellpose, save "
                "the masks as PNG or TIFF, or the outlines as a zip for ImageJ"
            ) from None
        raise ValueError(f"cannot read {path}: {error}") from None


def _cells(image: np.ndarray, path: Path) -> Iterator[Roi]:
    values = np.union1d(image, [0])
    if len(values) == 2:
        # A mask in black and white, in which each piece is a cell.
        numbered, n_pieces = ndimage.label(image, _TOUCHING)
        if np.count_nonzero(image) > image.size / 2:
            raise ValueError(f"most of {path} is marked: invert it, so that its background is 0")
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

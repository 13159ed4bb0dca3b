"""Find the cell bodies that show in a single image, such as a movie's mean."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from chomp.imaging import network, tuning

_FLAT = 0.05  # a line at the edge is blank if it is this much smoother than the typical line
_LEAST_PROBABILITY = 0.02
_MOST_PROBABILITY = 1 - 1e-6


@dataclass(frozen=True)
class Picks:
    """The places that may be cells, best first, in the pixels of the image.

    Attributes
    ----------
    centres, sizes : (n, 2)
        Each one's row and column, and its height and width.
    probabilities : (n,)
    image : (n_rows, n_columns)
        The probability that a cell is centred near each pixel.
    """

    centres: np.ndarray
    sizes: np.ndarray
    probabilities: np.ndarray
    image: np.ndarray

    def within(self, live: np.ndarray) -> "Picks":
        """Keep the places where ``live`` is True."""
        kept = live[*np.rint(self.centres).astype(int).T]
        return Picks(
            self.centres[kept], self.sizes[kept], self.probabilities[kept], self.image * live
        )


def pick_cells(image: np.ndarray, size: np.ndarray) -> Picks:
    """Return the peaks of the network's probability, for cells of this height and width."""
    n_blocks = np.rint(image.shape / size * network.DIAMETER / network.STRIDE).astype(int)
    shape = network.STRIDE * np.maximum(n_blocks, 1)
    probability, centres, sizes = network.predict(_resize(image, shape, Image.Resampling.BICUBIC))
    highest = ndimage.maximum_filter(probability, 3)
    peaks = (probability == highest) & (probability > _LEAST_PROBABILITY)
    order = np.argsort(-probability[peaks], kind="stable")
    scale = image.shape / shape
    return Picks(
        centres=np.clip(
            (centres[peaks][order] + 0.5) * scale - 0.5, 0, np.subtract(image.shape, 1)
        ),
        sizes=sizes[peaks][order] * scale,
        probabilities=probability[peaks][order],
        image=_resize(probability, np.array(image.shape), Image.Resampling.BILINEAR),
    )


def evidence_of(probability: np.ndarray, threshold: float) -> np.ndarray:
    """Return how surprising the lack of a cell would be, as a multiple of the least accepted."""
    surprise = np.log1p(-np.minimum(probability, _MOST_PROBABILITY))
    return surprise / (threshold * np.log1p(-tuning.MIN_PROBABILITY))


def scanned(image: np.ndarray) -> np.ndarray:
    """Return False along the edges that the scanner blanked, where an image holds next to nothing."""
    kept = []
    for lines in image, image.T:
        roughness = np.abs(np.diff(lines, axis=1)).sum(axis=1)
        rough = roughness >= _FLAT * np.median(roughness)
        kept.append(np.maximum.accumulate(rough) & np.maximum.accumulate(rough[::-1])[::-1])
    return np.outer(*kept)


def filled(image: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Continue an image smoothly over its blank parts, whose edges would hide the cells nearby."""
    if live.all() or not live.any():
        return image
    nearest = ndimage.distance_transform_edt(~live, return_distances=False, return_indices=True)
    return np.where(live, image, ndimage.gaussian_filter(image[tuple(nearest)], network.DIAMETER))


def _resize(image: np.ndarray, shape: np.ndarray, method: Image.Resampling) -> np.ndarray:
    picture = Image.fromarray(np.ascontiguousarray(image, np.float32))
    return np.asarray(picture.resize((int(shape[1]), int(shape[0])), method))

"""One source's share of the pixels around it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse

from chomp.imaging import tuning
from chomp.imaging.shapes import blur

_CORE_LEVEL = 0.3  # of the footprint's peak
_FRINGE_LEVEL = 0.03  # of the blurred core: about a quarter of a diameter beyond it
_SIDES = ndimage.generate_binary_structure(2, 1)


@dataclass(frozen=True)
class Footprint:
    """Weights, none negative, over a window of the field. ``core`` marks the cell's body."""

    window: tuple[slice, slice]
    weights: np.ndarray
    core: np.ndarray

    @classmethod
    def outline(
        cls, image: np.ndarray, window: tuple[slice, slice], centre: np.ndarray, diameter: float
    ) -> "Footprint | None":
        """Keep the bright region of a window's image that lies at ``centre``, and its fringe."""
        distance = distances(window, centre) / diameter
        smooth = blur(image, diameter / 12)
        middle = np.where(distance <= 0.45, smooth, 0)
        if middle.max() <= 0:
            return None
        regions = ndimage.label(smooth >= _CORE_LEVEL * middle.max(), _SIDES)[0]
        others = np.ones(np.add(image.shape, 2), bool)
        others[1:-1, 1:-1] = regions != regions.flat[middle.argmax()]
        core = ndimage.label(others, _SIDES)[0][1:-1, 1:-1] != 1  # with its holes filled
        fringe = blur(core, diameter / 8) > _FRINGE_LEVEL
        weights = (
            np.maximum(np.where(core, blur(image, tuning.MASK_SMOOTHING * diameter), smooth), 0)
            * fringe
        )
        return cls(window, weights / weights.max(), core) if weights.any() else None

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Mark the ``(n, 2)`` points of the field that lie in the core."""
        pixels = np.rint(points).astype(int) - self.corner
        inside = np.all((pixels >= 0) & (pixels < self.core.shape), axis=1)
        inside[inside] = self.core[*pixels[inside].T]
        return inside

    @property
    def corner(self) -> np.ndarray:
        """The window's first row and column."""
        return np.array([span.start for span in self.window])

    @cached_property
    def centre(self) -> np.ndarray:
        """The middle of the core, in the field."""
        return np.mean(self.core.nonzero(), axis=1) + self.corner

    @property
    def elongation(self) -> float:
        """The ratio of the axes of the ellipse that has the core's moments."""
        spread = np.cov(np.argwhere(self.core).T, bias=True) + np.eye(2) / 12
        short, long = np.sqrt(np.linalg.eigvalsh(spread))
        return float(long / short)

    @property
    def width(self) -> float:
        """The diameter of a disc as large as the core."""
        return float(2 * np.sqrt(self.core.sum() / np.pi))


def window_at(
    centre: np.ndarray, reach: float, field_shape: tuple[int, ...]
) -> tuple[slice, slice]:
    """Return the part of the field within ``reach`` of a centre along each axis."""
    rows, columns = (
        slice(max(0, round(at - reach)), min(size, round(at + reach) + 1))
        for at, size in zip(centre, field_shape, strict=True)
    )
    return rows, columns


def distances(window: tuple[slice, slice], centre: np.ndarray) -> np.ndarray:
    """Return the distance of each pixel of a window from a point of the field."""
    rows, columns = (np.arange(span.start, span.stop) for span in window)
    return np.hypot(rows[:, None] - centre[0], columns - centre[1])


def as_matrix(footprints: list[Footprint], field_shape: tuple[int, ...]) -> sparse.csr_array:
    """Return the weights as a sparse ``(n_footprints, n_pixels)`` matrix."""
    numbers = np.arange(field_shape[0] * field_shape[1]).reshape(field_shape)
    pixels = [numbers[f.window][f.weights > 0] for f in footprints]
    weights = [f.weights[f.weights > 0] for f in footprints]
    return sparse.csr_array(
        (
            np.concatenate([np.empty(0), *weights], dtype=np.float32),
            np.concatenate([np.empty(0, int), *pixels]),
            np.cumsum([0, *map(len, pixels)]),
        ),
        shape=(len(footprints), numbers.size),
    )

"""Measure non-rigid motion by fitting a smooth field of shifts to each frame.

The fit is Gauss-Newton (Lucas and Kanade 1981), from coarse detail to fine, with a Gaussian prior
on the field. A chessboard over the field tells motion from noise and from the cells' activity:
only motion is the same in its black squares as in its white ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chomp.compiled import map_threads
from chomp.imaging.alignment import align, between_knots, mean_of
from chomp.imaging.frames import RUN_LENGTH
from chomp.imaging.registration.steadying import steadied

MIN_SIDE = 32  # pixels: a smaller field has too little in it to fit

# These were chosen on warped copies of simulated movies and of the real ones of docs/data.md.
_MAX_KNOTS, _MIN_KNOT_SPACING = (17, 7), (8, 24)  # along rows and columns; the spacing in pixels
# The prior is a sum of fields: their size in pixels, and lengths as shares of rows and columns.
# Motion changes faster from row to row, since the rows are scanned one after another.
_PRIOR = (3.0, 0.3, 1.0), (1.0, 0.12, 0.35)
_RIGID_PRIOR = 5.0
_LEAST_MODE = 0.02  # pixels, as a root mean square over the field
_FINEST_SIDE, _FINEST_STEP = 128, 2.0  # the finest grid: at most so many points, so far apart
_GRIDS = (4, 5), (2, 4), (1, 3)  # the spacing as a multiple of the finest, and the iterations
_MIN_POINTS = 12  # along each side of a grid
_FINE, _BROAD = 0.8, 3.0  # the band of a grid, as Gaussian widths in its points
_GAUSSIAN_REACH = 4  # in widths; the tiny weights beyond it would slow the products down
_CLIP = 2.0  # in standard deviations of a frame's detail: a cell that fires counts no more
_NOISE_AREA = 8.0  # the points of a grid that share their noise
_LEAST_VARIANCE = 1e-3  # of detail about the reference; even a noiseless movie fits no closer
_SQUARE = 14  # of the chessboard, in points of the finest grid: a few cells
_REFERENCE_ROUNDS = 3
_MIN_MOTION = 0.4  # pixels: interpolating for less gains nothing
_MIN_AGREEMENT = 0.45  # the correlation between the fields of the black and the white squares
_TINY = np.finfo(np.float32).tiny


class Fields(NamedTuple):
    """Shifts in the movie's pixels, each ``(n_frames, 2, n_knot_rows, n_knot_columns)``."""

    fitted: np.ndarray
    errors: np.ndarray
    """A sample of the fit's error: the field that the black squares add and the white take away."""


class Halves(NamedTuple):
    """The fields that the black and the white squares give, each by themselves."""

    black: np.ndarray
    white: np.ndarray

    def shared_motion(self) -> np.ndarray:
        """Return the mean square of each frame's motion. Errors do not add to it on average."""
        return np.mean(self.black * self.white, axis=(2, 3)).sum(axis=1)

    def agree(self) -> bool:
        """Say whether the frames move by more than is harmless, and than errors would suggest."""
        shared = self.shared_motion().mean()
        whole = np.mean(self.black**2) + np.mean(self.white**2)
        return bool(shared > max(_MIN_MOTION**2, _MIN_AGREEMENT * whole))

    def local(self) -> "Halves":
        """Take away each frame's rigid shift."""
        return Halves(*(each - each.mean(axis=(2, 3), keepdims=True) for each in self))


@dataclass(frozen=True)
class _Grid:
    """A coarser grid over the frames, from corner to corner, and the detail that it can hold."""

    fine: tuple[np.ndarray, ...]
    broad: tuple[np.ndarray, ...]
    to_knots: tuple[np.ndarray, ...]
    chessboard: np.ndarray
    """1 in the black squares, and -1 in the white."""
    spacing: np.ndarray
    """``(2, 1, 1)``: the movie's pixels between two points, down and across."""
    n_iterations: int

    @classmethod
    def pyramid(cls, shape: tuple[int, ...], factor: int, knots: tuple[int, ...]) -> list["_Grid"]:
        """Make the grids, coarse to fine, for frames of this shape in blocks of ``factor``."""
        sides = factor * np.array(shape)
        finest = sides / max(_FINEST_STEP, np.sqrt(sides.prod()) / _FINEST_SIDE)
        n_squares = np.maximum(2, np.rint(finest / _SQUARE))
        grids = []
        for step, n_iterations in _GRIDS:
            sizes = np.rint(finest / step).astype(int)
            if sizes.min() < _MIN_POINTS and step > 1:
                continue
            fine, broad = (
                tuple(map(_resampling, shape, sizes, [width] * 2)) for width in (_FINE, _BROAD)
            )
            colours = map(_stripes, sizes, n_squares)
            spacing = (factor * (np.array(shape) - 1) / (sizes - 1)).astype(np.float32)
            to_knots = tuple(map(between_knots, knots, sizes))
            grids.append(
                cls(fine, broad, to_knots, np.outer(*colours), spacing[:, None, None], n_iterations)
            )
        return grids

    def detail(self, frames: np.ndarray) -> np.ndarray:
        """Band-pass the frames, bring them to one contrast, and soften their extremes."""
        detail = self.fine[0] @ frames @ self.fine[1].T
        detail -= self.broad[0] @ frames @ self.broad[1].T
        squares = detail**2
        squares += _CLIP**2 * squares.mean(axis=(1, 2), keepdims=True) + _TINY
        detail /= np.sqrt(squares, out=squares)
        return detail

    def align(self, detail: np.ndarray, fields: np.ndarray) -> np.ndarray:
        return align(detail, np.zeros((len(detail), 2), np.float32), fields / self.spacing)


class _Level:
    """A reference on one grid, and the normal equations for a field of shifts from it."""

    def __init__(
        self, grid: _Grid, reference: np.ndarray, variance: float, modes: np.ndarray, colour: int
    ) -> None:
        """Fit the squares of one ``colour`` of the chessboard, 1 or -1, or with 0 all of them."""
        self.grid, self.reference, self.modes = grid, reference, modes
        noise = max(variance, _LEAST_VARIANCE) * _NOISE_AREA
        slopes = np.array(np.gradient(self.reference)) / grid.spacing
        self.weights = slopes / noise * (grid.chessboard != -colour)
        rows, columns = (each[:, :, None] * each[:, None, :] for each in grid.to_knots)
        products = np.tensordot((slopes[:, None] * self.weights), rows, (2, 0))
        hessian = np.tensordot(products, columns, (2, 0)).transpose(0, 2, 4, 1, 3, 5)
        curvature = modes.T.astype(float) @ hessian.reshape(len(modes), -1) @ modes
        self.inverse = np.linalg.inv(curvature + np.eye(modes.shape[1])).astype(np.float32)

    def residuals(self, detail: np.ndarray, fields: np.ndarray) -> np.ndarray:
        residuals = self.grid.align(detail, fields)
        np.subtract(self.reference, residuals, out=residuals)
        np.copyto(residuals, 0, where=np.isnan(residuals))
        return residuals

    def pull(self, residuals: np.ndarray) -> np.ndarray:
        """Return the gradient of the likelihood in each mode."""
        rows, columns = self.grid.to_knots
        at_knots = np.stack([rows.T @ ((residuals * each) @ columns) for each in self.weights], 1)
        return at_knots.reshape(len(residuals), -1) @ self.modes


class FieldFitter:
    """Fits fields of shifts against the reference that it builds from a sample of frames.

    Parameters
    ----------
    sample : (n_frames, n_rows, n_columns)
        Frames in blocks of ``factor`` pixels, with no NaN.
    shifts : (n_frames, 2)
        Their rigid shifts, in the movie's pixels.
    """

    def __init__(self, sample: np.ndarray, shifts: np.ndarray, factor: int) -> None:
        n_knots = factor * np.array(sample.shape[1:]) // _MIN_KNOT_SPACING + 1
        self._knots = tuple(np.clip(n_knots, 2, _MAX_KNOTS).tolist())
        self._modes = _prior_modes(self._knots)
        self._grids = _Grid.pyramid(sample.shape[1:], factor, self._knots)
        self._details, self._shifts = self._details_of(sample), shifts
        self._references = self._mean_details(self._fields(shifts))

    def halves(self, frames: np.ndarray, shifts: np.ndarray) -> Halves:
        """Fit each frame's whole motion twice, from separate squares."""
        details = self._details_of(frames)

        def fit(colour: int) -> np.ndarray:
            return self._fit(self._levels(colour), details, shifts).fitted

        return Halves(*map_threads(fit, (1, -1)))

    def sharpened(self) -> Callable[[np.ndarray, np.ndarray], Fields]:
        """Undo the sample's own non-rigid motion, which blurs the reference at first.

        Returns the function that fits frames' whole motion, starting from their rigid shifts.
        """
        for _ in range(_REFERENCE_ROUNDS):
            fitted = self._fit(self._levels(), self._details, self._shifts).fitted
            self._references = self._mean_details(fitted - fitted.mean(axis=0))
        levels = self._levels()
        return lambda frames, shifts: self._fit(levels, self._details_of(frames), shifts)

    def _details_of(self, frames: np.ndarray) -> list[np.ndarray]:
        return [grid.detail(frames) for grid in self._grids]

    def _mean_details(self, fields: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """Return for each grid the mean of the aligned sample, and the variance about it."""
        references = []
        for grid, detail in zip(self._grids, self._details, strict=True):
            aligned = grid.align(detail, fields)
            mean = mean_of(aligned, np.zeros_like(aligned[0]))
            references.append((mean, np.nanmean((aligned[::RUN_LENGTH] - mean) ** 2)))
        return references

    def _levels(self, colour: int = 0) -> list[_Level]:
        return [
            _Level(grid, *reference, self._modes, colour)
            for grid, reference in zip(self._grids, self._references, strict=True)
        ]

    def _fit(self, levels: list[_Level], details: list[np.ndarray], shifts: np.ndarray) -> Fields:
        sizes = np.zeros((len(shifts), self._modes.shape[1]), np.float32)
        for level, detail in zip(levels, details, strict=True):
            for _ in range(level.grid.n_iterations):
                residuals = level.residuals(detail, self._fields(shifts, sizes))
                sizes += (level.pull(residuals) - sizes) @ level.inverse
        errors = level.pull(residuals * level.grid.chessboard) @ level.inverse
        return Fields(self._fields(shifts, sizes), self._fields(0 * shifts, errors))

    def _fields(self, shifts: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
        fields = np.zeros((len(shifts), 2, *self._knots), np.float32)
        if sizes is not None:
            fields += (sizes @ self._modes.T).reshape(fields.shape)
        fields += shifts[:, :, None, None]
        return fields


def steadied_fields(fields: Fields) -> np.ndarray:
    """Keep the principal components of the motion as far as they exceed the errors."""
    fitted, errors = (each.reshape(len(each), -1) for each in fields)
    fitted, errors = fitted - fitted.mean(axis=0), errors - errors.mean(axis=0)
    components = _principal(fitted.T @ fitted / len(fitted))[1]
    fitted, errors = fitted @ components, errors @ components
    courses = list(map(steadied, fitted.T, errors.T, errors.T))
    kept = np.reshape(courses, (-1, len(fitted))).T @ components.T
    return kept.astype(np.float32).reshape(fields.fitted.shape)


def _stripes(size: int, n_stripes: int) -> np.ndarray:
    return (1 - 2 * (np.arange(size) * n_stripes // size % 2)).astype(np.float32)


def _resampling(size: int, n_points: int, width: float) -> np.ndarray:
    """Return ``(n_points, size)`` Gaussian weights, ``width`` times as wide as the points' gaps."""
    points, gap = np.linspace(0, size - 1, n_points, retstep=True)
    distances = (np.arange(size) - points[:, None]) / (width * gap)
    weights = np.exp(-(distances**2) / 2) * (np.abs(distances) < _GAUSSIAN_REACH)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _prior_modes(knots: tuple[int, ...]) -> np.ndarray:
    """Return ``(2 * n_knots, n_modes)`` fields whose sizes are independent and standard normal."""
    down, across = (np.subtract.outer(*[np.linspace(0, 1, n)] * 2) for n in knots)
    covariance = _RIGID_PRIOR**2 + sum(
        size**2 * np.kron(np.exp(-((down / tall) ** 2) / 2), np.exp(-((across / wide) ** 2) / 2))
        for size, tall, wide in _PRIOR
    )
    variances, modes = _principal(np.asarray(covariance))
    return np.kron(np.eye(2), modes * np.sqrt(variances)).astype(np.float32)


def _principal(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances and the components that are large enough to matter."""
    variances, components = np.linalg.eigh(covariance)
    kept = variances > _LEAST_MODE**2 * len(variances)
    return variances[kept], components[:, kept]

"""Measure the typical cell's height and width, and hold a given diameter against them."""

from dataclasses import dataclass

import numpy as np

from chomp.imaging import tuning
from chomp.imaging.anatomy import pick_cells

MIN_DIAMETER = 3
_FIRST_TRIAL, _TRIAL_RATIO = 6.5, 1.6  # the network reads sizes this far from the one it is told
_MAX_TRIAL = 110
_N_REFINEMENTS = 2
_VIEWS = (28, 110)  # the side of the part that is looked at, in diameters; the second if need be
_SURENESS = 4  # a place counts as this power of its probability, so doubtful ones count little
# How many cells must be seen to use an estimate, to doubt the user's, and to call pixels oblong.
_TO_ESTIMATE, _TO_DOUBT, _TO_STRETCH = 0.9, 2.5, 5


@dataclass(frozen=True)
class Measurement:
    """The ``(2,)`` height and width of the cells in pixels, and how many were surely seen."""

    size: np.ndarray
    n_cells: float
    extent: float
    """Their widths laid end to end, over the whole image. It is largest at the right size."""


def settle_size(
    images: list[np.ndarray], diameter: np.ndarray | None, outline_areas: list[int]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the cells' height and width in pixels, and any warnings about them.

    Parameters
    ----------
    images
        Images of one field, in any of which the cells may show.
    diameter
        What the user gave: one number, or the height and the width.
    outline_areas
        The number of pixels in each outline that the user gave.
    """
    if diameter is not None and _is_plainly_right(images[0], np.broadcast_to(diameter, 2)):
        return np.broadcast_to(diameter, 2), ()
    seen = measure(images)
    is_usable = seen.n_cells >= _TO_ESTIMATE
    aspect = seen.size[0] / seen.size[1]
    is_oblong = seen.n_cells >= _TO_STRETCH and max(aspect, 1 / aspect) > tuning.MIN_OBLONG
    shape = aspect ** np.array([0.5, -0.5]) if is_oblong else np.ones(2)
    estimate = _mean(seen.size) * shape

    if diameter is None:
        drawn = 2 * np.sqrt(np.median(outline_areas) / np.pi) if outline_areas else None
        # Small outlines may be nuclei or boutons, but a background finer than large ones would
        # take their light.
        if drawn and (not is_usable or drawn > tuning.FAR_OFF * _mean(estimate)):
            return _usable(drawn * shape, images[0].shape), ()
        if is_usable:
            return _usable(estimate, images[0].shape), ()
        size = _usable(np.full(2, tuning.USUAL_DIAMETER), images[0].shape)
        return size, (
            f"no cell stands out enough to be measured, so cells are taken to be "
            f"{describe(size)} pixels wide; if they are not, give `diameter`",
        )

    size = np.broadcast_to(diameter, 2)
    if diameter.ndim == 0 and is_oblong:  # it may be their height, their width or between
        nearest = np.clip(diameter, estimate.min(), estimate.max())
        size = _usable(estimate * diameter / nearest, images[0].shape)
    if seen.n_cells >= _TO_DOUBT and not all(map(_agree, size, estimate)):
        return size, (
            f"the cells look about {describe(estimate)} pixels wide, but `diameter` is "
            f"{describe(diameter)}; leave it out to have it estimated",
        )
    return size, ()


def measure(images: list[np.ndarray]) -> Measurement:
    """Measure the cells in the middle of the field, or further out if it holds too few."""
    near, far = _VIEWS
    seen = _measure_within(images, near)
    saw_all = max(images[0].shape) <= near * _FIRST_TRIAL
    return seen if saw_all or seen.n_cells >= _TO_STRETCH else _measure_within(images, far)


def describe(size: np.ndarray) -> str:
    """Write ``10``, or ``5 × 10`` for rows and columns that differ."""
    return " × ".join(dict.fromkeys(f"{round(side, 1):g}" for side in np.atleast_1d(size)))


def _is_plainly_right(image: np.ndarray, size: np.ndarray) -> bool:
    """Confirm a size at a fraction of the cost of `measure`."""
    seen = _look(image, size, _VIEWS[0])
    ratios = seen.size / size
    if seen.n_cells < _TO_STRETCH or np.abs(np.log(ratios)).max() > np.log(tuning.MIN_OBLONG):
        return False
    # What was seen may be the boutons among cells that are twice as wide.
    is_round = ratios.max() / ratios.min() < np.sqrt(tuning.MIN_OBLONG)
    return is_round and seen.extent > _look(image, 2 * size, _VIEWS[0]).extent


def _measure_within(images: list[np.ndarray], view: float) -> Measurement:
    """Try sizes on each image, and refine the one at which the most cells are seen."""
    largest = min(max(_FIRST_TRIAL, min(images[0].shape) / 2), _MAX_TRIAL)
    n_trials = 1 + int(np.log(largest / _FIRST_TRIAL) / np.log(_TRIAL_RATIO))
    trials = [
        (_look(image, np.full(2, _FIRST_TRIAL * _TRIAL_RATIO**n), view), image)
        for image in images
        for n in range(n_trials)
    ]
    best, image = max(trials, key=lambda trial: trial[0].extent)
    for _ in range(_N_REFINEMENTS):
        closer = _look(image, best.size, view)
        best = closer if closer.n_cells else best
    return best


def _look(image: np.ndarray, size: np.ndarray, view: float) -> Measurement:
    margins = np.maximum(image.shape - view * size, 0).astype(int) // 2
    part = image[tuple(map(slice, margins, image.shape - margins))]
    picks = pick_cells(part, size, n_turns=1)
    weights = picks.probabilities**_SURENESS
    if not len(weights):
        return Measurement(size, 0, 0)
    found = np.exp(np.average(np.log(picks.sizes), axis=0, weights=weights))
    return Measurement(found, weights.sum(), weights.sum() * _mean(size) * image.size / part.size)


def _agree(one: float, other: float) -> bool:
    return max(one / other, other / one) < tuning.FAR_OFF


def _mean(size: np.ndarray) -> float:
    return float(np.sqrt(size.prod()))


def _usable(size: np.ndarray, field_shape: tuple[int, ...]) -> np.ndarray:
    return np.maximum(np.minimum(np.round(size, 1), field_shape), MIN_DIAMETER)

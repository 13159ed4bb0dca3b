"""Outline the cells that show in an image, and join them to those that are known."""

import numpy as np

from chomp.imaging import shapes, tuning
from chomp.imaging.anatomy import Picks, evidence_of
from chomp.imaging.footprints import Footprint, distances, window_at
from chomp.imaging.grid import Grid
from chomp.imaging.somata import Soma


def add_picks(
    known: list[Soma], picks: Picks, image: np.ndarray, grid: Grid, threshold: float
) -> list[Soma]:
    """Add the picks that are not cells already, and let them replace those badly outlined.

    The picks are in the field's pixels, and the image that they came from is on the grid.
    """
    spacing = tuning.MIN_SPACING * grid.diameter
    centres = grid.from_field(picks.centres)
    widths = np.sqrt(np.prod(picks.sizes / grid.scale, axis=1))
    evidence = evidence_of(picks.probabilities, threshold)
    distinct = np.ones(len(centres), bool)
    for index, centre in enumerate(centres):
        if distinct[index]:
            distinct[index + 1 :] &= np.hypot(*(centres[index + 1 :] - centre).T) >= spacing

    somata, is_new = [], distinct.copy()
    for soma in known:
        inside = distinct & soma.footprint.holds(centres)
        near = distinct & (np.hypot(*(centres - soma.footprint.centre).T) < spacing)
        # Neighbours that fire together come out as one source, and a faint ring as a crescent.
        if inside.sum() > 1 or (near.any() and not inside.any()):
            evidence[inside | near] = np.maximum(evidence[inside | near], soma.evidence)
        else:
            somata.append(soma)
            is_new &= ~near
    new = zip(centres[is_new], widths[is_new], evidence[is_new], strict=True)
    return somata + [Soma(resting_footprint(image, at, width), score) for at, width, score in new]


def resting_footprint(image: np.ndarray, centre: np.ndarray, width: float) -> Footprint:
    """Return a disc, weighted by how far its light exceeds that of its darkest surroundings."""
    centre = np.clip(centre, 0, np.subtract(image.shape, 1))
    window = window_at(centre, shapes.REACH * width, image.shape)
    distance = distances(window, centre) / width
    light = shapes.blur(image[window], tuning.MASK_SMOOTHING * width)
    disc = shapes.soma(distance / tuning.RESTING_TAPER)
    weights = np.maximum(light - np.percentile(light, tuning.DARK_PERCENTILE), 0) * disc
    core = distance <= max(tuning.RESTING_RADIUS, distance.min())
    weights = weights if weights[core].any() else disc
    return Footprint(window, (weights / weights.max()).astype(np.float32), core)

"""Decide which sources and picks are cell bodies, and give each a footprint."""

from dataclasses import dataclass

import numpy as np

from chomp.imaging import shapes
from chomp.imaging.anatomy import Picks, evidence_of
from chomp.imaging.footprints import Footprint, distances, window_at
from chomp.imaging.grid import Grid
from chomp.imaging.residual import Source

_WIDTHS = (0.55, 1.6)  # the range for a cell body, in diameters
_MAX_ELONGATION = 2.2
_MIN_WIDTH = (0.85, 0.65)  # as a share of the typical cell's, for a weak and a strong source
_MIN_ROUNDNESS = (0.8, 0.52)
_SLOW = 0.3  # a trace's correlation from one bin to the next
_MIN_SKEWNESS = 3.0  # in standard errors
_MIN_SPACING = 0.6  # from a known cell to one that shows only in the mean, in diameters
_RESTING_RADIUS = 0.55  # in widths
_DARK_PERCENTILE = 15


@dataclass(frozen=True)
class Soma:
    """A cell body, and the evidence for it as a multiple of the least that is accepted."""

    footprint: Footprint
    evidence: float


def active_somata(sources: list[Source], diameter: float) -> list[Soma]:
    """Keep the sources with a cell body's size and shape; leave dendrites, boutons and neuropil."""
    plausible = [source for source in sources if _is_plausible(source, diameter)]
    if not plausible:
        return []
    widths = np.array([source.footprint.width for source in plausible])
    # The diameter that was given may be off, so the cells themselves set the least width.
    weights = widths**2 * np.sqrt([source.evidence for source in plausible])
    typical = np.quantile(widths, 0.5, weights=weights, method="inverted_cdf")
    return [
        Soma(source.footprint, source.evidence)
        for source, width in zip(plausible, widths, strict=True)
        if width >= _limit(_MIN_WIDTH, source) * typical
    ]


def _is_plausible(source: Source, diameter: float) -> bool:
    footprint = source.footprint
    distance = distances(footprint.window, footprint.centre)
    return bool(
        _WIDTHS[0] <= footprint.width / diameter <= _WIDTHS[1]
        and footprint.elongation <= _MAX_ELONGATION
        and shapes.roundness(source.image, distance, diameter) >= _limit(_MIN_ROUNDNESS, source)
        and has_transients(source.trace)
    )


def _limit(limits: tuple[float, float], source: Source) -> float:
    """Ask more of the shape of a source that has less evidence."""
    if_weak, if_strong = limits
    return if_strong + (if_weak - if_strong) / max(source.evidence, 1) ** 0.5


def has_transients(trace: np.ndarray) -> bool:
    """Tell calcium, which rises in steps, from blood vessels and drift, which wander."""
    persistence = trace[1:] @ trace[:-1] / (trace @ trace or np.inf)
    if persistence < _SLOW:  # long bins hold too many spikes to show their steps
        return bool(np.mean(trace**3) > 0)
    steps = (trace[1:] - persistence * trace[:-1]).astype(float)
    steps = (steps - steps.mean()) / steps.std()
    return bool(np.mean(steps**3) > _MIN_SKEWNESS * np.sqrt(6 / len(steps)))


def resting_somata(
    image: np.ndarray, picks: Picks, known: list[Soma], grid: Grid, threshold: float
) -> list[Soma]:
    """Return the picks that are not cells already.

    The picks are in the field's pixels, and the image that they came from is on the grid.
    """
    evidence = evidence_of(picks.probabilities, threshold)
    centres = np.reshape([soma.footprint.centre for soma in known], (-1, 2))
    somata = []
    for index in range(len(evidence)):
        centre = grid.from_field(picks.centres[index])
        if np.hypot(*(centres - centre).T).min(initial=np.inf) >= _MIN_SPACING * grid.diameter:
            width = np.sqrt(np.prod(picks.sizes[index] / grid.scale))
            somata.append(Soma(resting_footprint(image, centre, width), evidence[index]))
            centres = np.vstack([centres, centre])
    return somata


def resting_footprint(image: np.ndarray, centre: np.ndarray, width: float) -> Footprint:
    """Return a disc, weighted by how far its light exceeds that of its darkest surroundings."""
    centre = np.clip(centre, 0, np.subtract(image.shape, 1))
    window = window_at(centre, shapes.REACH * width, image.shape)
    distance = distances(window, centre) / width
    light = shapes.blur(image[window], width / 14)
    weights = np.maximum(light - np.percentile(light, _DARK_PERCENTILE), 0) * shapes.soma(distance)
    core = distance <= max(_RESTING_RADIUS, distance.min())
    weights = weights if weights[core].any() else shapes.soma(distance)
    return Footprint(window, (weights / weights.max()).astype(np.float32), core)

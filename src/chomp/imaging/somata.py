"""Decide which sources and picks are cell bodies, and give each a footprint."""

from dataclasses import dataclass

import numpy as np

from chomp.imaging import shapes, tuning
from chomp.imaging.anatomy import Picks, evidence_of
from chomp.imaging.footprints import Footprint, distances, window_at
from chomp.imaging.grid import Grid
from chomp.imaging.residual import Source

_SLOW = 0.3  # a trace's correlation from one bin to the next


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
        if width >= _limit(tuning.MIN_WIDTH, source) * typical
    ]


def _is_plausible(source: Source, diameter: float) -> bool:
    footprint = source.footprint
    distance = distances(footprint.window, footprint.centre)
    return bool(
        tuning.SOMA_WIDTHS[0] <= footprint.width / diameter <= tuning.SOMA_WIDTHS[1]
        and footprint.elongation <= tuning.MAX_ELONGATION
        and shapes.roundness(source.image, distance, diameter)
        >= _limit(tuning.MIN_ROUNDNESS, source)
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
    return bool(np.mean(steps**3) > tuning.MIN_SKEWNESS * np.sqrt(6 / len(steps)))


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
        if (
            np.hypot(*(centres - centre).T).min(initial=np.inf)
            >= tuning.MIN_SPACING * grid.diameter
        ):
            width = np.sqrt(np.prod(picks.sizes[index] / grid.scale))
            somata.append(Soma(resting_footprint(image, centre, width), evidence[index]))
            centres = np.vstack([centres, centre])
    return somata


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

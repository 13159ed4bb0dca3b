"""Decide which of the active sources are cell bodies."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import ndimage

from chomp.imaging import network, shapes, tuning
from chomp.imaging.footprints import Footprint, distances
from chomp.imaging.residual import Source

_TILE_SIDE = 28  # of the picture of a source that the network is shown, in its pixels
_ANTI_ALIASING = 0.03  # in diameters
_SLOW = 0.3  # a trace's correlation from one bin to the next


@dataclass(frozen=True)
class Soma:
    """A cell body, and the evidence for it as a multiple of the least that is accepted."""

    footprint: Footprint
    evidence: float


def active_somata(sources: list[Source], diameter: float) -> list[Soma]:
    """Keep the sources with a cell body's size and shape; leave dendrites, boutons and neuropil.

    Plain tests of shape hold for any microscope. The network judges better, but only cells like
    those it was trained on, so what it must grant a weak source is set by the strong ones.
    """
    least, most = np.multiply(tuning.SOMA_WIDTHS, diameter)
    sources = [s for s in sources if least <= s.footprint.width <= most and has_transients(s.trace)]
    if not sources:
        return []
    evidence = np.array([source.evidence for source in sources])
    shapely, likeness = _are_shapely(sources, diameter), _likeness(sources, diameter)
    kept = likeness >= tuning.SURE_LIKENESS
    if shapely.any():
        strong = shapely & (evidence >= np.median(evidence[shapely]))
        bar = min(
            tuning.ENOUGH_LIKENESS, np.percentile(likeness[strong], tuning.LIKENESS_PERCENTILE)
        )
        kept |= strong | (shapely & (likeness >= bar))
    return [Soma(source.footprint, source.evidence) for source in compress(sources, kept)]


def _are_shapely(sources: list[Source], diameter: float) -> np.ndarray:
    """Mark the sources that are round, and not much smaller than the typical round one."""
    is_round = np.array([_is_round(source, diameter) for source in sources])
    if not is_round.any():
        return is_round
    widths = np.array([source.footprint.width for source in sources])
    # The diameter that was given may be off, so the cells themselves set the least width.
    weights = is_round * widths**2 * np.sqrt([source.evidence for source in sources])
    typical = np.quantile(widths, 0.5, weights=weights, method="inverted_cdf")
    return is_round & (widths >= [_limit(tuning.MIN_WIDTH, source) * typical for source in sources])


def _likeness(sources: list[Source], diameter: float) -> np.ndarray:
    """Return the network's probability that each source, as it looks while lit, is a cell."""
    steps = (np.arange(_TILE_SIDE) - (_TILE_SIDE - 1) / 2) * diameter / network.DIAMETER
    offsets = np.array(np.meshgrid(steps, steps, indexing="ij"))
    tiles = []
    for source in sources:
        centre = source.footprint.centre - source.footprint.corner
        image = shapes.blur(source.image, _ANTI_ALIASING * diameter)
        tile = ndimage.map_coordinates(
            image, offsets + centre[:, None, None], order=1, mode="reflect"
        )
        tiles.append((tile - np.median(tile)) / (tile.std() or 1))
    # Stacked, they take one pass of the network.
    side = _TILE_SIDE // network.STRIDE
    probability = network.predict(np.concatenate(tiles))[0].reshape(-1, side, side)
    middle = slice(side // 2 - 1, side // 2 + 1)
    return probability[:, middle, middle].max(axis=(1, 2))


def _is_round(source: Source, diameter: float) -> bool:
    footprint = source.footprint
    if footprint.elongation > tuning.MAX_ELONGATION:
        return False
    distance = distances(footprint.window, footprint.centre)
    return shapes.roundness(source.image, distance, diameter) >= _limit(
        tuning.MIN_ROUNDNESS, source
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

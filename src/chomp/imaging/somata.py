"""Decide which sources and picks are cell bodies, and give each a footprint."""

from dataclasses import dataclass

import numpy as np

from chomp.imaging import shapes
from chomp.imaging.anatomy import Picks
from chomp.imaging.demixing import Demixer
from chomp.imaging.footprints import Footprint, as_matrix, distances, window_at
from chomp.imaging.residual import Source

_WIDTHS = (0.55, 1.6)  # the range for a cell body, in diameters
_MAX_ELONGATION = 2.2
_MIN_WIDTH = (0.85, 0.65)  # as a share of the typical cell's, for a weak and a strong source
_MIN_ROUNDNESS = (0.8, 0.52)
_SLOW = 0.3  # a trace's correlation from one bin to the next
_MIN_SKEWNESS = 3.0  # in standard errors
_MIN_SPACING = 0.6  # from a known cell to one that shows only in the mean, in diameters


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
        and _has_transients(source.trace)
    )


def _limit(limits: tuple[float, float], source: Source) -> float:
    """Ask more of the shape of a source that has less evidence."""
    if_weak, if_strong = limits
    return if_strong + (if_weak - if_strong) / max(source.evidence, 1) ** 0.5


def _has_transients(trace: np.ndarray) -> bool:
    """Tell calcium, which rises in steps, from blood vessels and drift, which wander."""
    persistence = trace[1:] @ trace[:-1] / (trace @ trace or np.inf)
    if persistence < _SLOW:  # long bins hold too many spikes to show their steps
        return bool(np.mean(trace**3) > 0)
    steps = (trace[1:] - persistence * trace[:-1]).astype(float)
    steps = (steps - steps.mean()) / steps.std()
    return bool(np.mean(steps**3) > _MIN_SKEWNESS * np.sqrt(6 / len(steps)))


def new_somata(
    picks: Picks, known: list[Soma], diameter: float, light: np.ndarray | None = None
) -> list[Soma]:
    """Return the picks that are not cells already, outlined in ``light`` or else as rings."""
    centres = np.reshape([soma.footprint.centre for soma in known], (-1, 2))
    somata = []
    for centre, evidence in zip(picks.centres, picks.evidence, strict=True):
        if np.hypot(*(centres - centre).T).min(initial=np.inf) < _MIN_SPACING * diameter:
            continue
        window = window_at(centre, diameter, picks.image.shape)
        distance = distances(window, centre) / diameter
        if light is None:
            image = shapes.soma(distance, nucleus=0.7)
        else:
            around = np.median(light[window][distance >= min(0.65, distance.max())])
            image = (light[window] - around) * shapes.soma(distance / 1.3)
        if footprint := Footprint.outline(image.astype(np.float32), window, centre, diameter):
            somata.append(Soma(footprint, evidence))
            centres = np.vstack([centres, footprint.centre])
    return somata


def light_of(somata: list[Soma], image: np.ndarray, diameter: float) -> np.ndarray:
    """Return the part of an image that these cells explain."""
    masks = as_matrix([soma.footprint for soma in somata], image.shape)
    demixer = Demixer(masks, image.shape, diameter)
    amplitudes, _ = demixer.solve(demixer.project(image)[None].astype(float))
    return (np.maximum(amplitudes[0], 0) @ masks).reshape(image.shape)

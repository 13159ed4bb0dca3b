"""Find the cells that show in the mean image, by pursuit of the first cumulant."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from chomp.imaging import shapes
from chomp.localisation.patches import PatchOperator
from chomp.localisation.pursuit.cumulants import cumulants
from chomp.localisation.pursuit.greedy import Pursuit

_MIN_SHARE = 0.4  # of a patch's variance that a bright cell explains
_TEXTURE_MARGIN = 6.0
_MISFIT = 0.15  # of the variance of the cells that were taken out, which may be left
_DARK_SHARE = 0.85  # of the strongest picks, in an image that has nuclei
_FALSE_ALARM_RATE = 0.003
_SIZES = (0.8, 1, 1.25)  # the diameter that was given may be off
_LEARNING_ROUNDS = 2
_HIGH_PASS, _CONTRAST_WIDTH, _RING_RADIUS = 0.2, 0.35, 0.43  # in diameters
_CONTRAST_FLOOR = 0.3  # of the median energy


@dataclass(frozen=True)
class Picks:
    """Centres best first, their evidence as a multiple of the least, and its image."""

    centres: np.ndarray
    evidence: np.ndarray
    image: np.ndarray


def find_bright(
    image: np.ndarray,
    known: np.ndarray,
    live: np.ndarray,
    basis: np.ndarray,
    diameter: float,
    threshold: float,
) -> Picks:
    """Find rings and discs that stand clear of the texture, once ``known`` light is taken out.

    A place scores the share of its patch's variance that the basis explains. A floor under
    the variance, set by the quietest places, keeps noise and texture from scoring.
    """
    inside = np.abs(basis).sum(axis=0) > 0
    atoms = shapes.independent(basis - inside * basis[:, inside].mean(axis=1)[:, None, None])
    rest = image - known
    detail = rest - ndimage.gaussian_filter(rest, diameter, mode="nearest")

    def variance(values: np.ndarray) -> np.ndarray:
        sums = ndimage.correlate(values, inside, mode="constant")
        return ndimage.correlate(values**2, inside, mode="constant") - sums**2 / inside.sum()

    energy = variance(detail.astype(float))
    texture = _local_floor(energy, live, diameter)
    total = energy + _TEXTURE_MARGIN * texture + _MISFIT * variance(known.astype(float))
    statistics, operator = _project(detail, atoms)
    weights = (live.ravel() & (statistics[0] > 0)) / np.where(total > 0, total, np.inf).ravel()
    return _pursue(Pursuit(statistics, operator, 1), weights, threshold * _MIN_SHARE, image.shape)


def _local_floor(energy: np.ndarray, live: np.ndarray, diameter: float) -> np.ndarray:
    """Return a low percentile of the energy within several cells of each pixel."""
    step = max(1, round(diameter / 2))
    coarse = np.where(live, energy, energy.max())[step // 2 :: step, step // 2 :: step]
    low = ndimage.gaussian_filter(ndimage.percentile_filter(coarse, 15, 15, mode="mirror"), 2)
    return ndimage.zoom(low, np.divide(energy.shape, low.shape), order=1, mode="nearest")


def find_nuclei(
    image: np.ndarray,
    known: np.ndarray,
    live: np.ndarray,
    diameter: float,
    threshold: float,
    examples: np.ndarray | None,
) -> Picks:
    """Find dark nuclei in faint rings, which is all that many resting cells show.

    Any texture has such places, but it has as many of the opposite sign: bright spots in dark
    rings. None is returned unless the dark ones clearly lead, and the list ends where a third
    of the picks are bright.
    """
    contrast = _contrast(image, known, live, diameter)
    trials = [_both_signs(contrast, _nucleus(diameter * size)) for size in _SIZES]
    picks, is_dark = max(trials, key=lambda trial: _log_odds(trial[1]).max(initial=0))
    odds = _log_odds(is_dark)
    if odds.max(initial=0) < -np.log(_FALSE_ALARM_RATE):
        return Picks(picks.centres[:0], picks.evidence[:0], np.zeros(image.shape))
    last = odds.argmax()
    for _ in range(_LEARNING_ROUNDS):
        centres = picks.centres[: last + 1][is_dark[: last + 1]] if examples is None else examples
        template = shapes.symmetrise(shapes.cut_patches(contrast, centres, diameter).mean(axis=0))
        picks, is_dark = _both_signs(contrast, template * (shapes.radii(diameter) <= shapes.REACH))
        last = np.cumsum(np.where(is_dark, 1, -2)).argmax()
    least = picks.evidence[last] * np.sqrt(threshold)
    kept = is_dark & (picks.evidence >= least)
    return Picks(picks.centres[kept], picks.evidence[kept] / least, picks.image / least)


def _log_odds(is_dark: np.ndarray) -> np.ndarray:
    """Weigh nuclei against a mere texture, after each pick.

    In a texture each sign is a coin toss, so Ville's inequality bounds the largest of these.
    """
    return np.cumsum(np.log(2 * np.where(is_dark, _DARK_SHARE, 1 - _DARK_SHARE)))


def _contrast(
    image: np.ndarray, known: np.ndarray, live: np.ndarray, diameter: float
) -> np.ndarray:
    """Return the fine detail that ``known`` leaves, as strong in dim places as in bright ones."""
    tiny, width = np.finfo(np.float32).tiny, _CONTRAST_WIDTH * diameter
    detail = live * _high_pass(image - known, diameter)
    energy = ndimage.gaussian_filter(detail**2 + _MISFIT * _high_pass(known, diameter) ** 2, width)
    detail *= (
        ndimage.gaussian_filter((energy + 1e-6 * energy.mean() + tiny) ** -0.25, diameter) ** 2
    )
    energy = ndimage.gaussian_filter(detail**2, width)
    return detail / np.sqrt(energy + _CONTRAST_FLOOR * np.median(energy) + tiny)


def _high_pass(image: np.ndarray, diameter: float) -> np.ndarray:
    fine = ndimage.gaussian_filter(image, diameter / 20)
    return fine - ndimage.gaussian_filter(image, _HIGH_PASS * diameter)


def _nucleus(diameter: float) -> np.ndarray:
    distance = shapes.radii(diameter)
    ring = np.exp(-(((distance - _RING_RADIUS) / 0.12) ** 2) / 2)
    middle = np.exp(-((distance / (_RING_RADIUS / 2)) ** 2) / 2)
    shape = ring / ring.sum() - middle / middle.sum()
    smooth = ndimage.gaussian_filter(shape, _HIGH_PASS * diameter, mode="constant")
    return (shape - smooth) * (distance <= shapes.REACH)


def _both_signs(contrast: np.ndarray, template: np.ndarray) -> tuple[Picks, np.ndarray]:
    """Rank the picks of an image and of its negative together, and mark those of the image."""
    statistics, operator = _project(contrast, template[None])
    dark, light = (
        _pursue(
            Pursuit(statistics, operator, 1, templates=np.array([sign])),
            np.ones(1),
            0.05 * template.size,
            contrast.shape,
        )
        for sign in (1, -1)
    )
    evidence = np.concatenate([dark.evidence, light.evidence])
    order = np.argsort(-evidence, kind="stable")
    centres = np.concatenate([dark.centres, light.centres])
    return Picks(centres[order], evidence[order], dark.image), order < len(dark.centres)


def _project(image: np.ndarray, atoms: np.ndarray) -> tuple[np.ndarray, PatchOperator]:
    padded = shapes.pad_for(image.astype(np.float32), atoms)
    statistics = cumulants(padded[None], atoms, order=1, keep_covariance=False).statistics
    return statistics, PatchOperator(atoms, padded.shape)


def _pursue(
    pursuit: Pursuit, weights: np.ndarray, min_gain: float, field_shape: tuple[int, ...]
) -> Picks:
    image = np.sqrt(weights * pursuit.order_gains()[0] / min_gain).reshape(field_shape)
    positions, gains = pursuit.take(image.size // 16 + 1, weights[None], min_gain)
    order = np.argsort(-gains, kind="stable")
    centres = np.column_stack(np.unravel_index(positions[order], field_shape))
    return Picks(centres.astype(float), np.sqrt(gains[order] / min_gain), image)

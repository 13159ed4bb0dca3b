"""Find the cell bodies that show in a single image, such as a movie's mean."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import fft, ndimage
from scipy.special import gammainc, logit

from chomp.imaging import network, tuning

_FLAT = 0.05  # a line at the edge is blank if it is this much smoother than the typical line
_DECOY_WIDTHS = (2.0, 1.5)  # as `network.contrast` takes them
_DECOY_PROBABILITY = 0.3  # the decoy's picks are counted down to this, so that there are enough
_DECOY_MARGIN = 1.5  # a decoy is only roughly like its image
_FALSE_ALARM_RATE = 0.01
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


def pick_live_cells(
    image: np.ndarray, live: np.ndarray, size: np.ndarray, threshold: float
) -> Picks:
    """Return `pick_cells` for the part of an image where ``live`` is True."""
    box = _box(live)
    picks = pick_cells(live_part(image, live), size, threshold)
    centres = picks.centres + [span.start for span in box]
    kept = live[*np.rint(centres).astype(int).T]
    probability = np.zeros(image.shape, np.float32)
    probability[box] = picks.image * live[box]
    return Picks(centres[kept], picks.sizes[kept], picks.probabilities[kept], probability)


def pick_cells(
    image: np.ndarray, size: np.ndarray, threshold: float = 1.0, n_turns: int = 4
) -> Picks:
    """Return the likely cells of this height and width, as long as chance would give far fewer.

    Any texture holds some places that look like faint cells. How many is read from a decoy,
    which has the image's spectrum and random phases. ``n_turns`` is as in `network.predict`.
    """
    n_blocks = np.rint(image.shape / size * tuning.SHOWN_DIAMETER / network.STRIDE).astype(int)
    shape = network.STRIDE * np.maximum(n_blocks, 1)
    shown = _resize(image - np.median(image), shape, Image.Resampling.BICUBIC)
    probability, centres, sizes = network.predict(shown, n_turns)
    maxima = _peaks(probability)
    peaks = tuple(maxima[:, evidence_of(probability[*maxima], threshold) >= 1])
    n_kept = 0
    if len(likely := probability[peaks]):
        in_decoy = network.predict(_decoy(shown), n_turns)[0]
        n_kept = _count_beyond_chance(likely, in_decoy, threshold)
    scale, last = image.shape / shape, np.subtract(image.shape, 1)
    return Picks(
        centres=np.clip((centres[peaks][:n_kept] + 0.5) * scale - 0.5, 0, last),
        sizes=sizes[peaks][:n_kept] * scale,
        probabilities=probability[peaks][:n_kept],
        image=_resize(probability, np.array(image.shape), Image.Resampling.BILINEAR),
    )


def _peaks(probability: np.ndarray) -> np.ndarray:
    """Return the ``(2, n)`` rows and columns of the local maxima, highest first."""
    peaks = np.array(np.nonzero(probability == ndimage.maximum_filter(probability, 3)))
    return peaks[:, np.argsort(-probability[*peaks], kind="stable")]


def _count_beyond_chance(probabilities: np.ndarray, in_decoy: np.ndarray, threshold: float) -> int:
    """Return how many picks to keep, of the lists that a mere texture would seldom give.

    The best list has the most picks beyond those that the texture accounts for.
    """
    n_decoys = np.sum(in_decoy[*_peaks(in_decoy)] > _DECOY_PROBABILITY) + 1
    # A texture's picks thin out in proportion to their odds, or faster.
    expected = threshold * n_decoys * np.exp(logit(_DECOY_PROBABILITY) - logit(probabilities))
    counts = np.arange(1, len(probabilities) + 1)
    chance = gammainc(counts, _DECOY_MARGIN * expected)  # the Poisson tail
    excess = np.where(chance < _FALSE_ALARM_RATE, counts - tuning.TEXTURE_SHARE * expected, 0)
    return int(np.append(0, excess).argmax())


def _decoy(image: np.ndarray) -> np.ndarray:
    """Scramble the phases of an image whose contrast has been evened out."""
    amplitudes = np.abs(fft.rfft2(network.contrast(image, *_DECOY_WIDTHS)))
    phases = np.random.default_rng(0).random(amplitudes.shape)
    return fft.irfft2(amplitudes * np.exp(2j * np.pi * phases), image.shape)


def evidence_of(probability: np.ndarray, threshold: float) -> np.ndarray:
    """Return how surprising the lack of a cell would be, as a multiple of the least accepted."""
    surprise = np.log1p(-np.minimum(probability, _MOST_PROBABILITY))
    return surprise / (threshold * np.log1p(-tuning.MIN_PROBABILITY))


def scanned(image: np.ndarray) -> np.ndarray:
    """Return False along the edges that the scanner blanked, which hold next to nothing."""
    kept = []
    for lines in image, image.T:
        roughness = np.abs(np.diff(lines, axis=1)).sum(axis=1)
        rough = roughness >= _FLAT * np.median(roughness)
        kept.append(np.maximum.accumulate(rough) & np.maximum.accumulate(rough[::-1])[::-1])
    return np.outer(*kept)


def live_part(image: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Cut off an image's blank borders, and fill any other blank parts."""
    box = _box(live)
    return filled(image[box], live[box])


def filled(image: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Continue an image smoothly over its blank parts, whose edges would hide the cells nearby."""
    if live.all() or not live.any():
        return image
    nearest = ndimage.distance_transform_edt(~live, return_distances=False, return_indices=True)
    return np.where(live, image, ndimage.gaussian_filter(image[tuple(nearest)], network.DIAMETER))


def _box(live: np.ndarray) -> tuple[slice, ...]:
    boxes = ndimage.find_objects(live.view(np.uint8))
    return boxes[0] if boxes else (slice(0, None), slice(0, None))


def _resize(image: np.ndarray, shape: np.ndarray, method: Image.Resampling) -> np.ndarray:
    picture = Image.fromarray(np.ascontiguousarray(image, np.float32))
    return np.asarray(picture.resize((int(shape[1]), int(shape[0])), method))

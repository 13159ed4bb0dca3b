"""A small convolutional network that marks the cell bodies in an image.

`training/train_network.py` makes its weights, from simulated images alone.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.special import expit

from chomp.compiled import map_threads

DIAMETER = 8.0  # of the cells that it was trained on, in pixels, give or take a third
STRIDE, FIRST_SIDE = 2, 6
DILATIONS = (1, 1, 2, 3, 1)
_CONTRAST_WIDTHS = ((1.0, 1.5), (0.3, 0.6))
_CONTRAST_FLOOR = 0.1  # of the image's mean contrast
_BAND = 16  # rows that are computed at once, so that their patches stay in the cache


def contrast(image: np.ndarray, background: float, surround: float) -> np.ndarray:
    """Return an image's detail, as strong in dim places as in bright ones, whatever its offset.

    The widths of the background and of the surround that sets the scale are in diameters.
    """
    image = (image - np.median(image)).astype(np.float32)
    detail = image - ndimage.gaussian_filter(image, background * DIAMETER, truncate=3)
    level = ndimage.gaussian_filter(np.abs(detail), surround * DIAMETER, truncate=3)
    level += _CONTRAST_FLOOR * level.mean() + np.finfo(np.float32).tiny
    return np.arcsinh(detail / level)


def contrasts(image: np.ndarray) -> np.ndarray:
    """Return the network's input: ``(n_rows, n_columns, 2)``, the coarse and the fine detail."""
    return np.stack([contrast(image, *widths) for widths in _CONTRAST_WIDTHS], axis=-1)


def predict(image: np.ndarray, n_turns: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Say, for each block of `STRIDE` × `STRIDE` pixels, whether a cell is centred near it.

    The probability is steadier as the mean over up to four quarter turns of the image, whose
    sides must then be multiples of `STRIDE`.

    Returns
    -------
    probability : (n_rows, n_columns)
    centres, sizes : (n_rows, n_columns, 2)
        That cell's row and column, and its height and width, in the image's pixels.
    """
    inputs = contrasts(image)
    outputs = map_threads(lambda n: np.rot90(_run(np.rot90(inputs, n)), -n), range(n_turns))
    probability = np.mean([expit(turned[..., 0]) for turned in outputs], axis=0)
    offsets, log_sizes = outputs[0][..., 1:3], outputs[0][..., 3:5]
    return probability, block_centres(probability.shape) + offsets, DIAMETER * np.exp(log_sizes)


def block_centres(shape: tuple[int, ...]) -> np.ndarray:
    """Return the row and column in the image at which each of the outputs lies."""
    return np.moveaxis(np.indices(shape), 0, -1) * STRIDE + (STRIDE - 1) / 2


@cache
def load_layers() -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each layer's weights, ``(side, side, n_inputs, n_outputs)``, and biases."""
    with (files(__package__) / "network.npz").open("rb") as file, np.load(file) as stored:
        arrays = [array.astype(np.float32) for array in stored.values()]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _run(inputs: np.ndarray) -> np.ndarray:
    first, *middle, last = load_layers()
    features = np.maximum(_convolve(inputs, *first, stride=STRIDE), 0)
    for layer, dilation in zip(middle, DILATIONS, strict=True):
        features += np.maximum(_convolve(features, *layer, dilation=dilation), 0)
    return _convolve(features, *last)


def _convolve(
    image: np.ndarray, weights: np.ndarray, biases: np.ndarray, stride: int = 1, dilation: int = 1
) -> np.ndarray:
    """Correlate ``(n_rows, n_columns, n_inputs)`` with the weights; beyond it lie zeros."""
    reach = dilation * (len(weights) - 1) + 1
    margin = (reach - stride) // 2
    padded = np.pad(image, [(margin, margin), (margin, margin), (0, 0)])
    patches = sliding_window_view(padded, (reach, reach), axis=(0, 1))
    patches = np.moveaxis(patches[::stride, ::stride, :, ::dilation, ::dilation], 2, -1)
    bands = [
        np.tensordot(patches[n : n + _BAND], weights, 3) for n in range(0, len(patches), _BAND)
    ]
    return np.concatenate(bands) + biases

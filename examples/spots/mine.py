"""A scene, a method, a metric and a figure, as plain functions."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage, spatial


def gaussian(points, centre, width):
    return np.exp(-((points - centre) ** 2).sum(axis=-1) / (2 * width**2))


def spots(rng, height=10.0, width=1.2, n_frames=200):
    """The scene: four blinking spots between pixels, in Poisson noise."""
    pixels = np.moveaxis(np.indices((32, 32)), 0, -1)
    centres = np.array([[8, 8], [8, 23], [23, 8], [23, 23]]) + rng.uniform(-3, 3, (4, 2))
    images = [gaussian(pixels, centre, width) for centre in centres]
    is_on = rng.random((n_frames, 4)) < 0.3
    frames = rng.poisson(20 + height * np.tensordot(is_on, images, 1))
    basis = gaussian(pixels[:7, :7], 3, width)[None]
    return {"frames": frames, "basis": basis, "locations": centres}


def peaks(frames, basis, n_sources, blur=1.0):
    """The method: the highest peaks of the blurred mean image."""
    image = ndimage.gaussian_filter(frames.mean(axis=0), blur)
    is_peak = image == ndimage.maximum_filter(image, 5)
    return np.argwhere(is_peak)[np.argsort(-image[is_peak])[:n_sources]]


def error(truth, found):
    """The metric: the median distance from a spot to the nearest pick, in pixels."""
    picks = found.get("positions", found["locations"])
    return np.median(spatial.distance.cdist(truth["locations"], picks).min(axis=1))


def first_field(results):
    """The figure: each method's picks over the mean image of one trial."""
    trial = results.trial(condition=0, trial=0)
    figure, axes = plt.subplots(figsize=(4, 3), layout="constrained")
    axes.imshow(trial.truth["frames"].mean(axis=0), cmap="gray")
    for (label, found), marker in zip(trial.found.items(), "+x1234", strict=False):
        axes.plot(*found["locations"].T[::-1], marker, label=label)
    figure.legend(loc="outside right upper")
    return figure

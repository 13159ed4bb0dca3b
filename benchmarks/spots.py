"""Blinking Gaussian spots as a camera gives them, drawn independently of `chomp.simulate`."""

from functools import reduce

import numpy as np
from scipy import ndimage, signal

FLAWS = (
    "none", "between pixels", "bright, between pixels", "unequal widths", "shot noise",
    "bleaching", "flicker", "flash", "dropped frame", "slow noise", "running mean",
    "half-flat background", "hot pixels", "enlarged",
)  # fmt: skip
SEVERAL = (
    "between pixels + unequal widths + bleaching + flash + hot pixels + half-flat background",
    "shot noise + flicker + dropped frame + running mean + half-flat background",
    "between pixels + slow noise + bleaching + hot pixels + enlarged",
)
FIELDS = {1: (300,), 2: (48, 48), 3: (16, 24, 24)}
HEIGHTS = {"between pixels": 10, "unequal widths": 30, "bright, between pixels": 100}
HEIGHTS["shot noise"] = 100


def spot(axes, centre, width):
    profiles = (np.exp(-((x - c) ** 2) / (2 * width**2)) for x, c in zip(axes, centre, strict=True))
    return reduce(np.multiply.outer, profiles)


def spots(seed, flaw, n_dims=2, *, n_frames=500, n_sources=15, width=1.2):
    """Return the frames, the basis that a user would give, and the true centres."""
    rng, flaws, shape = np.random.default_rng(seed), set(flaw.split(" + ")), FIELDS[n_dims]
    is_off_grid = flaws & {"between pixels", "bright, between pixels", "shot noise"}
    centres = []
    while len(centres) < n_sources:
        centre = rng.uniform(5, np.array(shape) - 6)
        centre = centre if is_off_grid else centre.round()
        if all(np.linalg.norm(centre - other) > 4 for other in centres):
            centres.append(centre)
    centres = np.reshape(centres, (-1, n_dims))
    widths = width * (1 + ("unequal widths" in flaws) * rng.uniform(-0.15, 0.15, n_sources))
    axes = list(map(np.arange, shape))
    images = np.reshape(
        [spot(axes, *each) for each in zip(centres, widths, strict=True)], (-1, *shape)
    )
    size = n_frames, n_sources
    courses = (rng.random(size) < 0.1) * rng.gamma(4, 0.25, size)
    light = max(HEIGHTS.get(each, 5) for each in flaws) * np.tensordot(courses, images, 1)
    light += ("half-flat background" in flaws) * 20 * np.maximum(np.linspace(-1, 1, shape[-1]), 0)

    noise = rng.normal(size=light.shape)
    if "slow noise" in flaws:
        noise = signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], noise, axis=0)
    frames = rng.poisson(20 + light) * 1.0 if "shot noise" in flaws else 100 + light + noise
    by_frame = frames.reshape(n_frames, -1).T
    if "bleaching" in flaws:
        by_frame *= np.linspace(1, 0.9, n_frames)
    if "flicker" in flaws:
        by_frame *= 1 + 0.01 * rng.normal(size=n_frames)
    if "running mean" in flaws:
        frames = ndimage.uniform_filter1d(frames, 3, axis=0)
    if "hot pixels" in flaws:
        frames[:, *rng.integers(shape, size=(2, n_dims)).T] += [200, 500]
    if "flash" in flaws:
        frames[n_frames // 5] += 50
    if "dropped frame" in flaws:
        frames[n_frames // 3] = 0
    frames, scale = frames.astype(np.float32), 1 + ("enlarged" in flaws)
    for axis in range(max(1, n_dims - 1), n_dims + 1):  # a volume's planes stay as they are
        frames = frames.repeat(scale, axis)
    scales = np.array([1, scale, scale][-n_dims:])
    patch = [np.arange(-3 * each, 3 * each + 1) / each for each in scales]
    return frames, spot(patch, [0] * n_dims, width)[None], scales * (centres + 0.5) - 0.5

"""The simulated scene."""

from typing import Any

import numpy as np

from chomp.simulation.scenes import simulate
from chomp.studies.contract import Later, seed_of


def simulated(rng: np.random.Generator, *, basis: str | None, **settings: Any) -> dict[str, Any]:
    """Return a field of ``chomp.simulate``, with each source's signal for the paper's figures."""
    if basis:
        settings["basis"] = np.load(basis)
    scene = simulate(seed=seed_of(rng), **settings)
    signal = scene.signal_excess_kurtosis, scene.signal_variance, scene.signal_mean
    return {
        "frames": Later(scene.frames),
        "basis": scene.basis,
        "locations": scene.positions if settings["between_pixels"] else scene.locations,
        "noise_std": scene.noise_std,
        "field_shape": np.array(scene.field_shape),
        "signal": np.stack(signal, axis=1),
        "field_mean": scene.field_signal.mean,
        "field_variance": scene.field_signal.variance,
    }

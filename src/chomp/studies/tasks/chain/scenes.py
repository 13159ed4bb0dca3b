"""The simulated scene."""

from typing import Any

import numpy as np

from chomp.simulation.calcium import simulate_calcium
from chomp.simulation.scenes import simulate
from chomp.studies.contract import Later, seed_of
from chomp.studies.tasks.deconvolve.scenes import spike_times

_OF_THE_FIELD = ("field_shape", "patch_shape", "n_atoms", "n_sources", "noise_std")


def simulated(rng: np.random.Generator, **settings: Any) -> dict[str, Any]:
    """Return a field in which each source is a mix of the atoms, of norm 1, times its calcium."""
    scene = simulate(seed=seed_of(rng), **{key: settings.pop(key) for key in _OF_THE_FIELD})
    mixes = rng.standard_normal((len(scene.locations), len(scene.basis)))
    mixes /= np.linalg.norm(mixes @ scene.basis.reshape(len(scene.basis), -1), axis=1)[:, None]
    truth = simulate_calcium(rng, n_traces=len(mixes), noise_std=0, **settings)
    return {
        "frames": Later(lambda: scene.frames(truth.calcium[:, :, None] * mixes)),
        "basis": scene.basis,
        "locations": scene.locations,
        "noise_std": scene.noise_std,
        "field_shape": np.array(scene.field_shape),
        "frame_rate": settings["frame_rate"],
        "spike_times": Later(lambda: spike_times(truth.spikes, settings["frame_rate"])),
        "spike_counts": truth.spikes,
    }

"""Simulate a field, and run the methods that read its frames."""

from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from chomp.simulation.scenes import Scene, simulate
from chomp.studies.trial import Record, Trial

_LAST_RENDERED: dict[int, tuple[Scene, np.ndarray]] = {}


def scene_of(trial: Trial) -> Scene:
    """Return the trial's scene, which is the same in every job."""
    return simulate(seed=trial.seed, **trial.settings["scene"])


def rendered(trial: Trial) -> tuple[Scene, np.ndarray]:
    """Return the scene and its frames, which the steps of one job share and render only once."""
    if trial.seed not in _LAST_RENDERED:
        _LAST_RENDERED.clear()
        scene = scene_of(trial)
        _LAST_RENDERED[trial.seed] = scene, scene.frames()
    return _LAST_RENDERED[trial.seed]


def keep_truth(trial: Trial) -> Record:
    """Record what scoring needs to know of the scene."""
    scene = scene_of(trial)
    signal = scene.signal_excess_kurtosis, scene.signal_variance, scene.signal_mean
    return {
        "field_shape": scene.field_shape,
        "locations": scene.locations.astype(np.int32),
        "signal": np.stack(signal, axis=1),
        "field_mean": scene.field_signal.mean,
        "field_variance": scene.field_signal.variance,
    }


def told(method: Mapping[str, Any], n_sources: int, noise_std: float) -> Callable[..., Any]:
    """Return a method as a function of data and basis, told only what its settings allow."""
    settings = dict(method["settings"])
    given = {
        "n_sources": n_sources if settings.pop("given_count", True) else None,
        "noise_std": noise_std if settings.pop("given_noise_std", True) else None,
    }
    return partial(resolve_name(method["function"]), **given | settings)


def picks(found: Any, n_dims: int) -> Record:
    """Record what a method returned: an object with ``locations``, or the locations alone."""
    locations = np.asarray(getattr(found, "locations", found))
    if locations.size == 0 or (locations.ndim == 1 and n_dims == 1):
        locations = locations.reshape(-1, n_dims)
    if locations.shape[1:] != (n_dims,) or not np.array_equal(locations, locations.round()):
        raise ValueError(
            f"a method must return whole-number locations of shape (n, {n_dims}), "
            f"not {locations.dtype} of shape {locations.shape}"
        )
    return {"locations": locations.astype(np.int32)}


def _call(trial: Trial) -> Callable[[], Any]:
    scene, frames = rendered(trial)
    method = told(trial.settings["method"], len(scene.locations), scene.noise_std)
    if trial.settings["method"]["function"].startswith("chomp."):
        return partial(method, frames, scene.basis)
    return partial(method, frames.copy(), scene.basis.copy())  # a user's may write to them


def localise_frames(trial: Trial) -> Record:
    """Run a method on the frames."""
    return picks(_call(trial)(), len(trial.settings["scene"]["field_shape"]))


def time_frames(trial: Trial) -> Record:
    """Time a method from frames to locations."""
    return trial.measure(_call(trial))


def ask_oracle(trial: Trial) -> Record:
    """Rank the positions, knowing the sources."""
    scene, frames = rendered(trial)
    oracle = resolve_name(trial.settings["method"]["function"])
    found = oracle(frames, scene.basis, scene.locations, noise_std=scene.noise_std)
    return picks(found, len(scene.field_shape))

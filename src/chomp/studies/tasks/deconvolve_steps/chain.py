"""From simulated frames to sources and traces, and from those to scored spikes."""

from pkgutil import resolve_name

import numpy as np

from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.localisation.time_courses import time_courses
from chomp.simulation.calcium import CalciumTraces, simulate_calcium
from chomp.simulation.scenes import Scene, simulate
from chomp.studies.tasks.deconvolve_steps.records import (
    event_scores,
    excerpt,
    fit_series,
    spike_scores,
)
from chomp.studies.trial import Record, Trial

_OF_THE_FIELD = ("field_shape", "patch_shape", "n_atoms", "n_sources", "noise_std")


def _simulate(trial: Trial) -> tuple[Scene, CalciumTraces, np.ndarray]:
    """Return the field, its sources' calcium, and each source's mix of atoms, of norm 1."""
    settings = dict(trial.settings["scene"])
    scene = simulate(seed=trial.seed, **{key: settings.pop(key) for key in _OF_THE_FIELD})
    rng = np.random.default_rng(trial.seed)
    mixes = rng.standard_normal((len(scene.locations), len(scene.basis)))
    mixes /= np.linalg.norm(mixes @ scene.basis.reshape(len(scene.basis), -1), axis=1)[:, None]
    return scene, simulate_calcium(rng, n_traces=len(mixes), noise_std=0, **settings), mixes


def _leading_traces(courses: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Reduce each source's coefficients to their first principal component, with events upward."""
    mixing = np.linalg.qr(basis.reshape(len(basis), -1).T).R
    courses = courses.swapaxes(0, 1) @ mixing.T
    directions = np.linalg.eigh(courses.swapaxes(1, 2) @ courses).eigenvectors[:, :, -1]
    traces = np.einsum("stk,sk->ts", courses, directions)
    return traces * np.where(traces.mean(axis=0) < 0, -1, 1)


def find_traces(trial: Trial) -> Record:
    """Localise the sources, and take one trace of each."""
    scene, truth, mixes = _simulate(trial)
    frames, method = scene.frames(truth.calcium[:, :, None] * mixes), trial.settings["method"]
    locations = resolve_name(method["function"])(
        frames, scene.basis, **method["settings"]
    ).locations
    traces = _leading_traces(time_courses(frames, scene.basis, locations), scene.basis)
    record = {"locations": locations, "traces": traces.astype(np.float32)}
    return record | ({"spread": frames.std(axis=0)} if trial.index == 0 else {})


def run(trial: Trial) -> Record:
    """Deconvolve the traces, and score each against the source at its location."""
    sources, frame_rate = trial.inputs["sources"], trial.settings["scene"]["frame_rate"]
    found = deconvolve(sources["traces"], frame_rate=frame_rate, **trial.settings["fcss"])

    scene, truth, _ = _simulate(trial)
    same = (scene.locations[:, None] == sources["locations"]).all(axis=2)  # true by found
    is_found, true_spikes = same.any(axis=1), truth.spikes @ same
    record = {"recall": is_found.mean()} | ({"precision": same.any(0).mean()} if same.size else {})
    record |= spike_scores(found.spikes @ same.T, truth.spikes, frame_rate)
    record |= event_scores(found, true_spikes, int(np.count_nonzero(truth.spikes[:, ~is_found])))
    if trial.index == 0:
        shown = np.arange(len(sources["locations"]))
        record |= excerpt(
            shown, trace=sources["traces"], true_spikes=true_spikes, **fit_series(found)
        )
        record |= {key: sources[key] for key in ("spread", "locations")}
        record["true_locations"] = scene.locations
    return record

"""Measure states compressively, recover them and score the result."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from chomp.deconvolution.response import pole
from chomp.deconvolution.scores import coverage, relative_error
from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.io.traces import read_traces
from chomp.simulation.calcium import simulate_calcium
from chomp.simulation.compressive import CompressiveScene, random_projections, simulate_compressive
from chomp.studies.tasks.deconvolve_steps.records import EXCERPT_TRACES, excerpt, fit_series
from chomp.studies.trial import Record, Trial


class _Traces(NamedTuple):
    """Traces with no baseline, and what lies behind them."""

    noisy: np.ndarray
    clean: np.ndarray
    spikes: np.ndarray
    transition: float
    noise_std: float


def _from_file(settings: dict[str, Any]) -> _Traces:
    """The deconvolution of the full traces stands for the truth, in units of their noise."""
    read = read_traces(
        settings["traces"], dataset=settings["dataset"], transpose=settings["transpose"]
    )
    values = read.values[:, : settings["n_traces"]]
    full = deconvolve(values, frame_rate=settings["frame_rate"], rise_time_s=0)
    usable = full.status == "ok"
    if not usable.any():
        raise ValueError(f"every trace in {settings['traces']} is constant or empty")
    noisy = np.where(np.isfinite(values), values, full.denoised) - full.baseline
    noisy, clean, spikes = (
        series[: settings["n_frames"], usable] / full.noise_std[usable]
        for series in (noisy, full.denoised - full.baseline, full.innovations)
    )
    return _Traces(noisy, clean, spikes, float(np.median(full.transition[usable])), 1.0)


def _simulated(rng: np.random.Generator, settings: dict[str, Any]) -> _Traces:
    unused = "traces", "dataset", "transpose", "n_projections"
    truth = simulate_calcium(rng, **{k: v for k, v in settings.items() if k not in unused})
    transition = float(pole(settings["decay_time_s"], settings["frame_rate"]))
    return _Traces(truth.traces, truth.calcium, truth.spikes, transition, settings["noise_std"])


def _measure(trial: Trial) -> tuple[CompressiveScene, dict[str, Any], np.ndarray]:
    """Return the scene, all that a method could be told of it, and the states as recorded."""
    rng, settings = np.random.default_rng(trial.seed), dict(trial.settings["scene"])
    if not (calcium := settings.pop("calcium")):
        scene = simulate_compressive(rng, **settings)
        known = {key: settings[key] for key in ("transition", "noise_std", "signed")}
        return scene, known | {"sparsity": scene.sparsity}, scene.states
    traces = _from_file(calcium) if calcium["traces"] else _simulated(rng, calcium)
    measurements, matrices = random_projections(rng, traces.noisy, calcium["n_projections"])
    counts = np.count_nonzero(traces.spikes, axis=1)
    scene = CompressiveScene(
        list(measurements), list(matrices), traces.clean, traces.spikes, counts
    )
    known = {"transition": traces.transition, "noise_std": traces.noise_std, "signed": False}
    return scene, known | {"frame_rate": calcium["frame_rate"]}, traces.noisy


def run(trial: Trial) -> Record:
    """Recover the states, and compare them with the truth."""
    (scene, known, recorded), method = _measure(trial), trial.settings["method"]
    settings = known | method["settings"]
    if not settings.pop("given_noise_std"):
        settings["noise_std"] = None
    if method["name"] == "basis_pursuit":  # a frame's states are then its innovations
        settings |= {"transition": 0.0, "sparsity": 1.0}
    else:
        choices = {"given": known["transition"], "scalar": None, "diagonal": "diagonal"}
        settings["transition"] = choices[settings["transition"]]
    found = resolve_name(method["function"])(scene.measurements, scene.matrices, **settings)

    innovations = found.innovations.copy()
    if method["name"] == "basis_pursuit":
        innovations[1:] -= known["transition"] * found.denoised[:-1]
    frames = zip(scene.measurements, scene.matrices, scene.states, strict=True)
    record = {
        "relative_error": relative_error(found.denoised, scene.states),
        "innovation_error": relative_error(innovations, scene.innovations),
        "coverage": coverage(found.denoised_lower, found.denoised_upper, scene.states),
        "error_norm": np.linalg.norm(found.denoised - scene.states, axis=1).mean(),
        "noise_norm": np.mean([np.linalg.norm(y - matrix @ x) for y, matrix, x in frames]),
    }
    if trial.index > 0:
        return record
    series = {"trace": recorded, "states": scene.states, "true_spikes": scene.innovations}
    if (trial.settings["scene"]["calcium"] or {}).get("traces"):  # mark those above the noise
        series["true_spikes"] = scene.innovations * (scene.innovations > known["noise_std"])
    most_active = np.argsort(-np.linalg.norm(scene.states, axis=0), kind="stable")
    shown = excerpt(most_active, **series, **fit_series(found))
    return record | shown | {"shown": most_active[:EXCERPT_TRACES], "n_states": len(most_active)}

"""The simulated scene, of sparse innovations or of calcium traces."""

from typing import Any, NamedTuple

import numpy as np

from chomp.deconvolution.response import pole
from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.io.traces import read_traces
from chomp.simulation.calcium import simulate_calcium
from chomp.simulation.compressive import random_projections, simulate_compressive

_READING = ("dataset", "transpose", "columns", "time_column", "header", "decimal")


def simulated(
    rng: np.random.Generator, *, calcium: dict[str, Any] | None, **settings: Any
) -> dict[str, Any]:
    """Return the measurements and all behind them. ``recorded`` is the states with any noise."""
    if calcium is None:
        scene = simulate_compressive(rng, **settings)
        known = {key: settings[key] for key in ("transition", "noise_std", "signed")}
        return vars(scene) | known | {"recorded": scene.states}
    traces = _from_file(calcium) if calcium["traces"] else _simulated(rng, calcium)
    measurements, matrices = random_projections(rng, traces.noisy, calcium["n_projections"])
    return {
        "measurements": list(measurements),
        "matrices": list(matrices),
        "states": traces.clean,
        "innovations": traces.spikes,
        "recorded": traces.noisy,
        "transition": traces.transition,
        "noise_std": traces.noise_std,
        "signed": False,
        "frame_rate": calcium["frame_rate"],
        "from_file": bool(calcium["traces"]),
    }


class _Traces(NamedTuple):
    """Traces with no baseline, and what lies behind them."""

    noisy: np.ndarray
    clean: np.ndarray
    spikes: np.ndarray
    transition: float
    noise_std: float


def _from_file(settings: dict[str, Any]) -> _Traces:
    """The deconvolution of the full traces stands for the truth, in units of their noise."""
    read = read_traces(settings["traces"], **{key: settings[key] for key in _READING})
    values = read.values[:, : settings["n_traces"]]
    full = deconvolve(values, frame_rate=settings["frame_rate"], rise_time_s=0)
    usable = full.noise_std > 0  # which a trace that was skipped lacks
    if not usable.any():
        raise ValueError(f"every trace in {settings['traces']} is constant or empty")
    noisy = np.where(np.isfinite(values), values, full.denoised) - full.baseline
    noisy, clean, spikes = (
        series[: settings["n_frames"], usable] / full.noise_std[usable]
        for series in (noisy, full.denoised - full.baseline, full.innovations)
    )
    return _Traces(noisy, clean, spikes, float(np.median(full.transition[usable])), 1.0)


def _simulated(rng: np.random.Generator, settings: dict[str, Any]) -> _Traces:
    unused = "traces", "n_projections", *_READING
    truth = simulate_calcium(rng, **{k: v for k, v in settings.items() if k not in unused})
    transition = float(pole(settings["decay_time_s"], settings["frame_rate"]))
    return _Traces(truth.traces, truth.calcium, truth.spikes, transition, settings["noise_std"])

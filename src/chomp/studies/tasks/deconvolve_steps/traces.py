"""Simulate calcium traces, run a method on them and score it."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from chomp.deconvolution.result import Deconvolution
from chomp.deconvolution.scores import coverage, relative_error
from chomp.simulation.calcium import CalciumTraces, simulate_calcium
from chomp.studies.tasks.deconvolve_steps.records import event_scores, excerpt, spike_scores
from chomp.studies.trial import Record, Trial


def _simulate(trial: Trial) -> CalciumTraces:
    return simulate_calcium(np.random.default_rng(trial.seed), **trial.settings["scene"])


def _call(trial: Trial, traces: np.ndarray) -> Callable[[], Any]:
    """Return the method, told only what its settings allow."""
    scene, method = trial.settings["scene"], trial.settings["method"]
    settings = dict(method["settings"])
    told = ["frame_rate"]
    told += ["decay_time_s", "rise_time_s"] * settings.pop("given_kernel", True)
    told += ["noise_std"] * settings.pop("given_noise_std", True)
    settings |= {key: scene[key] for key in told}
    return partial(resolve_name(method["function"]), traces, **settings)


def run(trial: Trial) -> Record:
    """Score the method's spikes, and its events and bounds if it has any."""
    truth = _simulate(trial)
    found = _call(trial, truth.traces)()
    spikes = found.spikes if isinstance(found, Deconvolution) else found
    record = spike_scores(spikes, truth.spikes, trial.settings["scene"]["frame_rate"])
    if isinstance(found, Deconvolution):
        clean = truth.baseline + truth.calcium
        record |= event_scores(found, truth.spikes)
        record["relative_error"] = relative_error(found.denoised, clean)
        record["coverage"] = coverage(found.denoised_lower, found.denoised_upper, clean)
    if trial.index == 0:
        record |= excerpt([0], trace=truth.traces, true_spikes=truth.spikes, spikes=spikes)
    return record


def time(trial: Trial) -> Record:
    """Time the method from traces to spikes."""
    return trial.measure(_call(trial, _simulate(trial).traces))

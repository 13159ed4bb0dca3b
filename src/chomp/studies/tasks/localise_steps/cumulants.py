"""Take a field's cumulants once, and run the methods that need nothing else."""

from dataclasses import fields

import numpy as np

from chomp.localisation.pursuit.cumulants import Cumulants, cumulants
from chomp.studies.tasks.localise_steps.scene import picks, rendered, told
from chomp.studies.trial import Record, Trial

HALVED = ("statistics", "mean", "variance")  # float32 rounds far below their sampling error


def take_cumulants(trial: Trial) -> Record:
    """Record the cumulants, and what a method may be told."""
    scene, frames = rendered(trial)
    order = trial.settings["order"]
    record = vars(cumulants(frames, scene.basis, order=order, keep_covariance=False))
    halved = {name: record[name].astype(np.float32) for name in HALVED}
    return record | halved | {"n_sources": len(scene.locations), "noise_std": scene.noise_std}


def localise_cumulants(trial: Trial) -> Record:
    """Run a method on the stored cumulants."""
    record = trial.inputs["cumulants"]
    record = record | {name: record[name].astype(float) for name in HALVED}
    stored = Cumulants(**{field.name: record[field.name] for field in fields(Cumulants)})
    method = told(trial.settings["method"], record["n_sources"], record["noise_std"])
    return picks(method(stored, stored.basis), stored.mean.ndim)


def time_cumulants(trial: Trial) -> Record:
    """Time such a method from frames to locations, with cumulants of just its own order."""
    scene, frames = rendered(trial)
    basis, order = scene.basis, trial.settings["method"]["settings"]["order"]
    method = told(trial.settings["method"], len(scene.locations), scene.noise_std)
    return trial.measure(
        lambda: method(cumulants(frames, basis, order=order, keep_covariance=False), basis)
    )

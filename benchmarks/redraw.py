"""Redrawing a large sweep.

A sweep of 1,000 conditions and three methods runs one trial of each, and its `trials.csv` is then
filled up to a million rows with random scores. The time is that of the whole `chomp run` after a
change of style: planning, five figures as PDF and PNG with their values, and the report. Planning
the batches of a million real trials would add the time of a dry run.

    python benchmarks/redraw.py NEW_FOLDER
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from record import record

N_TRIALS = 334
METHOD = """
def first(frames, basis, *, n_sources, skip):
    return range(skip, skip + n_sources)
"""
SWEEP = {
    "n_timed_trials": 0,
    "scene": {"field_shape": [64]},
    "axes": {
        "scene.density": {"linear": [0.02, 0.2, 10]},
        "scene.n_frames": {"linear": [10, 100, 10]},
        "scene.noise_std": {"log": [0.1, 10, 10]},
    },
    "methods": [{"name": "cheap:first", "skip": [5, 10, 20]}],
    "figures": [
        {"name": "curves", "x": "density", "y": "aurc"},
        {"name": "gain", "kind": "difference", "x": "density", "y": "aurc", "col": "n_frames"},
        {"name": "spread", "kind": "distribution", "x": "n_frames", "y": "aurc"},
        {"name": "phase", "kind": "heatmap", "x": "density", "y": "n_frames", "value": "aurc"},
    ],
}


def run(folder, width_mm):
    """Run the study in a style of this width, and return the seconds that it took."""
    study = {"style": {"width_mm": width_mm}, "sweeps": {"grid": SWEEP}}
    (folder / "large.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("chomp"), "run", "large.yaml"]
    subprocess.run(command, cwd=folder, check=True)
    return time.perf_counter() - start


def fill(path):
    """Repeat each row of a table of trials, with random scores."""
    trials = pd.read_csv(path)
    trials = trials.loc[trials.index.repeat(N_TRIALS)]
    trials["trial"] = np.arange(len(trials)) % N_TRIALS
    trials[["aurc", "recall", "precision"]] = np.random.default_rng(0).random((len(trials), 3))
    trials.to_csv(path, index=False)
    return len(trials)


def main(folder):
    folder.mkdir(parents=True)
    (folder / "cheap.py").write_text(METHOD)
    run(folder, width_mm=183)
    sweep = folder / "results/large/grid"
    n_rows = fill(sweep / "trials.csv")
    seconds = run(folder, width_mm=170)
    assert pd.read_csv(sweep / "curves.csv")["n"].sum() == n_rows
    record(__file__, [{"rows": f"{n_rows:,}", "time (s)": round(seconds, 1)}])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

import os
import re
import shutil
import subprocess

import h5py
import numpy as np
import pytest

import chomp

IMPATIENT = "--slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2"
FIRST = "\ndef first(truth, found):\n    return truth['frames'][0, 0]\n"


@pytest.mark.slurm
def test_slurm_gives_the_local_tables_from_a_cold_cache_and_an_edited_file(lab):
    sweep = {
        "n_trials": 6,
        "n_timed_trials": 1,
        "axes": {"scene.mixture": ["none", "uniform"]},
        "methods": [{"name": "chomp", "order": [2, 4]}, "mine.fussy", "mine:guess"],
        "metrics": ["mine:first"],
    }
    lab.code((lab.folder / "mine.py").read_text() + FIRST).write(**sweep).run()
    expected = lab.tables()
    shutil.rmtree(lab.results)

    lab.write(**sweep, batch_size=8)
    command = lab.command("study.yaml", "--slurm", "--show-log", "--retries", 0, *IMPATIENT.split())
    command += ["--set-resources", "score:mem_mb=900", "--set-threads", "score=1"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(lab.folder / "cold cache")}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as run:
        output = ""
        for line in run.stderr:
            output += line
            if "has been submitted with SLURM jobid" in line:
                lab.file.write_text("half [edited")
    assert run.returncode == 0, output
    assert output.count("has been submitted with SLURM jobid") > 10
    assert re.search(r"rule timing:(?:\n .*)*--exclusive", output)
    assert list((lab.folder / "cold cache").rglob("*.nbi"))
    assert lab.tables() == expected
    assert len(lab.table("timing")) == 8 and (lab.results / "summary.png").exists()


OWN_PARTS = """
import numpy as np
from scipy import ndimage

def spot(rng):
    centre, shape = rng.uniform(8, 22), lambda x: np.exp(-(x**2) / 2)
    frames = rng.poisson(1 + 9 * rng.exponential(size=(60, 1)) * shape(np.arange(30) - centre))
    return {"frames": frames, "basis": shape(np.arange(-2, 3))[None], "locations": [centre]}

def strongest(cumulants, basis, *, order=2):
    return [cumulants.tensor(order).argmax() + 2]

def distance(truth, found):
    return abs(truth["locations"] - found["locations"]).min()

def rises(traces, frame_rate):
    return np.maximum(np.diff(traces, axis=0, prepend=traces[:1]), 0)

def peaks(movie, frame_rate, diameter):
    image = ndimage.gaussian_filter(np.std(movie[:], axis=0), diameter / 4)
    return np.argwhere(image == ndimage.maximum_filter(image, 7))
"""
OWN_STUDY = """
sweeps:
  spots:
    n_trials: 3
    n_timed_trials: 0
    scene: "mine:spot"
    hit_radius: 1
    methods: ["mine:strongest"]
    metrics: ["mine:distance"]
  frames:
    n_timed_trials: 0
    scene: {name: files, frames: frames.npy, basis: basis.npy, locations: locations.npy}
    axes: {method.order: [1, 2]}
  neurons:
    task: deconvolve
    n_timed_trials: 0
    scene: {name: files, path: neurons.h5}
    methods: [fcss, "mine:rises"]
  cells:
    task: recording
    scene: {simulation: {field_shape: [48, 48], n_frames: 100, n_cells: 5}}
    methods: ["mine:peaks"]
"""


@pytest.mark.slurm
def test_slurm_runs_a_users_scenes_data_and_methods(lab, rng):
    scene = chomp.simulate(field_shape=(64,), n_frames=50)
    for name in "basis", "locations":
        np.save(f"{name}.npy", getattr(scene, name))
    np.save("frames.npy", scene.frames())
    neuron = chomp.simulate_calcium(rng, n_frames=600)
    with h5py.File("neurons.h5", "w") as file:
        file["rec/dff"] = neuron.traces[:, 0]
        file["rec/spike_times"] = np.flatnonzero(neuron.spikes) / 30
        file["rec"].attrs.update(neuron=0, frame_rate=30.0)
    lab.code(OWN_PARTS).file.write_text(OWN_STUDY)
    lab.run()
    expected = chomp.load("results/study").trials
    assert set(expected["status"]) == {"ok"}
    shutil.rmtree("results")

    output = lab.chomp_run("study.yaml", "--slurm", "--show-log", *IMPATIENT.split())
    assert output.count("has been submitted with SLURM jobid") > 10
    assert chomp.load("results/study").trials.equals(expected)

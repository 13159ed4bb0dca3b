"""Plan a sweep of 1,000 conditions and a million trials, and merge its tables.

The trials are not run: the batches that are merged hold random scores of the real form.
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

from chomp.studies.run import Run
from chomp.studies.store import Block

STUDY = """
max_disk_gb: 100
sweeps:
  large:
    n_trials: 1000
    n_timed_trials: 0
    axes:
      scene.density: {linear: [0.01, 0.1, 40]}
      scene.n_frames: {log: [100, 10000, 25]}
    methods:
      - {name: chomp, order: [1, 2, 4]}
"""


def measure(label, *command):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    print(f"{label:24}{time.perf_counter() - start:8.1f} s{usage.ru_maxrss / 1e3:8.0f} MB")


def write_scores(path, spec, rng):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as batch:
        for step in spec["blocks"]:
            block = Block(step["key"], step["start"])
            for value in rng.random(step["stop"] - step["start"]).tolist():
                block.append({"aurc": value, "recall": value, "precision": value, "n_found": 26})
            block.write(batch)


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    Path("study.yaml").write_text(STUDY)
    chomp = Path(sys.executable).with_name("chomp")
    measure("chomp run --dry-run", chomp, "run", "study.yaml", "--dry-run")

    run = Run(Path("study.yaml"))
    run.start()
    ((folder, specs),) = run.specs.items()
    rng = np.random.default_rng(0)
    for name, spec in specs.items():
        if spec["rule"] == "score":
            write_scores(folder / f"work/score/{name}.zip", spec, rng)
    print(f"{len(specs):,} jobs")
    for rule, job in run.outline[str(folder)].items():
        worker = sys.executable, "-m", "chomp.studies.worker"
        measure(f"{rule} (3M rows)", *worker, folder / job["spec"], folder / job["stamp"])

"""What the workflow costs.

Each study runs from nothing, with the kernels compiled. CPU time counts every process: Snakemake,
each job's start, and the tables, figures and report.

- **Many small conditions:** 60 conditions of 10 trials and four methods.
- **A million trials:** the dry run of 1,000 conditions at three orders.
- **Users' parts:** the scene, method and metric of `examples/spots`, beside a plain loop over as
  many trials.

    python benchmarks/workflow_costs.py [SOURCE_OF_ANOTHER_RELEASE]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from record import record

SPOTS = Path(__file__).parents[1] / "examples/spots"
N_OWN_TRIALS = 7000  # about a minute
SMALL = """
sweeps:
  small:
    n_trials: 10
    axes: {scene.density: {linear: [0.02, 0.1, 60]}}
    methods: [chomp, published, refit, group_lasso]
"""
MILLION = """
max_disk_gb: 100
sweeps:
  large:
    n_trials: 1000
    n_timed_trials: 0
    axes:
      scene.density: {linear: [0.01, 0.1, 40]}
      scene.n_frames: {log: [100, 10000, 25]}
    methods: [{name: chomp, order: [1, 2, 4]}]
"""
OWN = f"""
sweeps:
  own:
    n_trials: {N_OWN_TRIALS}
    scene: "mine:spots"
    methods: ["mine:peaks"]
    metrics: ["mine:error"]
"""
LOOP = f"""
import numpy as np, mine
for seed in range({N_OWN_TRIALS}):
    truth = mine.spots(np.random.default_rng(seed))
    mine.error(truth, {{"locations": mine.peaks(truth["frames"], truth["basis"], 4)}})
"""
CHOMP = [sys.executable, "-c", "from chomp.cli import app; app()", "run", "study.yaml"]


def measure(name, command, study="", source=None):
    paths = filter(None, [source, str(SPOTS), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(study)
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
        seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {"Run": name, "Time (s)": round(seconds, 1), "CPU time (s)": round(cpu_seconds, 1)}


if __name__ == "__main__":
    rows = []
    for suffix, source in [("", None), *((", other release", path) for path in sys.argv[1:])]:
        rows.append(measure(f"Many small conditions{suffix}", CHOMP, SMALL, source))
        rows.append(measure(f"A million trials{suffix}", [*CHOMP, "--dry-run"], MILLION, source))
    rows.append(measure("Users' parts", CHOMP, OWN))
    rows.append(measure("Users' parts, in a plain loop", [sys.executable, "-c", LOOP]))
    record(__file__, rows)

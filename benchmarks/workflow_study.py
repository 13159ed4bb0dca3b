"""Time a study from nothing: ``python benchmarks/workflow_study.py STUDY NEW_FOLDER [OPTIONS]``.

Overhead is all CPU time outside the trials themselves: Snakemake, starting each job, reading and
writing batches, and the tables and figures. Compiling counts as part of a job's first trial.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

study, folder, *options = sys.argv[1:]
Path(folder).mkdir(parents=True)
command = [Path(sys.executable).with_name("chomp"), "run", study, "--directory", folder, *options]
with Path(folder, "run.log").open("w") as log:
    start = time.perf_counter()
    subprocess.run(command, stdout=log, stderr=log, check=True)
    seconds = time.perf_counter() - start
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
cpu_seconds = usage.ru_utime + usage.ru_stime

jobs = []
for path in Path(folder).glob("results/*/*/logs/**/*.log"):
    _, _, sweep, _, rule, *_ = path.with_suffix("").relative_to(folder).parts
    job = json.loads(path.read_text().splitlines()[-1])
    in_trials = sum(job["cpu_seconds_in_steps"].values())
    jobs.append([sweep, rule, 1, job["cpu_seconds"], in_trials, job["peak_memory_mb"]])
totals = {"jobs": "sum", "cpu_s": "sum", "in_trials_s": "sum", "peak_mb": "max"}
table = pd.DataFrame(jobs, columns=["sweep", "rule", *totals])
print(table.groupby(["sweep", "rule"]).agg(totals).to_string())

disk_gb = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e9
print(
    f"{seconds:.0f} s, {cpu_seconds:.0f} CPU-seconds, {len(table)} jobs, "
    f"overhead {1 - table['in_trials_s'].sum() / cpu_seconds:.1%}, "
    f"largest job {table['peak_mb'].max()} MB, disk {disk_gb:.2f} GB"
)

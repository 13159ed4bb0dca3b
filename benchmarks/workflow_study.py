"""The time and space of the shipped studies.

A study runs from nothing, with the kernels compiled. CPU time counts Snakemake and every job.

    python benchmarks/workflow_study.py STUDY NEW_FOLDER [OPTIONS]
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from record import record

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
    jobs.append({"sweep": sweep, "rule": rule, **json.loads(path.read_text().splitlines()[-1])})
table = pd.DataFrame(jobs)
totals = {"rule": "size", "cpu_seconds": "sum", "peak_memory_mb": "max"}
print(table.groupby(["sweep", "rule"]).agg(totals).rename(columns={"rule": "jobs"}).to_string())

disk_gb = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e9
row = {
    "Time (s)": round(seconds),
    "CPU time (s)": round(cpu_seconds),
    "Jobs": len(table),
    "Largest job (MB)": table["peak_memory_mb"].max(),
    "Disk (GB)": round(disk_gb, 2),
}
record(__file__, [row], f"The study {Path(study).stem}")

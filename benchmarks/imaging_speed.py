"""Time `chomp cells` and suite2p as whole processes on simulated TIFFs, with their peak memory.

The movies take 20 GB in all, and are kept for the next run.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from imaging_common import SAME_STAGES, parser, saved, suite2p_command

from chomp.imaging.scores import score_cells
from chomp.io.regions import read_centres
from chomp.simulation.movies import simulate_movie

MOVIES = {
    "small": {},
    "wide": {"field_shape": (512, 512), "n_frames": 10_000, "n_cells": 600},
    "medium": {"n_frames": 10_000, "bleaching": 0.3},
    "long": {"n_frames": 100_000, "bleaching": 0.3},
}
PEER_SETTINGS = {"small": {"defaults": {}, "rigid": SAME_STAGES}, "wide": {"rigid": SAME_STAGES}}


def measure(command):
    """Return a process's seconds and its peak resident memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def report(name, cost, truth, locations):
    f1 = score_cells(truth.locations, locations).f1
    print(f"  {name:18} {cost[0]:6.1f} s {cost[1]:5.2f} GB   F1 {f1:.3f}", flush=True)


def compare(name):
    truth = simulate_movie(**MOVIES[name], max_shift=3, seed=200)
    movie, out = saved(truth, arguments.folder / f"{name}.tif"), arguments.folder / "timed"
    if arguments.prepare:
        return
    with movie.open("rb") as file:  # so that each program finds the file in the system's cache
        while file.read(2**24):
            pass
    print(f"{name}: {truth.shape}")
    chomp = Path(sys.executable).with_name("chomp")
    cost = measure([chomp, "cells", movie, "--frame-rate=10", "--diameter=10", "--out", out])
    report("chomp", cost, truth, read_centres(out / "regions.json", truth.shape[1:]))
    for label, changes in PEER_SETTINGS.get(name, {}).items() if arguments.suite2p else ():
        cost = measure(suite2p_command(arguments.suite2p, movie, out, 10, 10, {label: changes}))
        with np.load(out / f"{label}.npz") as result:
            report(f"suite2p, {label}", cost, truth, result["locations"])
    shutil.rmtree(out)


options = parser(__doc__)
options.add_argument("--movies", nargs="+", choices=MOVIES, default=list(MOVIES))
options.add_argument("--prepare", action="store_true", help="only write the movies")
arguments = options.parse_args()
for name in arguments.movies:
    compare(name)

"""The speed and memory of `chomp cells`

Whole processes are timed, from an uncompressed TIFF that has just been read to the written
results, on simulated movies with rigid shifts of up to 3 pixels. Those marked non-rigid also warp
by 3 pixels. suite2p 1.1 has its defaults, but for the measures of registration quality that it
would also compute, and for non-rigid correction where the movie needs none. Memory is the peak
resident size, which includes the pages of any mapped file. A run of under 15 s is repeated, and the
median of three is given. F1 is only a check on each run: suite2p's default detector does not suit
these movies, and `examples/cells` tries it at other settings.

    python benchmarks/imaging_speed.py FOLDER [--suite2p PYTHON] [--release SRC]
"""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
from imaging_common import SAME_STAGES, parser, saved, suite2p_command
from record import record

import chomp
from chomp.imaging.scores import score_cells
from chomp.io.regions import read_centres

WIDE = {"field_shape": (512, 512), "n_frames": 10_000, "n_cells": 600}
# They take 0.3, 0.3, 5.2, 5.2 and 13 GB, and are kept for the next run.
MOVIES = {
    "small": {},
    "small-nonrigid": {"local_motion": 3},
    "wide": WIDE,
    "wide-nonrigid": WIDE | {"local_motion": 3},
    "long": {"n_frames": 100_000, "bleaching": 0.3},
}
PEER_SETTINGS = {
    "small": SAME_STAGES,
    "small-nonrigid": {"run": SAME_STAGES["run"]},
    "wide-nonrigid": {"run": SAME_STAGES["run"]},
}
SHORT_SECONDS = 15


def measure(command, out, **environment):
    """Return a process's seconds and its peak resident memory in GB."""
    runs = []
    while len(runs) < (1 if not runs or runs[0][0] > SHORT_SECONDS else 3):
        shutil.rmtree(out, ignore_errors=True)
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, env=os.environ | environment, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(map(str, command))}")
        runs.append((time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9))
    return np.median(runs, axis=0)


def compare(name, arguments):
    truth = chomp.simulate_movie(**MOVIES[name], max_shift=3, seed=200)
    movie, out = saved(truth, arguments.folder / f"{name}.tif"), arguments.folder / "timed"
    if arguments.prepare:
        return
    with movie.open("rb") as file:  # so that each program finds the file in the system's cache
        while file.read(2**24):
            pass
    results = {}
    command = [sys.executable, "-c", "from chomp.cli import app; app()", "cells", movie]
    command += ["--frame-rate=10", "--diameter=10", "--out", out]
    programs = {"chomp": {}}
    if arguments.release and not truth.local_shifts.size:
        programs["chomp 0.1.0"] = {"PYTHONPATH": arguments.release}
    for program, environment in programs.items():
        cost = measure(command, out, **environment)
        results[program] = cost, read_centres(out / "regions.json", truth.shape[1:])
    if arguments.suite2p and name in PEER_SETTINGS:
        peer = suite2p_command(arguments.suite2p, movie, out, 10, 10, {"run": PEER_SETTINGS[name]})
        cost = measure(peer, out)
        with np.load(out / "run.npz") as found:
            results["suite2p"] = cost, found["locations"]
    shutil.rmtree(out)

    rows = [
        {
            "Program": program,
            "Seconds": f"{seconds:.1f}",
            "Times chomp's": f"{seconds / results['chomp'][0][0]:.2f}",
            "Memory (GB)": f"{memory:.2f}",
            "F1": f"{score_cells(truth.locations, locations).f1:.3f}",
        }
        for program, ((seconds, memory), locations) in results.items()
    ]
    n_frames, n_rows, n_columns = truth.shape
    motion = "non-rigid" if truth.local_shifts.size else "rigid"
    record(__file__, rows, f"{n_rows} × {n_columns} × {n_frames:,}, {motion} motion")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--movies", nargs="+", choices=MOVIES, default=list(MOVIES))
    options.add_argument("--release", metavar="SRC", help="the src folder of release 0.1.0")
    options.add_argument("--prepare", action="store_true", help="only write the movies")
    arguments = options.parse_args()
    for name in arguments.movies:
        compare(name, arguments)

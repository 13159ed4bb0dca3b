"""How long each function and command takes.

The inputs are simulated, and every setting has its default. A function is timed on its second
call. A command is timed from start to exit, and its first run has an empty cache, so that it
compiles; `make install` and `chomp compile` do that beforehand. Given the `src` folder of another
release, the script times that release's first runs too.

    python benchmarks/waiting_times.py [OTHER_SRC]

| Input | Small | Large |
| --- | --- | --- |
| Frames | 40 × 56 × 300, 10 sources | 200 × 300 × 1,500, 200 sources |
| Traces | 3 × 2,000 frames | 300 × 20,000 frames |
| Compressive measurements | 100 states, 20 frames | 600 states, 40 frames |
| Movie | 80 × 96 × 400, 20 cells | 300 × 400 × 1,500, 250 cells |
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from record import record

import chomp

SIZES = {
    "small": {
        "frames": {"field_shape": (40, 56), "n_frames": 300, "n_sources": 10},
        "traces": {"n_traces": 3, "n_frames": 2000},
        "states": {"n_states": 100, "n_measurements": 30, "n_frames": 20},
        "movie": {"field_shape": (80, 96), "n_frames": 400, "n_cells": 20},
    },
    "large": {
        "frames": {"field_shape": (200, 300), "n_frames": 1500, "n_sources": 200},
        "traces": {"n_traces": 300, "n_frames": 20_000},
        "states": {"n_states": 600, "n_measurements": 120, "n_frames": 40},
        "movie": {"field_shape": (300, 400), "n_frames": 1500, "n_cells": 250},
    },
}
COMMANDS = {
    "localise": "frames.npy --basis basis.npy",
    "deconvolve": "traces.npy --frame-rate 30",
    "cells": "movie.npy --frame-rate 10 --diameter 10",
}


def time_functions(size, folder):
    """Time each function, and leave the inputs in `folder` for the commands."""
    seconds = {}

    def timed(name, *arguments, **settings):
        start = time.perf_counter()
        result = getattr(chomp, name)(*arguments, **settings)
        seconds[name] = time.perf_counter() - start
        return result

    rng = np.random.default_rng(1)
    scene = chomp.simulate(seed=1, patch_shape=(7, 7), mixture="uniform", **size["frames"])
    frames, basis = scene.frames(), scene.basis
    timed("cumulants", frames, basis, order=4)
    timed("localise", frames, basis)
    timed("localise_group_lasso", frames, basis)
    found = timed("localise_refit", frames, basis)
    timed("time_courses", frames, basis, found.locations)
    timed("learn_basis", frames, patch_shape=(7, 7), n_atoms=2)

    traces = timed("simulate_calcium", rng, **size["traces"]).traces
    timed("deconvolve", traces, frame_rate=30)
    states = timed("simulate_compressive", rng, **size["states"])
    timed("deconvolve_compressed", states.measurements, states.matrices, sparsity=states.sparsity)

    movie = chomp.simulate_movie(max_shift=3, **size["movie"])[:]
    motion = timed("register", movie)
    cells = timed("find_cells", movie, frame_rate=10, diameter=10, motion=motion)
    timed("extract_traces", movie, cells)
    timed("analyse_movie", movie, frame_rate=10).save(folder / "cells.h5")
    timed("load", folder / "cells.h5")
    (folder / "cells.h5").unlink()

    inputs = {"frames": frames, "basis": basis, "traces": traces, "movie": movie}
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    return seconds


def time_command(name, folder, **variables):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-c", "from chomp.cli import app; app()", name]
        command += [*COMMANDS[name].split(), "--out", out]
        start = time.perf_counter()
        options = {"cwd": folder, "env": os.environ | variables, "capture_output": True}
        subprocess.run(command, check=True, **options)
        return time.perf_counter() - start


def first_run(name, folder, **variables):
    with tempfile.TemporaryDirectory() as cache:
        return time_command(name, folder, NUMBA_CACHE_DIR=cache, **variables)


def main(other_source=None):
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        small, large = Path(small), Path(large)
        time_functions(SIZES["small"], small)  # loads the kernels
        on_small = time_functions(SIZES["small"], small)
        on_large = time_functions(SIZES["large"], large)
        rows = [
            {
                "Function": f"`{name}`",
                "Small (s)": f"{on_small[name]:.3f}",
                "Large (s)": f"{on_large[name]:.2f}",
            }
            for name in on_small
        ]
        record(__file__, rows, "Functions")

        rows = []
        for name in COMMANDS:
            seconds = {
                "Small (s)": time_command(name, small),
                "Large (s)": time_command(name, large),
                "First run, small (s)": first_run(name, small),
            }
            if other_source:
                earlier = first_run(name, small, PYTHONPATH=other_source)
                seconds["The same in the other release (s)"] = earlier
            rows.append(
                {"Command": f"`chomp {name}`"} | {k: f"{v:.1f}" for k, v in seconds.items()}
            )
        record(__file__, rows, "Commands")


if __name__ == "__main__":
    main(*sys.argv[1:])

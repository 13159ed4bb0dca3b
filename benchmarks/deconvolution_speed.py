"""The speed of deconvolution.

Millions of samples a second for `chomp.deconvolve` and OASIS, with every parameter estimated. Each
time is the best of several warm calls, which the methods make in turn, on one thread unless the row
says otherwise. In brackets is how many times faster chomp is.

    python benchmarks/deconvolution_speed.py
"""

import os
import timeit
import warnings
from functools import partial

import numpy as np
from oasis.functions import deconvolve as oasis
from record import record
from threadpoolctl import threadpool_limits

import chomp

FRAME_RATE = 30.0
PEERS = "OASIS AR(1)", "OASIS AR(2)"
N_TRACES_FOR_AR2 = 24  # OASIS takes them one by one, and slowly


def simulate(n_frames, n_traces, **settings):
    rng = np.random.default_rng(0)
    return chomp.simulate_calcium(rng, n_frames=n_frames, n_traces=n_traces, **settings).traces


def rates(*runs):
    """Return millions of samples a second for each pair of a function and its traces."""
    sizes = np.array([traces.size for _, traces in runs])
    repeats = int(np.clip(1e6 / sizes[0], 4, 40))
    seconds = [[timeit.timeit(partial(*run), number=1) for run in runs] for _ in range(repeats)]
    return sizes / np.min(seconds, axis=0) / 1e6


def ours(traces, threads=1):
    os.environ["OMP_NUM_THREADS"] = str(threads)
    return chomp.deconvolve(traces, frame_rate=FRAME_RATE)


def theirs(traces, **settings):
    return [oasis(trace, **settings) for trace in np.ascontiguousarray(traces.T)]


def compare(name, traces, *, with_ar2=False):
    slow = (partial(theirs, tau_r=None), traces[:, :N_TRACES_FOR_AR2])
    own, *peers = rates((ours, traces), (theirs, traces), *[slow] * with_ar2)
    cells = (f"{peer:.2f} ({own / peer:.1f}×)" for peer in peers)
    return {"Traces": name, "chomp": f"{own:.2f}", **dict(zip(PEERS, cells, strict=False))}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    many = simulate(10_000, 200)
    rows = [
        compare("200 of 10,000 frames", many, with_ar2=True),
        compare(
            "The same with a rise of 50 ms", simulate(10_000, 200, rise_time_s=0.05), with_ar2=True
        ),
        compare("200 of 3,000 frames", simulate(3000, 200), with_ar2=True),
        *(compare(f"One of {n:,}", simulate(n, 1)) for n in (1000, 10_000, 100_000, 1_000_000)),
    ]
    threads = len(os.sched_getaffinity(0))
    (several,) = rates((partial(ours, threads=threads), many))
    rows.append({"Traces": f"200 of 10,000 frames, {threads} threads", "chomp": f"{several:.2f}"})
    record(__file__, rows)

"""Time `chomp.deconvolve` against OASIS, with every parameter estimated.

    python benchmarks/deconvolution_speed.py

Each time is the best of several warm calls, which the methods make in turn, on one thread unless
the row says otherwise.
"""

import os
import timeit
import warnings
from functools import partial

import numpy as np
from oasis.functions import deconvolve as oasis
from threadpoolctl import threadpool_limits

import chomp
from chomp.simulation.calcium import simulate_calcium

FRAME_RATE = 30.0
N_TRACES_FOR_AR2 = 24  # OASIS takes them one by one, and slowly


def simulate(n_frames, n_traces, **settings):
    rng = np.random.default_rng(0)
    return simulate_calcium(rng, n_frames=n_frames, n_traces=n_traces, **settings).traces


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
    cells = " | ".join(f"{peer:.2f} ({own / peer:.1f}×)" for peer in peers)
    print(f"| {name} | {own:.2f} | {cells} |{' |' * (not with_ar2)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    print("| Million samples a second | chomp | OASIS AR(1) | OASIS AR(2) |\n" + "| --- " * 4 + "|")
    many = simulate(10_000, 200)
    compare("200 traces of 10,000 frames", many, with_ar2=True)
    compare("The same with a rise of 50 ms", simulate(10_000, 200, rise_time_s=0.05), with_ar2=True)
    for n_frames in (1000, 3000, 10_000, 100_000, 1_000_000):
        compare(f"One trace of {n_frames:,}", simulate(n_frames, 1))
    threads = os.cpu_count()
    one, several = rates((ours, many), (partial(ours, threads=threads), many))
    print(
        f"| 200 traces, {threads} threads | {several:.2f} ({several / one:.1f}× one thread) | | |"
    )

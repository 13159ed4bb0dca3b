"""``chomp compile``: fill numba's disk cache, so that no later call has to wait."""

import logging
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import chomp
from chomp.cli.common import stage


def compile_kernels() -> None:
    """Compile the methods for this processor now, rather than at the first call of each."""
    from chomp.compiled import thread_count

    rehearsals = [_localise, _deconvolve, _find_cells]  # they share no kernels
    n_processes = min(thread_count(), len(rehearsals))
    with stage("Compiling"), ProcessPoolExecutor(n_processes, get_context("spawn")) as pool:
        list(pool.map(_quietly, rehearsals))


def _quietly(rehearse: Callable[[], None]) -> None:
    logging.disable()
    with warnings.catch_warnings(action="ignore"):
        rehearse()


def _localise() -> None:
    scene = chomp.simulate(field_shape=(128,), n_frames=200)
    frames = scene.frames()
    chomp.localise(frames, scene.basis, order=4)
    chomp.localise_group_lasso(frames, scene.basis)
    chomp.time_courses(frames, scene.basis, chomp.localise_refit(frames, scene.basis).locations)


def _deconvolve() -> None:
    import numpy as np

    rng = np.random.default_rng(0)
    chomp.deconvolve(chomp.simulate_calcium(rng, n_frames=500).traces, frame_rate=30)
    scene = chomp.simulate_compressive(rng, n_frames=10)
    chomp.deconvolve_compressed(scene.measurements, scene.matrices, sparsity=scene.sparsity)


def _find_cells() -> None:
    movie = chomp.simulate_movie(field_shape=(128, 128), n_frames=100, n_cells=30, max_shift=3)[:]
    chomp.extract_traces(movie, chomp.find_cells(movie, frame_rate=10, diameter=10))

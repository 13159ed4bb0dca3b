"""The speed of compressive deconvolution.

On the published example, `chomp.deconvolve_compressed` and Clarabel are given the parameters, and
stop at a relative gap of 0.1%. Clarabel's time is its own, without cvxpy's modelling; ours includes
the bounds and the events. The larger problems are that example at 20 frames, with innovations and
measurements in proportion to the states and nothing given. All run on one thread.

    OMP_NUM_THREADS=1 python benchmarks/compressed_speed.py [clarabel] [states]
"""

import sys
import time
import tracemalloc

import cvxpy as cp
import numpy as np
from record import record
from scipy.sparse import block_diag, eye, kron

import chomp
from chomp.deconvolution.scores import relative_error

TRANSITION, NOISE_STD, GAP = 0.95, 0.01, 1e-3


def convex_problem(scene, penalty):
    n_frames, n_states = scene.states.shape
    states = cp.Variable(n_frames * n_states)
    steps = kron(eye(n_frames) - TRANSITION * eye(n_frames, k=-1), eye(n_states)) @ states
    weights = np.repeat(penalty / np.sqrt(scene.sparsity), n_states)
    scales = np.concatenate([np.full(len(y), len(y) ** -0.5) for y in scene.measurements])
    residual = np.concatenate(scene.measurements) - block_diag(scene.matrices) @ states
    misfit = cp.sum_squares(cp.multiply(scales / NOISE_STD, residual)) / 2
    return cp.Problem(cp.Minimize(weights @ cp.abs(steps) + misfit)), states


def compare(n_measurements):
    scene = chomp.simulate_compressive(np.random.default_rng(0), n_measurements=n_measurements)

    def solve():
        return chomp.deconvolve_compressed(
            scene.measurements,
            scene.matrices,
            transition=TRANSITION,
            noise_std=NOISE_STD,
            sparsity=scene.sparsity,
            tolerance=GAP,
        )

    tracemalloc.start()
    solve()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    start = time.perf_counter()
    found = solve()
    ours = time.perf_counter() - start

    problem, states = convex_problem(scene, found.penalty[0])
    problem.solve(cp.CLARABEL, max_threads=1, tol_gap_rel=GAP, tol_feas=GAP)
    theirs, their_objective = problem.solver_stats.solve_time, problem.objective.value
    states.value = found.denoised.ravel()
    return {
        "Measurements a frame": n_measurements,
        "chomp (s)": f"{ours:.2f}",
        "Clarabel (s)": f"{theirs:.1f} ({theirs / ours:.0f}×)",
        "Our objective over Clarabel's": f"{problem.objective.value / their_objective - 1:+.3%}",
        "Allocated (MB)": round(megabytes),
    }


def scale(n_states, per_200_states):
    counts = {"first_sparsity": 20, "sparsity": 4, "n_first_measurements": 75}
    counts["n_measurements"] = per_200_states
    counts = {name: count * n_states // 200 for name, count in counts.items()}
    rng = np.random.default_rng(0)
    scene = chomp.simulate_compressive(rng, n_frames=20, n_states=n_states, **counts)
    start = time.perf_counter()
    found = chomp.deconvolve_compressed(scene.measurements, scene.matrices)
    return {
        "States": n_states,
        "Measurements a frame": counts["n_measurements"],
        "Seconds": f"{time.perf_counter() - start:.1f}",
        "Relative error": f"{relative_error(found.denoised, scene.states):.3f}",
    }


if __name__ == "__main__":
    parts = sys.argv[1:] or ["clarabel", "states"]
    if "clarabel" in parts:
        record(__file__, [compare(15), compare(30)], "Beside Clarabel")
    if "states" in parts:
        scale(200, 30)  # to warm up
        rows = [scale(n_states, height) for n_states in (600, 2000) for height in (15, 30)]
        record(__file__, rows, "Many states")

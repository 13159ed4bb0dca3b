"""Time `deconvolve_compressed` against Clarabel on the example of the FCSS talk, on one core.

    OMP_NUM_THREADS=1 python benchmarks/compressed_speed.py [N_MEASUREMENTS ...]

Both stop at a relative gap of 0.1%. Clarabel's time is its own, without cvxpy's modelling; ours
includes the bounds and the events.
"""

import sys
import time
import tracemalloc

import cvxpy as cp
import numpy as np
from scipy.sparse import block_diag, eye, kron

import chomp
from chomp.simulation.compressive import simulate_compressive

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
    scene = simulate_compressive(np.random.default_rng(0), n_measurements=n_measurements)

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
    error = np.linalg.norm(found.denoised - scene.states) / np.linalg.norm(scene.states)
    print(
        f"n_t = {n_measurements}: chomp {ours:.2f} s and {megabytes:.0f} MB, "
        f"Clarabel {theirs:.1f} s ({theirs / ours:.0f}x); "
        f"objective {problem.objective.value / their_objective - 1:+.3%} on Clarabel's; "
        f"relative error {error:.3f}"
    )


if __name__ == "__main__":
    for height in map(int, sys.argv[1:] or (15, 30)):
        compare(height)

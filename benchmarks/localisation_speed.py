"""Time localisation against NumPy, and against the size of the problem, on one core.

    OMP_NUM_THREADS=1 python benchmarks/localisation_speed.py [pursuit] [lasso] [growth] [large]

Each time is the median over fields of the best of a few warm calls, from frames to locations.
"""

import sys
import timeit
import tracemalloc
from functools import partial
from itertools import product

import localisation_numpy as numpy_peer
import numpy as np

import chomp

METHODS = {
    "localise, order 2": chomp.localise,
    "localise, order 4": partial(chomp.localise, order=4),
    "localise_refit": chomp.localise_refit,
}
ADMM_STEP_SIZES = (0.1, 0.3, 1.0)


def seconds(call, repeat=5):
    return min(timeit.repeat(call, number=1, repeat=repeat))


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def fields(n_fields, **settings):
    for seed in range(n_fields):
        scene = chomp.simulate(seed=seed, **settings)
        yield scene.frames(), scene.basis, len(scene.locations)


def pursuit():
    times, agreement = [], []
    for frames, basis, n in fields(20):
        ours = partial(chomp.localise, frames, basis, order=4, n_sources=n, noise_std=1)
        theirs = partial(numpy_peer.pursuit, frames, basis, n, 1)
        agreement.append(np.isin(theirs(), ours().locations).mean())
        times.append([seconds(ours, 20), seconds(theirs, 20)])
    ours, theirs = 1e3 * np.median(times, axis=0)
    print(
        f"localise, order 4: {ours:.2f} ms; NumPy {theirs:.1f} ms ({theirs / ours:.1f}x); "
        f"{np.mean(agreement):.1%} of picks shared"
    )


def lasso():
    times, differences = [], []
    for frames, basis, n in fields(7):
        ours = partial(chomp.localise_group_lasso, frames, basis, n_sources=n, noise_std=1)
        found = ours()
        peers = [
            partial(numpy_peer.group_lasso, frames, basis, found.penalty, rho)
            for rho in ADMM_STEP_SIZES
        ]
        times.append([seconds(ours, 3), min(seconds(peer, 1) for peer in peers)])
        differences.append(abs(peers[1]() / found.objective - 1))
    ours, theirs = 1e3 * np.median(times, axis=0)
    print(
        f"group lasso: {ours:.0f} ms; NumPy at each field's best step size {theirs:.0f} ms "
        f"({theirs / ours:.1f}x); objectives within {max(differences):.0e}"
    )


def call_on(method, field, is_told):
    frames, basis, n = field
    return partial(method, frames, basis, **{"n_sources": n, "noise_std": 1} if is_told else {})


def growth():
    sizes = {}, {"n_frames": 10_000}, {"field_shape": (5120,)}
    trios = list(zip(*(fields(9, mixture="uniform", **size) for size in sizes), strict=True))
    for (name, method), is_told in product(METHODS.items(), (True, False)):
        calls = [[call_on(method, field, is_told) for field in trio] for trio in trios]
        # The sizes take turns, so that a change in the machine's speed affects them alike.
        times = np.array([[seconds(call) for call in trio] for trio in calls])
        _, long, wide = np.median(times / times[:, :1], axis=0)
        memory = [megabytes(call) for call in calls[0]]
        print(
            f"{name}, {'told count and noise' if is_told else 'told nothing'}: "
            f"{1e3 * np.median(times[:, 0]):.2f} ms and {memory[0]:.1f} MB; "
            f"10x the frames {long:.1f}x and {memory[1]:.1f} MB; "
            f"10x the field {wide:.1f}x and {memory[2]:.1f} MB"
        )


def large():
    for field_shape, patch_shape in [((256, 256), (7, 7)), ((32, 48, 48), (3, 5, 5))]:
        shapes = {"field_shape": field_shape, "patch_shape": patch_shape}
        [field] = fields(1, mixture="uniform", density=0.003, **shapes)
        for name, method in METHODS.items():
            call = call_on(method, field, is_told=name != "localise_refit")
            print(f"{name}, {shapes}: {seconds(call, 3):.2f} s and {megabytes(call):.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pursuit, lasso, growth, large)}
    for name in sys.argv[1:] or parts:
        parts[name]()

"""Time localisation against NumPy, and against the size of the problem, on one core.

    OMP_NUM_THREADS=1 python benchmarks/localisation_speed.py [pursuit] [lasso] [growth] [large]

Each time is the median over fields of the best of a few warm calls, from frames to locations.
"""

import sys
import timeit
import tracemalloc
from functools import partial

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


def cost(method, n_fields, is_told, **settings):
    """Return the median milliseconds and the last field's megabytes beyond the frames."""
    times = []
    for frames, basis, n in fields(n_fields, **settings):
        call = partial(method, frames, basis, **{"n_sources": n, "noise_std": 1} if is_told else {})
        times.append(seconds(call))
    return 1e3 * np.median(times), megabytes(call)


def growth():
    for name, method in METHODS.items():
        for is_told in (True, False):
            measure = partial(cost, method, 7, is_told, mixture="uniform")
            base, long, wide = measure(), measure(n_frames=10_000), measure(field_shape=(5120,))
            print(
                f"{name}, {'told count and noise' if is_told else 'told nothing'}: "
                f"{base[0]:.2f} ms and {base[1]:.1f} MB; "
                f"10x the frames {long[0] / base[0]:.1f}x and {long[1]:.1f} MB; "
                f"10x the field {wide[0] / base[0]:.1f}x and {wide[1]:.1f} MB"
            )


def large():
    for field_shape, patch_shape in [((256, 256), (7, 7)), ((32, 48, 48), (3, 5, 5))]:
        scene = {"field_shape": field_shape, "patch_shape": patch_shape, "density": 0.003}
        for name, method in METHODS.items():
            is_told = name != "localise_refit"
            time, memory = cost(method, 1, is_told, mixture="uniform", **scene)
            print(f"{name}, {field_shape}, patch {patch_shape}: {time:.0f} ms and {memory:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pursuit, lasso, growth, large)}
    for name in sys.argv[1:] or parts:
        parts[name]()

"""Speed of localisation

On one core, warm, from float32 frames to locations. Each time is the median over fields of the
best of a few calls. The CHOMP paper's field has 512 pixels, 1,000 frames and 26 sources. The NumPy
peers are batched matrix products for the pursuit, and dense ADMM at each field's best step size
for the lasso. Memory is what is allocated beyond the frames.

    OMP_NUM_THREADS=1 python benchmarks/localisation_speed.py [peers] [growth] [large]
"""

import sys
import timeit
import tracemalloc
from functools import partial
from itertools import product

import localisation_numpy as numpy_peer
import numpy as np
from record import record

import chomp

METHODS = {
    "localise, order 2": chomp.localise,
    "localise, order 4": partial(chomp.localise, order=4),
    "localise_refit": chomp.localise_refit,
    "localise_group_lasso": chomp.localise_group_lasso,
}
LARGE = [
    {"field_shape": (256, 256), "patch_shape": (7, 7), "n_atoms": 2, "n_sources": 197},
    {"field_shape": (64, 64), "patch_shape": (25, 25), "n_atoms": 16, "n_sources": 8},
    {"field_shape": (32, 32, 32), "patch_shape": (9, 9, 9), "n_atoms": 8, "n_sources": 16},
]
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
    return compared("localise, order 4", times, f"{np.mean(agreement):.1%} of picks")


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
    return compared("localise_group_lasso", times, f"objectives within {max(differences):.0e}")


def compared(name, times, agreement):
    ours, theirs = 1e3 * np.median(times, axis=0)
    columns = {"chomp (ms)": ours, "NumPy (ms)": theirs, "ratio": theirs / ours}
    return {"method": name, **{k: round(v, 1) for k, v in columns.items()}, "agreement": agreement}


def peers():
    record(__file__, [pursuit(), lasso()], "Against NumPy, on the paper's field")


def call_on(method, field, is_told):
    frames, basis, n = field
    return partial(method, frames, basis, **{"n_sources": n, "noise_std": 1} if is_told else {})


def growth():
    sizes = {}, {"n_frames": 10_000}, {"field_shape": (5120,)}
    trios = list(zip(*(fields(5, mixture="uniform", **size) for size in sizes), strict=True))
    rows = []
    for (name, method), is_told in product(METHODS.items(), (True, False)):
        calls = [[call_on(method, field, is_told) for field in trio] for trio in trios]
        # The sizes take turns, so that a change in the machine's speed affects them alike.
        times = np.array([[seconds(call, 3) for call in trio] for trio in calls])
        _, long, wide = np.median(times / times[:, :1], axis=0)
        rows.append(
            {
                "method": name,
                "told": "count and noise" if is_told else "nothing",
                "ms": round(1e3 * np.median(times[:, 0]), 1),
                "10× the frames": f"{long:.1f}×",
                "10× the field": f"{wide:.1f}×",
            }
        )
    record(__file__, rows, "Growth from the paper's field")


def large():
    rows = []
    for settings in LARGE:
        [field] = fields(1, mixture="uniform", **settings)
        row = {name.replace("_", " "): value for name, value in settings.items()}
        for name, is_told in ("localise, order 2", True), ("localise_refit", False):
            call = call_on(METHODS[name], field, is_told)
            row[name] = f"{megabytes(call):.0f} MB, {seconds(call, 1):.2f} s"
        rows.append(row)
    record(__file__, rows, "Large fields and patches; only the pursuit is told the count")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, growth, large)}
    for name in sys.argv[1:] or parts:
        parts[name]()

"""Localisation on a camera's frames

Fifteen blinking Gaussian spots in 500 frames, with one flaw or several, drawn by
benchmarks/spots.py. Each method is given the spots' nominal shape, or learns it, and is told
neither the count nor the noise level. The cells are precision / recall within 1.5 pixels. The
last columns are refit's: the rms error of its positions in pixels, its processor time over that
of the flawless frames, and the share of fields without spots in which it finds any.

    python benchmarks/localisation_flaws.py N_DIMS [N_SEEDS] [learnt]
"""

import sys
import time

import numpy as np
from record import record
from spots import FLAWS, SEVERAL, spots

import chomp
from chomp.localisation.scores import matches

FIRST_SEED = 100  # the defaults were tuned on lower ones
METHODS = {
    "refit": chomp.localise_refit,
    "localise": chomp.localise,
    "lasso": chomp.localise_group_lasso,
}


def tally(method, frames, basis, centres):
    """Return the hits, the picks, the sources, the squared error and the seconds."""
    start = time.process_time()
    found = method(frames, basis)
    seconds = time.process_time() - start
    claimed = matches(centres, found.locations, 1.5)
    errors = found.positions[claimed >= 0] - centres[claimed[claimed >= 0]]
    return np.array([len(errors), len(claimed), len(centres), np.sum(errors**2), seconds])


def measure(flaw, n_dims, seeds, is_learnt):
    totals, alarms = {name: np.zeros(5) for name in METHODS}, []
    for seed in seeds:
        frames, basis, centres = spots(seed, flaw, n_dims)
        if is_learnt:
            basis = chomp.learn_basis(frames, patch_shape=basis.shape[1:], n_atoms=1)
        for name, method in METHODS.items():
            totals[name] += tally(method, frames, basis, centres)
        empty = spots(seed, flaw, n_dims, n_sources=0)[0]
        alarms.append(len(chomp.localise_refit(empty, basis).scores) > 0)
    row = {
        name: f"{hits / max(picks, 1):.2f} / {hits / n:.2f}"
        for name, (hits, picks, n, *_) in totals.items()
    }
    hits, _, _, squares, seconds = totals["refit"]
    error = round(np.sqrt(squares / max(hits, 1)), 2)
    return {
        "flaw": flaw,
        "fields": len(seeds),
        **row,
        "error": error,
        "time": seconds,
        "false alarms": f"{np.mean(alarms):.0%}",
    }


if __name__ == "__main__":
    n_dims, n_seeds = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20
    is_learnt = "learnt" in sys.argv
    measure("bleaching", n_dims, [0], is_learnt)  # loads the kernels
    rows = []
    for flaw in FLAWS + SEVERAL:
        rows.append(measure(flaw, n_dims, range(FIRST_SEED, FIRST_SEED + n_seeds), is_learnt))
        print(*rows[-1].values(), sep="  ", file=sys.stderr, flush=True)
    table = [row | {"time": round(row["time"] / rows[0]["time"], 1)} for row in rows]
    record(__file__, table, f"{n_dims}-D" + ", with a learnt basis" * is_learnt)

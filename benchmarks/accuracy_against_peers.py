"""Accuracy beside OASIS and suite2p.

These are the results of the studies in `examples/spikes` and `examples/cells`, whose page says how
the peers are treated. For spikes, a cell holds the correlation with the recorded spikes in 40 ms
bins and after smoothing by 200 ms: the median over a data set's neurons. For cells, it is F1, and
suite2p has the best of its 24 lists for each movie and column.

    CHOMP_DATA=FOLDER python benchmarks/accuracy_against_peers.py RESULTS_FOLDER [spikes] [cells]
"""

import subprocess
import sys
from pathlib import Path

from record import record

import chomp

folder, *studies = sys.argv[1:]


def run(study, *sweeps):
    file = Path(__file__).parents[1] / "examples" / study / "study.yaml"
    options = [word for sweep in sweeps for word in ("--sweep", sweep)]
    command = Path(sys.executable).with_name("chomp"), "run", file, "--directory", folder
    subprocess.run([*command, *options], check=True)
    return chomp.load(Path(folder, "results", study))


if "spikes" in (studies or ["spikes"]):
    for name, results in reversed(run("spikes").sweeps.items()):
        medians = results.table("medians").set_index(["data_set", "label"])
        cells = medians.apply(lambda row: " / ".join(f"{value:.3f}" for value in row), axis=1)
        table = cells.unstack(sort=False).rename_axis(index="Data set", columns=None)
        record(__file__, table.reset_index(), f"Spikes in the folder {name}")

if "cells" in (studies or ["cells"]):
    trials = run("cells", "labelled", "simulated").trials
    trials["method"] = trials["method"].str.removeprefix("peers:")
    best = trials.groupby(["sweep", "method"])[["best_f1", "active_f1"]].max().round(3)
    best = best.rename_axis(["Movie", "Method"]).set_axis(["F1", "F1 of active cells"], axis=1)
    record(__file__, best.reset_index(), "Cells")

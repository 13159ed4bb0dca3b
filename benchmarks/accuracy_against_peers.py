"""Accuracy beside OASIS and suite2p.

These are the results of the studies in `examples/spikes` and `examples/cells`, whose page says how
the peers are treated. For spikes, a cell holds the correlation with the recorded spikes in 40 ms
bins and after smoothing by 200 ms: the median over a data set's neurons. For cells, it is F1, and
suite2p has the best of its 24 lists for each movie and column. Many of the labelled cells are
silent, and suite2p's detectors look only for activity. Our defaults were chosen with these data in
view.

    python benchmarks/accuracy_against_peers.py OUT [spikes] [labelled] [simulated]
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from record import record

import chomp

folder, *parts = sys.argv[1:]
parts = parts or ["spikes", "labelled", "simulated"]


def run(study, *sweeps):
    file = Path(__file__).parents[1] / "examples" / study / "study.yaml"
    options = [word for sweep in sweeps for word in ("--sweep", sweep)]
    command = Path(sys.executable).with_name("chomp"), "run", file, "--directory", folder
    subprocess.run([*command, *options], check=True)
    return chomp.load(Path(folder, "results", study))


if "spikes" in parts:
    medians = pd.concat(results.table("medians") for results in run("spikes").sweeps.values())
    medians = medians.query("data_set != 'mean'").set_index(["data_set", "label"])
    means = pd.concat({"Mean of all sets": medians.groupby("label", sort=False).mean()})
    cells = pd.concat([medians, means]).map("{:.3f}".format).agg(" / ".join, axis=1)
    table = cells.unstack(sort=False).rename_axis(index="Data set", columns=None)
    record(__file__, table.reset_index(), "Spikes")

for sweep in [name for name in ("labelled", "simulated") if name in parts]:
    trials = run("cells", sweep)[sweep].trials
    trials["Method"] = trials["method"].str.removeprefix("peers:")
    columns = {"best_f1": "F1", "active_f1": "F1 of active cells"}
    best = trials.groupby("Method")[[name for name in columns if name in trials]].max().round(3)
    record(__file__, best.rename(columns=columns).reset_index(), f"Cells in the {sweep} movie")

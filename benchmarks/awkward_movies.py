"""Cells in awkward movies

Simulated movies have 128 × 160 pixels and 1,000 frames at 10 Hz, with 2 photons a pixel, and
cells at the density of the standard simulation, a fifth of them silent. Each row is the mean of
two seeds. The simulator is this project's own, and its cells are much plainer than real ones.

The real movies are read from `$CHOMP_DATA/movies`, and the defaults were chosen with them in view.
`labelled_two_photon` is a corner of a [Neurofinder](https://github.com/codeneuro/neurofinder)
movie. The other two are [CaImAn](https://github.com/flatironinstitute/CaImAn)'s examples, by
W. Yang, D. Peterka and R. Yuste and by Zhou et al. (2018), and have no labels. A cell dips if its
ΔF/F falls below -5 times its noise, which calcium cannot do. "Masks alone" is the same cells'
demixing without the unreported sources and the surrounds.
"""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from record import record

import chomp
from chomp.imaging.scores import score_cells
from chomp.io.regions import read_centres
from chomp.simulation.movies import simulate_movie

SCENE = {"field_shape": (128, 160), "n_frames": 1000, "n_cells": 47, "diameter": 10}
SEEDS = (101, 102)
CHANGES = {
    "None": {},
    "Cells 6 pixels wide": {"diameter": 6, "n_cells": 130},
    "Cells 14 pixels wide": {"diameter": 14, "n_cells": 24},
    "Cells 20 pixels wide": {"diameter": 20, "n_cells": 12},
    "Pixels twice as tall as wide": {"diameter": (5, 10), "n_cells": 94},
    "All fire in the same bursts": {"burst_fraction": 1},
    "No cells": {"n_cells": 0},
}
FRAME_RATES = {"labelled_two_photon": 7 / 3, "two_photon_demo": 10, "one_photon_striatum": 10}


def simulated(change, seed):
    scene = SCENE | CHANGES[change]
    truth = simulate_movie(**scene, seed=seed)
    movie, still = truth[:], np.zeros((scene["n_frames"], 2))
    told, untold = (
        chomp.find_cells(movie, frame_rate=10, diameter=diameter, shifts=still)
        for diameter in (scene["diameter"], None)
    )
    row = {"Change": change, "Cells": len(truth.locations), "Found": len(untold)}
    if not len(truth.locations):
        return row
    return row | {
        "Estimated height": untold.cell_size[0],
        "Estimated width": untold.cell_size[1],
        "F1": score_cells(truth.locations, told.locations).f1,
        "F1, no diameter": score_cells(truth.locations, untold.locations).f1,
        "F1, active cells": score_cells(
            truth.locations[truth.active], untold[untold.active].locations
        ).f1,
    }


def count_dips(movie, cells):
    dff = chomp.extract_traces(movie, cells).dff
    noise = chomp.deconvolve(dff, frame_rate=cells.frame_rate).per_trace["noise_std"]
    return np.sum(np.nanmin(dff, axis=0) < -5 * noise)


def real(name, diameter):
    path = Path(os.environ["CHOMP_DATA"], "movies", f"{name}.tif")
    movie, labels = tifffile.imread(path), path.with_suffix(".regions.json")
    cells = chomp.find_cells(movie, frame_rate=FRAME_RATES[name], diameter=diameter)
    bare = replace(cells, unreported=cells.masks[:0], surrounds=0 * cells.surrounds)
    row = {
        "Movie": name,
        "Diameter": diameter or f"estimated, {cells.diameter:.1f}",
        "Cells": len(cells),
        "Dip": count_dips(movie, cells),
        "Dip, masks alone": count_dips(movie, bare),
    }
    if labels.exists():
        row["F1"] = score_cells(read_centres(labels, cells.field_shape), cells.locations).f1
    return row


warnings.filterwarnings("ignore", ".*`diameter`")
if "CHOMP_DATA" in os.environ:
    table = pd.DataFrame([real(name, diameter) for name in FRAME_RATES for diameter in (10, None)])
    record(__file__, table.round(3), "Real movies")
table = pd.DataFrame([simulated(change, seed) for change in CHANGES for seed in SEEDS])
means = table.groupby("Change", sort=False, as_index=False).mean()
record(__file__, means.round(3).round(dict.fromkeys(means.columns[:5], 1)), "Simulated movies")

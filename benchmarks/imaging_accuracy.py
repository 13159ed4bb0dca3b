"""Score the cells and traces that the defaults give, beside suite2p's best setting for each movie.

The real movies are read from $CHOMP_DATA/movies. suite2p's results are kept for the next run.
"""

import os
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from imaging_common import SAME_STAGES, parser, saved, suite2p_command

import chomp
from chomp.imaging.scores import score_cells
from chomp.io.regions import read_centres
from chomp.simulation.movies import simulate_movie

# The motion is rigid and the decay time known, so suite2p is told both.
INFORMED = SAME_STAGES | {"tau": 0.65}
DETECTORS = {
    "sparsery-scale1": {"sparsery_settings": {"spatial_scale": 1}},
    "sparsery-scale2": {"sparsery_settings": {"spatial_scale": 2}},
    "sourcery": {"algorithm": "sourcery"},
}
# The thresholds that each detector is tried at.
ON_SIMULATED = [(0.5, 1, 1.4, 2), (0.5, 0.7, 1, 2), (1, 1.5, 2, 3)]
ON_LABELLED = [(0.5, 0.6, 0.7, 1), (0.25, 0.3, 0.35, 0.5), (0.5, 0.6, 0.7, 1)]
VARIATIONS = [
    {"max_shift": 5},
    {"bleaching": 0.3},
    {"photons": 0.5},
    {"photons": 20},
    {"neuropil": 3},
    {"n_cells": 300},
    {"n_frames": 300},
    {"frame_rate": 2},
    {"frame_rate": 30},
    {"diameter": 6},
    {"diameter": 20, "n_cells": 40},
    {"silent_fraction": 1},
]


def suite2p_results(movie, frame_rate, thresholds):
    """Yield the name, centres and traces of each setting, with and without its classifier."""
    out = arguments.folder / f"suite2p-{movie.stem}"
    runs = {
        f"{name}-threshold{value}": INFORMED
        | {"detection": detector | {"threshold_scaling": value}}
        for (name, detector), values in zip(DETECTORS.items(), thresholds, strict=True)
        for value in values
    }
    if missing := {name: runs[name] for name in runs if not (out / f"{name}.npz").exists()}:
        command = suite2p_command(arguments.suite2p, movie, out, frame_rate, 10, missing)
        subprocess.run(command, check=True, capture_output=True)
    for name in runs:
        with np.load(out / f"{name}.npz") as result:
            locations, accepted, traces = result["locations"], result["accepted"], result["traces"]
        if len(locations):
            yield name, locations, traces
            yield f"{name}, classified", locations[accepted], traces[:, accepted]


def correlations(truth, locations, traces):
    """Return each true cell's correlation with the trace found for it, or NaN."""
    values = np.full(len(truth.locations), np.nan)
    for true, found in score_cells(truth.locations, locations).matches:
        if truth.spikes[:, true].any():
            values[true] = np.corrcoef(truth.calcium[:, true], traces[:, found])[0, 1]
    return values


def describe(true_locations, locations):
    scores = score_cells(true_locations, locations)
    return f"F1 {scores.f1:.3f} (precision {scores.precision:.2f}, recall {scores.recall:.2f})"


def simulated(seed):
    truth = simulate_movie(seed=seed)
    path = saved(truth, arguments.folder / f"simulated{seed}.tif")
    movie, active = tifffile.imread(path), truth.locations[truth.active]
    cells = chomp.find_cells(movie, frame_rate=10, diameter=10)
    print(f"Simulated movie, seed {seed}")
    print("  chomp, all cells:     ", describe(truth.locations, cells.locations))
    print("  chomp, active cells:  ", describe(active, cells.locations[cells.active]))
    if not arguments.suite2p:
        return
    peers = list(suite2p_results(path, 10, ON_SIMULATED))
    for label, true in ("all cells:   ", truth.locations), ("active cells:", active):
        name, locations, _ = max(peers, key=lambda peer: score_cells(true, peer[1]).f1)
        print(f"  suite2p, {label}", describe(true, locations), name)
    ours = correlations(truth, cells.locations, chomp.extract_traces(movie, cells).fluorescence)
    theirs = max((correlations(truth, *peer[1:]) for peer in peers), key=np.nansum)
    both = np.isfinite(ours + theirs)
    print(
        f"  median correlation with the true calcium, over {both.sum()} cells that both find: "
        f"chomp {np.median(ours[both]):.3f}, suite2p {np.median(theirs[both]):.3f}; "
        f"chomp is ahead on {np.sum(ours > theirs)}"
    )


def variations(seed):
    print(f"Variations, seed {seed}")
    for changes in [{}, *VARIATIONS, {"n_cells": 0}]:
        truth = simulate_movie(**changes, seed=seed)
        given = {key: changes.get(key, 10) for key in ("frame_rate", "diameter")}
        found = chomp.find_cells(truth[:], **given).locations
        print(f"  {changes!s:34} {len(found):3} found,", describe(truth.locations, found))


def labelled(folder):
    path = folder / "labelled_two_photon.tif"
    movie = tifffile.imread(path)
    labels = read_centres(path.with_suffix(".regions.json"), movie.shape[1:])
    print(path.name)
    for diameter in (8, 10, 12):
        cells = chomp.find_cells(movie, frame_rate=7 / 3, diameter=diameter)
        print(f"  chomp, diameter {diameter}:", describe(labels, cells.locations))
    if arguments.suite2p:
        peers = suite2p_results(path, 7 / 3, ON_LABELLED)
        name, locations, _ = max(peers, key=lambda peer: score_cells(labels, peer[1]).f1)
        print("  suite2p:", describe(labels, locations), name)


def halves(path):
    """Print the share of each half's active cells that are found in the other."""
    movie = tifffile.imread(path)
    quarter = 4 * np.arange(len(movie)) // len(movie)
    print(path.name)
    splits = {"first, second": quarter < 2, "outer, inner": np.isin(quarter, (0, 3))}
    for (name, half), diameter in product(splits.items(), (8, 10, 12)):
        found = [
            chomp.find_cells(movie[at], frame_rate=10, diameter=diameter) for at in (half, ~half)
        ]
        print(f"  {name} half, diameter {diameter}:", end="")
        for one, other in found, found[::-1]:
            share = score_cells(one.locations[one.active], other.locations).recall
            print(f"  {share:.0%} of {one.active.sum()}", end="")
        print()


options = parser(__doc__)
options.add_argument("--seeds", type=int, nargs="+", default=[100])
arguments = options.parse_args()
for seed in arguments.seeds:
    simulated(seed)
variations(arguments.seeds[0])
if "CHOMP_DATA" in os.environ:
    movies = Path(os.environ["CHOMP_DATA"], "movies")
    labelled(movies)
    halves(movies / "two_photon_demo.tif")
    halves(movies / "one_photon_striatum.tif")

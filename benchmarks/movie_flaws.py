"""Motion and other flaws of movies

Each flaw is added to simulated movies of 256 × 256 × 2,000 frames at 10 Hz, with 130 cells and 4
photons a pixel, and `analyse_movie` is told only the frame rate and diameter. The correlation is
the median, over the cells that fire and are found, of ΔF/F with the true calcium. The scale is the
median slope of the one on the other. Figures are means over the seeds, and "worst" is the seed
that loses most against its flawless movie. The warp is
applied to the finished frames by SciPy, and shares no code with the correction. Its form was in
view when the defaults were chosen.
suite2p 1.1 has its defaults, and its trace is `F - 0.7 * Fneu`; it is compared on the cells that
both programs find. The real movies are described in [the data](data.md), and were in view when the
defaults were chosen.
"""

import os
import warnings
from pathlib import Path
from subprocess import run

import numpy as np
import pandas as pd
import tifffile
from imaging_common import SAME_STAGES, parser, suite2p_command
from record import record
from scipy import ndimage

import chomp
from chomp.imaging.scores import score_cells
from chomp.simulation.movie_flaws import MovieFlaws

SCENE = {"n_cells": 130, "photons": 4}
NO_FLAWS = dict.fromkeys(MovieFlaws.__annotations__, 0) | {"gain_step": 1}
FLAWS = {
    "Scan offset of 4 pixels": {"scan_offset": 4},
    "Photostimulation": {"flash_interval": 150},
    "A saturated frame": {"saturated_frames": 1},
    "A step in gain of 1.4": {"gain_step": 1.4, "dark_level": 100},
    "A dark level of 8,000": {"dark_level": 8000},
    "NaN borders": {"missing_border": 3},
}


def warped(movie, rng, size=3.0):
    """Bend, stretch and shear each frame, by amounts whose spread is ``size`` pixels."""
    rows, columns = np.indices(movie.shape[1:])
    down, across = rows / movie.shape[1], columns / movie.shape[2]
    wave = np.exp(1.5j * np.pi * down)
    amounts = ndimage.gaussian_filter1d(rng.normal(size=(len(movie), 4)), 2, axis=0)
    result = np.empty_like(movie)
    for t, (a, b, c, d) in enumerate(amounts * size / amounts.std(axis=0)):
        places = (
            rows + a * wave.imag + b * (across - 0.5),
            columns + c * wave.real + d * (down - 0.5),
        )
        result[t] = ndimage.map_coordinates(movie[t], places, order=0, mode="nearest")
    return result


def flawed(movie, rng, settings):
    flaws = MovieFlaws(**NO_FLAWS | settings)
    result = movie.astype(flaws.dtype)
    for t, frame in enumerate(result):
        flaws.apply(frame, t, len(result), rng)
    return result


def analyse(movie, **settings):
    return chomp.analyse_movie(movie, frame_rate=10, diameter=10, **settings)


def fits(truth, locations, traces, frames=slice(None)):
    """Return the correlation and scale of each true cell that fires and is found."""
    kept = np.isfinite(traces).any(axis=1)
    rows = {}
    for true, found in score_cells(truth.locations, locations).matches:
        pair = truth.calcium[frames][kept, true], traces[kept, found]
        if pair[0].any():
            rows[true] = {"r": np.corrcoef(*pair)[0, 1], "scale": np.polyfit(*pair, 1)[0]}
    return pd.DataFrame(rows).T


def figures(truth, found, frames=slice(None)):
    medians = fits(truth, found.cells.locations, found.traces.dff, frames).median()
    f1 = score_cells(truth.locations, found.cells.locations).f1
    return {"f1": f1, **medians, "events": len(found.spikes.events) / len(found.traces.dff)}


def each_flaw(seed):
    truth, rng = chomp.simulate_movie(**SCENE, seed=seed), np.random.default_rng(seed)
    movie = truth[:]
    yield "None", figures(truth, analyse(movie))
    yield "Non-rigid motion of 3 pixels", figures(truth, analyse(warped(movie, rng)))
    for name, settings in FLAWS.items():
        yield name, figures(truth, analyse(flawed(movie, rng, settings)))
    frames = np.flatnonzero(np.arange(len(movie)) % 100 < 80)
    trials = np.split(movie[frames], len(movie) // 100)
    yield "A file for each trial, with gaps", figures(truth, analyse(trials), frames)


def flaws(arguments):
    runs = pd.DataFrame(
        {"flaw": name, "seed": seed, **row}
        for seed in arguments.seeds
        for name, row in each_flaw(seed)
    ).set_index(["flaw", "seed"])
    flawless, rows = runs.loc["None"], []
    for name in runs.index.unique("flaw"):
        each = runs.loc[name]
        loss, ratio = flawless - each, each / flawless
        rows.append(
            {
                "Flaw": name,
                "F1": f"{each.f1.mean():.3f}",
                "Worst loss of F1": f"{loss.f1.max():.3f}",
                "Correlation": f"{each.r.mean():.3f}",
                "Worst loss of correlation": f"{loss.r.max():.3f}",
                "Scale of ΔF/F, against flawless": f"{ratio.scale.mean():.3f}",
                "Worst rate of events, against flawless": f"{ratio.events.max():.2f}",
            }
        )
    record(__file__, rows, f"With each flaw, over {len(arguments.seeds)} seeds")


def still(arguments):
    def dark_at_rest(seed):
        truth = chomp.simulate_movie(**SCENE, n_frames=600, silent_fraction=0, seed=seed)
        counts = np.random.default_rng(seed).poisson(5 + 5 * truth.calcium @ truth.masks)
        return counts.reshape(truth.shape)

    def simulated(photons):
        return lambda seed: chomp.simulate_movie(n_frames=600, photons=photons, seed=seed)[:]

    makers = {f"{photons} photons": simulated(photons) for photons in (4, 0.25, 0.05)}
    movies = {name: map(make, arguments.seeds) for name, make in makers.items()}
    movies["Cells dark at rest"] = map(dark_at_rest, arguments.seeds)
    movies["miniscope_dff.tif"] = [real("miniscope_dff")]
    rows = []
    for name, each in movies.items():
        motions = map(chomp.register, each)
        moves = [np.hypot(*m.shifts.T).max() + abs(m.local_shifts).max(initial=0) for m in motions]
        rows.append({"Movie": name, "Largest move, in pixels": f"{max(moves):.2f}"})
    record(__file__, rows, "Movies with no motion")


def trials(_):
    movie, rows = real("two_photon_demo"), []
    for length in (60, 80):
        parts = [movie[start : start + length] for start in range(0, len(movie), 100)]
        frames = analyse(parts, trials=True).spikes.events["frame"]
        counts = np.bincount(frames % length, minlength=length)
        row = {"Frames in a trial": length, "Events in first frames": counts[0]}
        rows.append(row | {"In last frames": counts[-1], "In others": f"{counts[1:-1].mean():.1f}"})
    record(__file__, rows, "two_photon_demo.tif, cut into 20 trials with gaps")


def against_suite2p(arguments):
    if not arguments.suite2p:
        return
    seed, rows = arguments.seeds[0], []
    truth, path = chomp.simulate_movie(**SCENE, seed=seed), arguments.folder / "warped.tif"
    arguments.folder.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, warped(truth[:], np.random.default_rng(seed)))
    settings = {"peer": {"run": SAME_STAGES["run"]}}
    command = suite2p_command(arguments.suite2p, path, arguments.folder, 10, 10, settings)
    run(command, check=True, capture_output=True)
    ours, peer = analyse(path), np.load(arguments.folder / "peer.npz")
    found = {"chomp": (ours.cells.locations, ours.traces.dff)}
    found["suite2p"] = peer["locations"], peer["traces"]
    both = pd.DataFrame({name: fits(truth, *each).r for name, each in found.items()}).dropna()
    for name, (locations, _) in found.items():
        row = {"Program": name, "F1": f"{score_cells(truth.locations, locations).f1:.3f}"}
        row |= {"Cells in common": len(both), "Correlation": f"{both[name].median():.3f}"}
        rows.append(row)
    record(__file__, rows, "Non-rigid motion, against suite2p, on one seed")


def real(name):
    return tifffile.imread(Path(os.environ["CHOMP_DATA"], "movies", f"{name}.tif"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flaws, still, trials, against_suite2p)}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options.add_argument("--seeds", nargs="+", type=int, default=[301, 302, 303])
    arguments = options.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for part in arguments.parts:
        parts[part](arguments)

"""Figure 2 of the CHOMP paper: two sources of one shape, told apart by their cumulants."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from matplotlib.figure import Figure

from chomp.localisation.pursuit.cumulants import cumulants
from chomp.plots import style
from chomp.simulation.scenes import simulate
from chomp.studies.results import Results

SOURCES = {"High mean and skewness": style.BLUE, "High variance": style.VERMILION}
ORDERS = {1: "Mean", 2: "Covariance", 3: "Third cumulant", 4: "Fourth cumulant"}
N_SHOWN = 12


def draw(results: Results) -> Figure:
    """Draw the two sources from the study's seed; the sweep's own trials play no part."""
    skewness = np.array([2.0, 0.0])
    scene = replace(
        simulate(seed=results.settings["seed"], field_shape=(41,), n_sources=2, n_frames=20_000),
        locations=np.array([[10], [30]]),
        signal_mean=np.array([3.0, 0.0]),
        signal_variance=np.array([1.0, 3.0]),
        signal_skewness=skewness,
        signal_excess_kurtosis=1.5 * skewness**2,
        noise_map=np.full(41, 0.2),
    )
    frames, radius = scene.frames(), scene.basis.shape[1] // 2
    figure = style.new_figure(4.2)
    top, bottom = figure.subfigures(2, 1, squeeze=False).flat

    axes = top.subplots()
    axes.plot(frames[:N_SHOWN].T, color=style.GREY, lw=0.4)
    axes.plot(frames.mean(axis=0), color=style.BLACK, lw=1.8)
    for (centre,), (label, colour) in zip(scene.locations, SOURCES.items(), strict=True):
        axes.axvspan(centre - radius, centre + radius, color=colour, alpha=0.12, lw=0)
        place = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "top"}
        axes.text(centre, 0.98, label, color=colour, **place)
    axes.set(xlabel="Position", ylabel="Intensity", xlim=(0, 40))
    axes.margins(y=0.15)
    axes.set_title(f"a  {N_SHOWN} frames (thin) and the mean of n = {len(frames):,} (thick)")

    taken = cumulants(frames, scene.basis, order=max(ORDERS), keep_covariance=False)
    title = f"b  Cumulants of the projections at the two sources, n = {len(frames):,}"
    bottom.suptitle(title, x=0.06, ha="left", fontsize=8.5)
    panels = bottom.subplots(1, len(ORDERS), width_ratios=[order + 1 for order in ORDERS])
    for axes, (order, name) in zip(panels, ORDERS.items(), strict=True):
        entries = list(combinations_with_replacement(range(len(scene.basis)), order))
        tensors = taken.tensor(order)[scene.locations[:, 0] - radius]
        for shift, tensor, colour in zip((-0.2, 0.2), tensors, SOURCES.values(), strict=True):
            heights = [tensor[entry] for entry in entries]
            axes.bar(np.arange(len(entries)) + shift, heights, 0.4, color=colour)
        axes.axhline(0, color=style.BLACK, lw=0.6)
        axes.set_xticks(range(len(entries)), ["".join(str(k + 1) for k in e) for e in entries])
        axes.set(title=name, xlabel="Atoms")
    return figure

"""The figures of the task ``compressed``."""

import itertools

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from chomp.plots.examples import (
    condition_of,
    describe,
    draw_excerpt,
    first_trials,
    method_of,
    nothing_to_show,
)
from chomp.plots.style import GREY, PALETTE, new_figure
from chomp.plots.traces import PALE, add_legend, trace_panels
from chomp.studies.results import Results
from chomp.studies.tables import mean_interval
from chomp.studies.tasks.deconvolve_steps.slope import noise_series, power_law

MOST_CONDITIONS = 4
N_STATES_SHOWN = 3
_NOT_TELLING = ("condition", "n_measurements", "n_projections")


def states(results: Results) -> Figure:
    """Draw a few states and their estimates, in a column for each condition."""
    if not (conditions := first_trials(results)[:MOST_CONDITIONS]):
        return nothing_to_show()
    figure = new_figure(4.8)
    grid = figure.subplots(N_STATES_SHOWN, len(conditions), sharex="col", squeeze=False)
    for column, trials in zip(grid.T, conditions, strict=True):
        first_cell, first = trials[0]
        title = [condition_of(results, first_cell)]
        for axes, true, state in zip(column, first["states"].T, first["shown"], strict=False):
            axes.plot(true, color=PALE, lw=3, label="truth")
            axes.set(ylabel=f"State {state}", xmargin=0)
        for order, ((cell, record), colour) in enumerate(zip(trials, itertools.cycle(PALETTE))):
            name = method_of(results, cell)
            errors = [row["relative_error"] for row in results.records(cell)]
            title.append(f"{name}: relative error {np.mean(errors):.3f}, n = {len(errors):,}")
            for axes, estimate in zip(column, record["denoised"].T, strict=False):
                axes.plot(estimate, color=colour, lw=0.8, label=name, zorder=3 - order / 100)
        column[0].set_title("\n".join(filter(None, title)))
        column[-1].set_xlabel("Frame")
    add_legend(figure)
    return figure


def transition(results: Results) -> Figure:
    """Draw the error against the measurements, as they are and for each innovation."""
    series: dict[str, list[tuple[float, ...]]] = {}
    for cell in results.cells:
        height, sparsity = cell.scene["n_measurements"], cell.scene["sparsity"]
        if calcium := cell.scene["calcium"]:
            height = calcium["n_projections"]
            sparsity = (
                calcium["n_traces"] * calcium["spike_rate_hz"] / calcium["frame_rate"] or np.nan
            )
        name = describe({k: v for k, v in cell.columns.items() if k not in _NOT_TELLING})
        errors = mean_interval([row["relative_error"] for row in results.records(cell)])
        series.setdefault(name, []).append((height, height / sparsity, *errors))
    figure = new_figure(2.8 + 0.15 * (len(series) // 4))
    panels = figure.subplots(1, 2, sharey=True)
    for (name, rows), marker in zip(series.items(), itertools.cycle("osD^v<>")):
        *heights, mean, lower, upper, _ = np.array(sorted(rows)).T
        for axes, x in zip(panels, heights, strict=True):
            axes.errorbar(x, mean, (mean - lower, upper - mean), marker=marker, label=name)
    least = min(row[-1] for rows in series.values() for row in rows)
    panels[0].set(xlabel="Measurements in a frame, $n_t$", ylabel="Relative error")
    panels[0].set(title=f"n = {least:,} for each point", ylim=(0, None))
    panels[1].set(xlabel="Measurements for each innovation, $n_t / s_t$", xscale="log")
    panels[1].xaxis.set(major_locator=LogLocator(2), minor_formatter=NullFormatter())
    panels[1].xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    add_legend(figure, most_columns=4)
    return figure


def noise(results: Results) -> Figure:
    """Draw each trial's error against its noise, and the fitted power laws."""
    if not (series := list(noise_series(results))):
        return nothing_to_show()
    figure = new_figure(3.2 + 0.15 * len(series), 4.5)
    axes = figure.subplots()
    for (shared, trials), colour in zip(series, itertools.cycle(PALETTE)):
        slope, half, intercept = power_law(trials)
        ends = np.array([trials["noise_norm"].min(), trials["noise_norm"].max()])
        label = f"{describe(shared)}: slope {slope:.2f} ± {half:.2f}, n = {len(trials):,}"
        axes.loglog(trials["noise_norm"], trials["error_norm"], "o", color=colour, label=label)
        axes.loglog(ends, np.exp(intercept) * ends**slope, color=colour, lw=0.8)
    ratio = 2 * max((trials["error_norm"] / trials["noise_norm"]).max() for _, trials in series)
    axes.loglog(ends, ratio * ends, "--", color=GREY, lw=0.8, label="slope 1")
    axes.set(xlabel=r"Mean $\|v_t\|_2$ of the noise", ylabel=r"Mean $\|x_t - \hat x_t\|_2$")
    add_legend(figure, most_columns=1)
    return figure


def reconstruction(results: Results) -> Figure:
    """Draw a few recorded traces under what their projections gave."""
    if not (conditions := first_trials(results)):
        return nothing_to_show()
    cell, record = conditions[len(conditions) // 2][0]
    calcium = cell.scene["calcium"] or {}
    figure = new_figure(0.9 + 1.2 * len(record["shown"]))
    panels = trace_panels(figure, len(record["shown"]))
    truth = "spikes of the full traces" if calcium.get("traces") else "true spikes"
    draw_excerpt(panels, cell, record, calcium.get("frame_rate", 1.0), truth)
    for (upper, _), index in zip(panels, record["shown"], strict=True):
        upper.set_title(f"Trace {index}")
    height = calcium.get("n_projections", cell.scene["n_measurements"])
    figure.suptitle(
        f"n = {record['n_states']:,} traces from {height:,} projections: relative error "
        f"{record['relative_error']:.2f}; the bounds cover {record['coverage']:.0%}"
    )
    add_legend(figure)
    return figure

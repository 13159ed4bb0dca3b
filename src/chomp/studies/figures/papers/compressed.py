"""The FCSS talk's claims on the number of measurements and on their noise."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from chomp.plots.palette import PALETTE
from chomp.plots.papers.compressed import draw_noise, draw_transition
from chomp.plots.trials import draw_message
from chomp.studies.figures.declared import Drawn, failure_text, trials_text
from chomp.studies.figures.looks import Looks
from chomp.studies.figures.points import points_by_condition
from chomp.studies.results import SweepResults
from chomp.studies.statistics import CONFIDENCE

_MEASUREMENTS = ("n_measurements", "n_projections")


def transition(results: SweepResults, looks: Looks) -> Drawn:
    """Draw the error against the measurements, as they are and for each innovation."""
    points = points_by_condition(results.trials, "relative_error", results.design)
    table = points.values
    sizes = np.array([_sizes(results.scene(condition)) for condition in table["condition"]])
    table = table.assign(measurements=sizes[:, 0], per_innovation=sizes[:, 0] / sizes[:, 1])
    others = [axis for axis in results.design.all_axes if axis not in _MEASUREMENTS]
    note = f"{trials_text(points)} {failure_text(points.outcomes, looks)}".strip()
    figure = draw_transition(_with_looks(table, others, looks), note)
    return Drawn(figure, table.drop(columns="label"), note)


def _sizes(scene: dict[str, Any]) -> tuple[float, float]:
    """Return the measurements and the innovations of a frame; NaN for a user's scene."""
    if calcium := scene.get("calcium"):
        innovations = calcium["n_traces"] * calcium["spike_rate_hz"] / calcium["frame_rate"]
        return calcium["n_projections"], innovations or np.nan
    return scene.get("n_measurements", np.nan), scene.get("sparsity", np.nan)


def noise(results: SweepResults, looks: Looks) -> Drawn:
    """Draw each trial's error against its noise, and the fitted power laws."""
    shared = [column for column in results.design.settings if column != "noise_std"]
    norms = ["noise_norm", "error_norm"]
    trials = results.table("trials", ["condition", "trial", "method", "label", *shared, *norms])
    n_run = len(trials)
    trials = trials[(trials[norms] > 0).all(axis=1)].reset_index(drop=True)
    if trials.empty:
        slopes = pd.DataFrame(columns=["slope", "lower", "upper", "n"])
        return Drawn(draw_message("Every trial failed."), trials, tables={"slope": slopes})
    others = [axis for axis in results.design.all_axes if axis in shared]
    fits, rows = [], []
    for name, own in _with_looks(trials, others, looks).groupby("name", sort=False):
        slope, half, intercept = _power_law(own["noise_norm"], own["error_norm"])
        fitted = np.exp(intercept) * own["noise_norm"] ** slope
        summary = f"slope {slope:.2f} ± {half:.2f}, " if np.isfinite(slope) else ""
        fits.append(own.assign(fitted=fitted, name=f"{name}: {summary}n = {len(own):,}"))
        interval = {"slope": slope, "lower": slope - half, "upper": slope + half, "n": len(own)}
        rows.append(own[["method", *shared]].iloc[0].to_dict() | interval)
    note = f"{n_run - len(trials):,} of {n_run:,} trials failed." * (n_run > len(trials))
    table = pd.concat(fits)
    values = table.drop(columns=["name", "colour"])
    return Drawn(draw_noise(table, note), values, note, {"slope": pd.DataFrame(rows)})


def _power_law(x: pd.Series, y: pd.Series) -> tuple[float, float, float]:
    """Return the log-log slope, half the width of its confidence interval, and the intercept."""
    if len(x) < 3:
        return np.nan, np.nan, np.nan
    (slope, intercept), covariance = np.polyfit(np.log(x), np.log(y), 1, cov=True)
    return slope, stdtrit(len(x) - 2, (1 + CONFIDENCE) / 2) * covariance[0, 0] ** 0.5, intercept


def _with_looks(table: pd.DataFrame, axes: list[str], looks: Looks) -> pd.DataFrame:
    """Name a series for each method and value of the axes. With no axes it has its own colour."""
    series = looks.levels(table.assign(method=table["label"]), ["method", *axes], named=True)
    colours = [PALETTE[code % len(PALETTE)] for code in series.cat.codes]
    return table.assign(
        name=series.astype(str).str.replace("\n", ", "),
        colour=colours if axes else table["label"].map(looks.colours),
    )

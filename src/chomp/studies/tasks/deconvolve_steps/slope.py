"""How the error grows with the noise."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from chomp.studies.results import Results


def noise_series(results: Results) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield the trials that differ only in their noise level, with what they share."""
    shared = [name for name in results.cells[0].columns if name not in ("condition", "noise_std")]
    trials = results.table("trials").dropna(subset=["noise_norm", "error_norm"])
    for values, group in trials.groupby(shared, dropna=False, sort=False):
        yield dict(zip(shared, values, strict=True)), group


def power_law(trials: pd.DataFrame) -> tuple[float, float, float]:
    """Return the log-log slope, half the width of its 95% interval, and the intercept."""
    if len(trials) < 3:
        return np.nan, np.nan, np.nan
    logs = np.log(trials["noise_norm"]), np.log(trials["error_norm"])
    (slope, intercept), covariance = np.polyfit(*logs, 1, cov=True)
    return slope, stdtrit(len(trials) - 2, 0.975) * covariance[0, 0] ** 0.5, intercept


def slope(results: Results) -> pd.DataFrame:
    """List the slope of each series with its 95% confidence interval."""
    rows = []
    for shared, trials in noise_series(results):
        fitted, half, _ = power_law(trials)
        interval = {"slope": fitted, "lower": fitted - half, "upper": fitted + half}
        rows.append(shared | interval | {"n": len(trials)})
    return pd.DataFrame(rows, columns=None if rows else ["slope", "lower", "upper", "n"])

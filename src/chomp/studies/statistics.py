"""Means with their intervals, and paired differences between methods."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from chomp.io.atomic import atomic_file
from chomp.io.tables import spreadsheet_cell
from chomp.studies.design import Design

CONFIDENCE = 0.95
_ROWS_AT_ONCE = 100_000
_ROUNDING_DIGITS = 6  # a correlation computed in single precision can pass 1 by a hair


def mean_intervals(values: pd.Series, by: Any, limits: tuple[float, float]) -> pd.DataFrame:
    """Return each group's ``mean``, Student's interval for it (``lower``, ``upper``) and ``n``.

    The true mean lies within ``limits``, so cutting the interval there leaves its coverage as it
    is. Limits that the mean itself passes are not this metric's, and are ignored.
    """
    groups = values.groupby(by, sort=False)
    mean, n = groups.mean(), groups.count()
    half = stdtrit(n - 1, (1 + CONFIDENCE) / 2) * groups.std() / np.sqrt(n)
    is_within = mean.round(_ROUNDING_DIGITS).between(*limits)
    lower = (mean - half).mask(is_within & (mean - half < limits[0]), np.minimum(mean, limits[0]))
    upper = (mean + half).mask(is_within & (mean + half > limits[1]), np.maximum(mean, limits[1]))
    return pd.DataFrame({"mean": mean, "lower": lower, "upper": upper, "n": n})


def difference_limits(limits: tuple[float, float]) -> tuple[float, float]:
    """Return the range of the difference between two values within ``limits``."""
    low, high = limits
    return low - high, high - low


def finite_values(trials: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Return the metrics as floats, with NaN for whatever is not a finite number."""
    values = trials.reindex(columns=metrics).apply(pd.to_numeric, errors="coerce").astype(float)
    return values.where(np.isfinite(values))


def reference_rows(trials: pd.DataFrame, reference: str) -> np.ndarray:
    """Return for each row the position of the reference's row on the same trial, or -1."""
    keys = trials["condition"].to_numpy(int) * (int(trials["trial"].max()) + 1) + trials["trial"]
    positions = np.flatnonzero(trials["label"] == reference)
    found = pd.Index(keys.iloc[positions]).get_indexer(keys)
    return np.append(positions, -1)[found]


def less_reference(values: pd.DataFrame, partners: np.ndarray) -> pd.DataFrame:
    """Subtract from each row its partner from `reference_rows`; a row with none gives NaN."""
    return values - np.where(partners[:, None] >= 0, values.to_numpy()[partners], np.nan)


def summarise(trials: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Return the rows of ``summary.csv``: each method's means over the trials that it finished."""
    limits = {metric: design.range_of(metric) for metric in design.metrics}
    values = finite_values(trials, design.metrics)
    return _table(trials, values, trials["status"] != "ok", limits, design)


def differences(trials: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Return the rows of ``differences.csv``: each method less the reference, trial by trial.

    A trial that either of the two failed counts in ``n_failed``, and not in the mean.
    """
    limits = {metric: difference_limits(design.range_of(metric)) for metric in design.metrics}
    partners = reference_rows(trials, design.reference)
    values = less_reference(finite_values(trials, design.metrics), partners)
    failed = trials["status"] != "ok"
    failed = (failed | failed.to_numpy()[partners]) & (partners >= 0)
    others = trials["label"] != design.reference
    return _table(trials[others], values[others], failed[others], limits, design)


def _table(
    trials: pd.DataFrame,
    values: pd.DataFrame,
    failed: pd.Series,
    limits: dict[str, tuple[float, float]],
    design: Design,
) -> pd.DataFrame:
    group = trials.groupby(["condition", "label"], sort=False).ngroup()
    first = trials[~group.duplicated()].reset_index(drop=True)
    named = first[["condition", "method", *design.settings]]
    last = {"n_failed": failed.groupby(group).sum(), "label": first["label"]}
    tables = [
        named.assign(metric=metric, **mean_intervals(values[metric], group, limit), **last)
        for metric, limit in limits.items()
    ]
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def write_statistics(folder: Path, design: Design) -> None:
    """Write ``summary.csv`` and ``differences.csv`` from ``trials.csv``, a block at a time."""
    design = design.model_copy(update={"reference": spreadsheet_cell(design.reference)})
    with (
        atomic_file(folder / "summary.csv") as summary_path,
        atomic_file(folder / "differences.csv") as differences_path,
    ):
        for index, trials in enumerate(_whole_conditions(folder / "trials.csv", design)):
            for path, make in ((summary_path, summarise), (differences_path, differences)):
                make(trials, design).to_csv(path, mode="a", header=index == 0, index=False)


def _whole_conditions(path: Path, design: Design) -> Iterator[pd.DataFrame]:
    """Yield blocks that split no condition. Settings stay text, to be written as they were."""
    text = ["method", "label", "status", *design.settings]
    options: dict[str, Any] = {
        "usecols": ["condition", "trial", *text, *design.metrics],
        "dtype": dict.fromkeys(text, str),
        "keep_default_na": False,
        "na_values": {metric: [""] for metric in design.metrics},
    }
    held: list[pd.DataFrame] = []
    with pd.read_csv(path, chunksize=_ROWS_AT_ONCE, **options) as blocks:
        for block in blocks:
            may_go_on = block["condition"] == block["condition"].iloc[-1]
            if not may_go_on.all():
                yield pd.concat([*held, block[~may_go_on]])
                held = []
            held.append(block[may_go_on])
    yield pd.concat(held)

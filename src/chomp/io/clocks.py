"""Columns that count frames or time, and the frames that they say are missing."""

import re
import warnings
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

NO_CLOCK = "none"
Kind = Literal["time", "counter", "index"]

_TIME_WORDS = {"time", "times", "timestamp", "timestamps", "datetime"}
_TIME_UNITS = {"sec", "secs", "second", "seconds", "ms", "msec"}
_COUNTED = {"frame", "frames", "index", "idx", "slice", "sample", "samples"}
_COUNTS = {"number", "num", "no", "nr", "index", "idx", "id", "count", "counter"}
_SKIP = 1.75  # usual steps: a longer step has skipped a frame
_STEADY = 1.25  # the longest step over the shortest
_MOST_MISSING = 10  # times the rows: a longer gap is a pause, not dropped frames


class Clock(NamedTuple):
    """A column that dates the rows. An ``index`` is pandas' unnamed one, which may start again."""

    name: str
    kind: Kind
    ticks: np.ndarray


def kind_by_name(name: str) -> Kind | None:
    """Return the kind of clock that a column's name announces, as ``Time (s)`` does."""
    if re.fullmatch(r"Unnamed: 0(\.\d+)?", name):  # an index that pandas read and saved again
        return "index"
    words = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if not words or any(map(str.isdigit, words)):
        return None
    first, *rest = words
    is_unit = _TIME_UNITS.issuperset(words) or (first == "t" and {"s", *_TIME_UNITS} >= {*rest})
    if _TIME_WORDS.intersection(words) or is_unit:
        return "time"
    return "counter" if first in _COUNTED and _COUNTS.issuperset(rest) else None


def seconds_in(texts: pd.Series) -> np.ndarray | None:
    """Return dates or times of day in seconds from the first, or None for any other text."""
    filled = texts.dropna()
    if not re.search(r"\d:\d\d|^\d{4}-\d\d-\d\d$", filled.iloc[0]):
        return None
    texts = texts.str.replace(",", ".").str.replace(r"^(?=\d+:\d\d(\.\d*)?$)", "0:", regex=True)
    readers = (
        lambda: pd.to_datetime(texts, format="ISO8601", utc=True),
        lambda: pd.to_timedelta(texts),
        lambda: pd.to_datetime(texts, format="mixed", utc=True),
    )
    for read in readers:
        try:
            with warnings.catch_warnings(action="ignore"):
                times = read()
        except ValueError:
            continue
        return (times - times.dropna().iloc[0]).dt.total_seconds().to_numpy(float, na_value=np.nan)
    return None


def is_steady(clock: Clock) -> bool:
    """Say whether a clock has nothing to tell: it skips no frame, and never starts again."""
    steps = np.diff(clock.ticks)
    return bool(len(steps) and 0 < steps.max() < _STEADY * steps.min())


def check_clock(clock: Clock, may_restart: bool) -> None:
    """Refuse a column that cannot date the rows, and say what to do about it."""
    steps = np.diff(clock.ticks)
    if (gaps := np.flatnonzero(~np.isfinite(clock.ticks))).size:
        fault = f"is empty in row {gaps[0] + 1} of the numbers"
    elif len(steps) and ((steps < 0).mean() > 0.1 or not (steps > 0).any()):
        fault = "does not rise"
    elif (steps < 0).any() and clock.kind != "index" and not may_restart:
        fault = f"goes back after {clock.ticks[(steps < 0).argmax()]:g}"
        raise ValueError(
            f"{clock.name} {fault}. If the rows are trials of the same traces, name those "
            "with `columns`; otherwise save a column for each trace"
        )
    elif (steps == 0).any() and clock.kind == "counter":
        fault = (
            f"repeats {clock.ticks[(steps == 0).argmax()]:g}, as if several traces shared the rows"
        )
    else:
        return
    raise ValueError(
        f"{clock.name} is taken for a clock, but {fault}. Mend it, or give `time_column` as "
        f"another column or '{NO_CLOCK}', and name the traces with `columns`"
    )


def frame_numbers(clock: Clock) -> np.ndarray:
    """Return each row's frame, from 0. Where the clock starts again, the frames just go on."""
    steps = np.diff(clock.ticks)
    strides = np.ones(len(steps))
    if (steps > 0).any():
        are_counts = clock.kind != "time" and not (clock.ticks % 1).any() and steps.min() != 0
        counted = are_counts and not (steps[steps > 0] % steps[steps > 0].min()).any()
        strides = np.maximum(1, steps / steps[steps > 0].min() if counted else _strides(steps))
    if strides.sum() > _MOST_MISSING * len(clock.ticks):
        raise ValueError(
            f"{clock.name} jumps after {clock.ticks[strides.argmax()]:g}, by far more than the "
            "traces last: put each stretch in a file of its own"
        )
    return np.concatenate([[0], strides.cumsum()]).astype(int)


def _strides(steps: np.ndarray) -> np.ndarray:
    """Return how many frames each step of a clock that jitters, or is rounded, stands for."""
    tick = np.median(steps[steps > 0])
    skips = steps > _SKIP * tick
    usual = steps[~skips & (steps >= 0)].mean()
    if (steps != 0).all():  # a frame that was only stamped late is made up for by its neighbour
        around = np.pad(np.where(steps > 0, steps, usual), 1, constant_values=usual)
        skips &= steps + np.minimum(around[:-2], around[2:]) > 2.5 * usual
    # Times rounded to a unit near the frame period step by one unit or two, and skip nothing.
    is_unit = np.isclose(np.log10(tick), np.rint(np.log10(tick)), atol=1e-3)
    if is_unit and np.isclose(steps, 2 * tick, rtol=1e-3).mean() > 0.1:
        skips &= steps > 2.5 * tick
        usual = steps[~skips & (steps >= 0)].mean()
    return np.where(skips, np.rint(steps / usual), 1)

"""Choose the traces among a table's columns, by name or place, and put them on their frames."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import takewhile

import numpy as np
import pandas as pd

from chomp.io.clocks import (
    NO_CLOCK,
    Clock,
    Kind,
    check_clock,
    frame_numbers,
    is_steady,
    kind_by_name,
    seconds_in,
)
from chomp.io.text_table import Table

TRACE_LABEL = re.compile(
    r"(cell|roi|neuron|trace|unit|variable|label|name|id)([ _]?(id|name|number))?", re.IGNORECASE
)
_IMAGEJ_COLUMN = re.compile(
    r"(Mean|Area|StdDev|Mode|Min|Max|XM?|YM?|Perim\.|BX|BY|Width|Height|Major|Minor|Angle|Circ\."
    r"|Feret(?:X|Y|Angle)?|MinFeret|(?:Raw)?IntDen|Median|Skew|Kurt|%Area|Ch|Slice|Frame|AR|Round"
    r"|Solidity|M(?:in|ax)Thr)(\d*|\(.*\))",
    re.IGNORECASE,
)
_FEWEST_TICKS = 10  # fewer values may rise or repeat by chance
_WIDEST_LONG_TABLE = 40  # a row for each trace and frame, with all of ImageJ's measures
_ROWS_LOOKED_AT = 10_000


@dataclass(frozen=True)
class TraceTable:
    """Traces shaped ``(n_frames, n_traces)``, their names, and what the reader made of the file."""

    values: np.ndarray
    names: list[str]
    notes: list[str]
    time_step: float | None = None
    """How far the column of times advances in a frame, in its own units."""
    breaks: list[int] = field(default_factory=list)
    """The frames at which the file's clock starts again."""


def choose_traces(
    table: Table, *, columns: Sequence[str] | None, time_column: str | None, is_text: bool
) -> TraceTable:
    """Apply the rules in docs/files.md. Only a text table has a clock without being told."""
    n_columns = table.values.shape[1]
    names = [name or str(n) for n, name in enumerate(table.names or [""] * n_columns)]
    chosen = None if columns is None else _find_columns(columns, names, "columns")
    unused = unused_columns(table) if is_text else {}
    candidates = [n for n in range(n_columns) if n not in (chosen or ()) and n not in unused]
    kinds = _clock_columns(table, candidates) if is_text and time_column != NO_CLOCK else {}
    if time_column not in (None, NO_CLOCK):
        place, *others = _find_columns([time_column], names, "time_column")
        if others:
            raise ValueError(f"`time_column` {time_column!r} names several columns")
        unused |= {n: "a count of frames or time" for n in kinds if n != place}
        kinds = {place: kinds.get(place, "time")}
    if chosen is None:
        chosen = [n for n in candidates if n not in {*kinds, *unused, *table.texts}]
        if is_text:
            _check_one_row_a_frame(table, names, kinds)
        if is_text and time_column is None and {*kinds.values()} <= {"index"} and len(chosen) > 1:
            unnamed = [n for n in chosen if table.names and not table.names[n]]
            for place in (chosen[0], *unnamed):
                _check_is_no_clock(table, place, names)
    _check_usable(table, chosen, names)

    why = dict.fromkeys(range(n_columns), "not chosen") | dict.fromkeys(table.texts, "text")
    why |= unused | dict.fromkeys(kinds, "a count of frames or time")
    notes = [*table.notes, *_left_out(table, why, set(chosen))]
    is_range = chosen == [*range(chosen[0], chosen[-1] + 1)]  # which needs no copy
    values = table.values[:, slice(chosen[0], chosen[-1] + 1) if is_range else chosen]
    # Of several times, such as `time` and `last_reward_time`, the plainest dates the rows.
    times = sorted((n for n in kinds if kinds[n] == "time"), key=lambda n: len(names[n]))
    clocks = [_clock(table, place, kind) for place, kind in kinds.items() if place not in times[1:]]
    found = TraceTable(values, _distinct([names[n] for n in chosen]), notes)
    return _on_frames(found, clocks, may_restart=columns is not None) if clocks else found


def listed(names: Sequence[str], most: int = 6) -> str:
    """Return the names for a message: all of a few, or the first and last of many."""
    return ", ".join(names if len(names) <= most else [*names[: most - 2], "...", names[-1]])


def _find_columns(wanted: Sequence[str], names: list[str], argument: str) -> list[int]:
    """Each item is a name, a pattern such as ``cell*``, or places such as ``2-5``, from 0."""
    found: list[int] = []
    for item in map(str, wanted):
        places = [n for n, name in enumerate(names) if name == item]
        places = places or [n for n, name in enumerate(names) if fnmatchcase(name, item)]
        span = re.fullmatch(r"(\d+)(?:-(\d+))?", item)
        if not places and span and (last := int(span[2] or span[1])) < len(names):
            places = [*range(int(span[1]), last + 1)]
        if not places:
            raise ValueError(f"`{argument}` names {item!r}, but the columns are {listed(names)}")
        found += places
    return list(dict.fromkeys(found))


def unused_columns(table: Table) -> dict[int, str]:
    """Return the columns that only pad the table, and ImageJ's measures other than the mean."""
    names = table.names or []
    unnamed = [n for n, name in enumerate(names) if not name] if names else [-1]
    unused = {
        place: "empty"
        for n in unnamed
        if (place := n % table.values.shape[1]) not in table.texts
        and np.isnan(table.values[:, place]).all()
    }
    measures = {
        n: match for n, name in enumerate(names) if (match := _IMAGEJ_COLUMN.fullmatch(name))
    }
    rois = {match[2] for match in measures.values() if match[1].lower() == "mean"}
    return unused | {
        n: "ImageJ's other measures"
        for n, match in measures.items()
        if match[1].lower() != "mean" and match[2] in rois and not kind_by_name(names[n])
    }


def _clock_columns(table: Table, candidates: list[int]) -> dict[int, Kind]:
    names = table.names or [""] * table.values.shape[1]
    kinds = {n: kind for n in candidates if (kind := kind_by_name(names[n]))}
    if candidates and candidates[0] in table.texts and "time" not in kinds.values():
        kinds[candidates[0]] = "time"
    if table.names:  # pandas leaves the levels of its index unnamed
        levels = takewhile(lambda n: not names[n], range(len(names)))
        kinds |= {n: "index" for n in levels if n in candidates and n not in table.texts}
    is_dated = {
        n: seconds_in(table.texts[n].dropna()[:1]) is not None for n in kinds.keys() & table.texts
    }
    return {n: kind for n, kind in kinds.items() if is_dated.get(n, True)}


def _clock(table: Table, place: int, kind: Kind) -> Clock:
    name = repr(table.names[place]) if table.names and table.names[place] else f"column {place}"
    if place in table.faults:
        raise ValueError(f"{name}, {table.faults[place]}")
    ticks = seconds_in(table.texts[place]) if place in table.texts else table.values[:, place]
    if ticks is None:
        raise ValueError(f"{name} holds something other than dates or times")
    return Clock(name, kind, ticks.astype(float, copy=False))


def _check_is_no_clock(table: Table, place: int, names: list[str]) -> None:
    values = table.values[:_ROWS_LOOKED_AT, place]
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) >= _FEWEST_TICKS - 1 and (steps > 0).mean() > 0.25 >= 10 * (steps < 0).mean():
        raise ValueError(
            f"column {place} rises as a clock does, but is not named as one. Give `time_column` "
            f"as {names[place]!r} if it counts frames or time, or as '{NO_CLOCK}' if it is a trace"
        )


def _check_one_row_a_frame(table: Table, names: list[str], clocks: Container[int]) -> None:
    """Refuse a table in which a column says which trace each row belongs to."""
    for place in (n for n in range(min(len(names), _WIDEST_LONG_TABLE)) if n not in clocks):
        if (np.modf(table.values[:_ROWS_LOOKED_AT, place])[0] > 0).any():
            continue  # labels are text or whole numbers
        labels = table.texts.get(place, pd.Series(table.values[:, place], copy=False))
        if labels.iloc[-4:].dropna().tolist() == ["Mean", "SD", "Min", "Max"]:
            raise ValueError("its last four rows are ImageJ's summary, not frames: delete them")
        n_traces = _count_in_turn(labels)
        if TRACE_LABEL.fullmatch(names[place]):
            if place in table.texts:  # ImageJ's are image:ROI:frame
                labels = labels.str.replace(r"(?<=:)(.+?):.*", r"\1", regex=True)
            counts = labels.value_counts()
            if counts.min() >= max(_FEWEST_TICKS, 0.9 * counts.max()):
                n_traces = len(counts)
        if n_traces > 1:
            raise ValueError(
                f"column {names[place]!r} suggests that {n_traces:,} traces share its rows. "
                "Save a column for each trace (in ImageJ, tick 'One row per slice'), or name the "
                "traces with `columns` if each row is a frame"
            )


def _count_in_turn(labels: pd.Series) -> int:
    """Return the number of labels, if they come round again and again in one order; else 0."""
    codes, distinct = pd.factorize(labels.iloc[:_ROWS_LOOKED_AT])
    in_turn = np.arange(len(codes)) % max(1, len(distinct))
    return len(distinct) * (len(codes) >= 2 * len(distinct) and bool((codes == in_turn).all()))


def _check_usable(table: Table, chosen: list[int], names: list[str]) -> None:
    if not chosen:
        raise ValueError(f"none of its columns ({listed(names)}) is a trace")
    for place in chosen:
        if place in table.texts or place in table.faults:
            fault = table.faults.get(place, "holds text")
            raise ValueError(f"column {names[place]!r}, {fault}")


def _left_out(table: Table, why: dict[int, str], chosen: set[int]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for place, reason in why.items():
        if place not in chosen:
            name = table.names[place] if table.names else ""
            groups.setdefault(reason, []).append(name or f"column {place}")
    return [f"Left out as {reason}: {listed(names)}." for reason, names in groups.items()]


def _on_frames(found: TraceTable, clocks: list[Clock], *, may_restart: bool) -> TraceTable:
    """Make room for the frames that a clock skips, going by the clock that skips the most."""
    if all(map(is_steady, clocks)):
        spans = (clock.ticks[-1] - clock.ticks[0] for clock in clocks if clock.kind == "time")
        return replace(found, time_step=next((s / (len(found.values) - 1) for s in spans), None))
    values, notes = found.values, [*found.notes]
    is_dated = np.isfinite([clock.ticks for clock in clocks]).any(axis=0)
    if not is_dated.all():
        is_kept = is_dated | np.isfinite(values).any(axis=1)  # the others pad the table
        values = values[is_kept]
        clocks = [clock._replace(ticks=clock.ticks[is_kept]) for clock in clocks]
    for clock in clocks:
        check_clock(clock, may_restart)
    frames = max(map(frame_numbers, clocks), key=lambda frames: frames[-1])
    if n_skipped := frames[-1] + 1 - len(values):
        spaced = np.full((frames[-1] + 1, values.shape[1]), np.nan)
        spaced[frames] = values
        values = spaced
        notes.append(f"The clock skips {n_skipped:,} frames, which count as missing.")

    restarts = np.all([np.diff(clock.ticks) < 0 for clock in clocks], axis=0)
    breaks = frames[1:][restarts].tolist()
    if breaks:
        notes.append(f"The clock starts again at frame {listed([*map(str, breaks)])}: a break.")
    steps = (np.diff(clock.ticks) for clock in clocks if clock.kind == "time")
    step = next((s[s >= 0].sum() / max(1, np.diff(frames)[s >= 0].sum()) for s in steps), None)
    return TraceTable(values, found.names, notes, step, breaks)


def _distinct(names: list[str]) -> list[str]:
    """Number the traces that share a name."""
    taken: dict[str, None] = {}
    for index, name in enumerate(names):
        while name in taken:
            name = f"{name} ({index})"
        taken[name] = None
    return list(taken)

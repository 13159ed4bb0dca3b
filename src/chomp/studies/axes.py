"""The values of a sweep's axes, and their combinations."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from chomp.studies.schema import Sweep
from chomp.studies.settings import unknown

MOST_SERIES = 200_000  # combinations of a condition and a method


class Spaced(float):
    """A value from a range, which a setting that counts something takes rounded."""


def axis_values(given: Any) -> list[Any]:
    """Return the values of a list, or of ``{linear: [first, last, n]}`` or ``{log: ...}``."""
    if isinstance(given, list) and given:
        return given
    if not isinstance(given, dict) or len(given) != 1:
        raise ValueError(f"give a list of values, or a linear or log range, not {given!r}")
    ((kind, limits),) = given.items()
    if kind not in ("linear", "log"):
        raise unknown("range", kind, ("linear", "log"))
    match limits:
        case [int() | float() as first, int() | float() as last, int(n)] if 2 <= n <= MOST_SERIES:
            fractions = [index / (n - 1) for index in range(n)]
        case _:
            raise ValueError(f"a range is [first, last, 2 to {MOST_SERIES} values], not {limits!r}")
    if kind == "linear":
        values = [first * (1 - fraction) + last * fraction for fraction in fractions]
    elif min(first, last) > 0:
        values = [first * (last / first) ** fraction for fraction in fractions]
    else:
        raise ValueError(f"a log range needs positive ends, not {limits!r}")
    # Rounded, so that a longer or finer range repeats these values exactly and reuses their trials.
    return [Spaced(f"{value:.12g}") for value in values]


def axis_groups(sweep: Sweep) -> list[list[str]]:
    """Return the axes in groups that advance together, in the order of the file."""
    group_of = {axis: [axis] for axis in sweep.axes}
    for axis, count in Counter(itertools.chain(*sweep.paired)).items():
        if axis not in sweep.axes:
            raise unknown("paired axis", axis, sweep.axes)
        if count > 1:
            raise ValueError(f"the axis {axis!r} is paired more than once")
    group_of |= {axis: group for group in sweep.paired for axis in group}
    return [list(group) for group in dict.fromkeys(map(tuple, group_of.values()))]


def product(groups: Sequence[Mapping[str, list[Any]]]) -> Iterator[dict[str, Any]]:
    """Yield each combination of the groups, within which the axes advance together."""
    for group in groups:
        if len({len(values) for values in group.values()}) > 1:
            lengths = ", ".join(f"{axis} has {len(values)}" for axis, values in group.items())
            raise ValueError(f"paired axes need as many values each, but {lengths}")
    rows = [list(zip(*group.values(), strict=True)) for group in groups]
    check_size(math.prod(map(len, rows)))
    names = list(itertools.chain(*groups))
    for choice in itertools.product(*rows):
        yield dict(zip(names, itertools.chain(*choice), strict=True))


def check_size(n_series: int) -> None:
    """Refuse a sweep with too many combinations of a condition and a method."""
    if n_series > MOST_SERIES:
        raise ValueError(
            f"{n_series:,} or more combinations of conditions and methods; "
            f"a sweep may hold {MOST_SERIES:,}"
        )

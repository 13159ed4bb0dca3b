"""Ticks whose labels never touch, at whatever size their panel ends up."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    Locator,
    LogLocator,
    MaxNLocator,
    NullLocator,
)

from chomp.plots.text import POINTS_PER_INCH, font, text_height, text_width

_GAP_POINTS = 4
_LEAST_LOG_RATIO = 4
_MOST_TICKS_AT_VALUES = 8
_ROUND_STEPS = (1, 2, 5, 10)


class _Thinned(Locator):
    """Every n-th of another locator's ticks, for the least n that leaves their labels room."""

    def __init__(
        self, axis: Axis, offered: Locator, label: Callable[[float], str], *, is_rotated: bool
    ) -> None:
        offered.set_axis(axis)
        self._offered, self._label = offered, label
        self._is_x = axis is axis.axes.xaxis
        self._font = font("xtick.labelsize" if self._is_x else "ytick.labelsize")
        self._runs_along = self._is_x and not is_rotated
        self._least_step, self._last_step = 1, 0

    def _size(self, tick: float) -> float:
        if self._runs_along:
            return text_width(self._label(tick), self._font) + _GAP_POINTS
        return text_height(self._label(tick), self._font)

    def __call__(self) -> Any:
        axis: Any = self.axis
        ticks = np.asarray(self._offered(), float)
        scale = axis.get_transform().transform
        low, high = scale(np.asarray(axis.get_view_interval()))
        shares = (scale(ticks) - low) / (high - low)
        is_inside = (shares > -1e-9) & (shares < 1 + 1e-9)
        pixels = axis.axes.bbox.width if self._is_x else axis.axes.bbox.height
        centres = shares[is_inside] * pixels * POINTS_PER_INCH / axis.figure.dpi
        ticks = ticks[is_inside]
        sizes = np.array([self._size(tick) for tick in ticks])

        def fits(step: int) -> bool:
            gaps, kept = np.abs(np.diff(centres[::step])), sizes[::step]
            return bool(np.all(gaps >= (kept[1:] + kept[:-1]) / 2))

        step = next(filter(fits, itertools.count(self._least_step)))
        # More labels can make the layout narrow the panel, and fewer widen it again, without end.
        if self._last_step and step > self._last_step:
            self._least_step = self._last_step + 1
        self._last_step = step
        return ticks[::step]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self._offered.nonsingular(v0, v1)


class _RoundOnLogScale(LogLocator):
    """Powers of ten; over a short range, round numbers between them too."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        decades = abs(np.log10(vmax / vmin))
        if decades < 0.8:
            ticks = np.asarray(MaxNLocator(4, steps=_ROUND_STEPS).tick_values(vmin, vmax))
            return ticks[ticks > 0]
        subs = (1, 2, 5) if decades < 1.5 else (1, 3) if decades < 2.5 else (1,)
        return LogLocator(subs=subs, numticks=100).tick_values(vmin, vmax)


class _RoundOnLinearScale(MaxNLocator):
    """matplotlib's ticks, with a zero that is exactly zero."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = np.asarray(super().tick_values(vmin, vmax))
        return np.where(np.abs(ticks) < 1e-9 * abs(vmax - vmin), 0, ticks)


def number_text(number: float) -> str:
    """Return a tick's label, such as ``10,000``, ``−0.25`` or ``1e−6``."""
    text = f"{number:,.10g}" if abs(number) < 1e7 else f"{number:.6g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("-", "−")


def number_ticks(axis: Axis, values: Sequence[float] = ()) -> None:
    """Put ticks at ``values`` if those are few and short, and otherwise at round numbers."""
    offered: Locator
    if 0 < len(values) <= _MOST_TICKS_AT_VALUES and _are_tidy(axis, values):
        offered = FixedLocator(sorted(values))
    elif axis.get_scale() == "log":
        offered = _RoundOnLogScale()
    else:
        offered = _RoundOnLinearScale(6, steps=_ROUND_STEPS, min_n_ticks=3)
    _set(axis, offered, number_text)


def _are_tidy(axis: Axis, values: Sequence[float]) -> bool:
    """Say whether the values are short numbers, spread evenly enough to label them all."""
    steps = np.diff(axis.get_transform().transform(np.sort(values)))
    is_short = all(value == float(f"{value:.2g}") or float(value).is_integer() for value in values)
    return is_short and (len(steps) == 0 or steps.min() >= steps.max() / 3)


def level_ticks(axis: Axis, labels: Sequence[str], *, is_rotated: bool = False) -> None:
    """Label the positions 0, 1, 2 and so on."""

    def label(position: float) -> str:
        return labels[round(position)] if 0 <= round(position) < len(labels) else ""

    _set(axis, FixedLocator(range(len(labels))), label, is_rotated=is_rotated)
    if is_rotated:
        axis.set_tick_params(labelrotation=90)


def _set(
    axis: Axis, offered: Locator, label: Callable[[float], str], *, is_rotated: bool = False
) -> None:
    axis.set_major_locator(_Thinned(axis, offered, label, is_rotated=is_rotated))
    axis.set_major_formatter(FuncFormatter(lambda tick, _: label(tick)))
    axis.set_minor_locator(NullLocator())


def suits_log_scale(values: Sequence[float]) -> bool:
    """Say whether the values span a wide range, and are spaced more evenly on a log scale."""
    ordered = np.unique(values)
    if len(ordered) < 3 or ordered[0] <= 0 or ordered[-1] < _LEAST_LOG_RATIO * ordered[0]:
        return False
    steps, log_steps = np.diff(ordered), np.diff(np.log(ordered))
    return bool(log_steps.std() / log_steps.mean() <= steps.std() / steps.mean())

"""What every localisation method returns, and the settings that they share."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from chomp.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from chomp.chunks import Frames

_AXIS_NAMES = {1: ["position"], 2: ["row", "column"], 3: ["plane", "row", "column"]}
_MOST_LISTED = 5


@dataclass(frozen=True, eq=False)
class Allowances:
    """Where the frames departed from the model. The last two are judged only by refit's test.

    Attributes
    ----------
    frames_set_aside : (n,)
        Outlying frames, such as flashes and dropped frames.
    pixels_set_aside : (n, n_dims)
        Hot, flickering and stuck pixels.
    shared_light
        Whether light that the whole field shares, such as bleaching or flicker, was removed.
    uneven_background
        Whether the background is not flat, so that a source's mean counted for less.
    correlated_pixels
        Whether the noise of nearby pixels is correlated.
    frames_per_sample
        How many frames were worth one independent frame.
    """

    frames_set_aside: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    pixels_set_aside: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.int64))
    shared_light: bool = False
    uneven_background: bool = False
    correlated_pixels: bool = False
    frames_per_sample: float = 1.0

    def describe(self) -> list[str]:
        """Return a sentence for each allowance that was made."""
        pixels = [f"({', '.join(map(str, pixel))})" for pixel in self.pixels_set_aside.tolist()]
        sentences = [
            _set_aside("frame", list(map(str, self.frames_set_aside))),
            _set_aside("pixel", pixels),
            self.shared_light * "Removed light that the whole field shares.",
            self.uneven_background * "The background is uneven, so means counted for less.",
            self.correlated_pixels * "Allowed for noise that nearby pixels share.",
            (self.frames_per_sample > 1)
            * f"Allowed for slow noise: {self.frames_per_sample:.1f} frames counted as one.",
        ]
        return list(filter(None, sentences))


def _set_aside(noun: str, names: list[str]) -> str:
    listed = ", ".join(names[:_MOST_LISTED]) + ", …" * (len(names) > _MOST_LISTED)
    return f"Set aside {counted(len(names), f'outlying {noun}')}: {listed}." if names else ""


@dataclass(frozen=True, eq=False, repr=False)
class Sources(Result):
    """Sources found in a field, best first.

    Attributes
    ----------
    locations : (n, n_dims)
        0-based centres of patches, in whole pixels.
    scores : (n,)
        The method's own measure of each source.
    noise_std
        The noise level that was given or estimated: one value, or one a pixel.
    positions : (n, n_dims)
        The centres between pixels. They equal ``locations`` if the atoms are not smooth.
    allowances
        What was set aside or allowed for.
    basis, time_courses, settings
        What ``chomp localise`` stored beside the sources; otherwise None.
    """

    locations: np.ndarray
    scores: np.ndarray
    noise_std: float | np.ndarray
    positions: np.ndarray
    allowances: Allowances
    basis: np.ndarray | None = field(default=None, kw_only=True)
    time_courses: np.ndarray | None = field(default=None, kw_only=True)
    settings: dict[str, Any] | None = field(default=None, kw_only=True)

    def columns(self) -> dict[str, np.ndarray]:
        """Return the columns of ``sources.csv``."""
        n_dims = self.locations.shape[1]
        names = _AXIS_NAMES.get(n_dims, [f"axis_{axis}" for axis in range(n_dims)])
        return {
            "source": np.arange(len(self.scores)),
            **dict(zip(names, self.locations.T, strict=True)),
            "score": self.scores,
            **{f"subpixel_{name}": self.positions[:, axis] for axis, name in enumerate(names)},
        }

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each source."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def save(self, path: str | Path) -> None:
        """Write an HDF5 file that `chomp.load` opens."""
        from chomp.io.sources_file import save_sources

        save_sources(path, self)

    def plot(self, frames: "Frames | ArrayLike | None" = None) -> "Figure":
        """Mark the sources, over the mean and standard deviation of any ``frames`` given."""
        from chomp.plots.sources import draw_sources

        return draw_sources(self, frames)

    def _headline(self) -> str:
        return "\n  ".join([counted(len(self.scores), "source"), *self.allowances.describe()])


@dataclass(frozen=True, eq=False, repr=False)
class RefitSources(Sources):
    """`Sources`, with the level that the pixels sit on: its average, if it is uneven."""

    background: float


@dataclass(frozen=True, eq=False, repr=False)
class LassoSources(Sources):
    """`Sources`, with the solver's report. ``duality_gap`` is relative to ``objective``."""

    penalty: float
    objective: float
    duality_gap: float
    n_iterations: int
    converged: bool


def check_stop(n_sources: int | None, false_alarm_rate: float, n_positions: int) -> None:
    """Refuse a count or a false-alarm rate that cannot be met."""
    if n_sources is not None and (
        not isinstance(n_sources, int | np.integer) or not 0 <= n_sources <= n_positions
    ):
        raise ValueError(
            f"`n_sources` must be a whole number from 0 to the {n_positions} positions "
            f"of the field, not {n_sources!r}"
        )
    if not 0 < false_alarm_rate < 1:
        raise ValueError(f"`false_alarm_rate` must lie between 0 and 1, not {false_alarm_rate}")


def check_positive(**settings: float | None) -> None:
    """Refuse a setting that is given but is not one positive, finite number."""
    for name, value in settings.items():
        if value is not None and (np.ndim(value) or not 0 < value < math.inf):
            shown = "an array" if np.ndim(value) else value
            raise ValueError(f"`{name}` must be one positive, finite number, not {shown}")

"""What every localisation method returns, and the settings that they share."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Sources:
    """Sources found in a field, best first.

    Attributes
    ----------
    locations : (n, n_dims)
        0-based centres of patches.
    scores : (n,)
        The method's own measure of each source.
    noise_std
        The noise level that was given or estimated: one value, or one a pixel.
    """

    locations: np.ndarray
    scores: np.ndarray
    noise_std: float | np.ndarray


def check_stop(n_sources: int | None, false_alarm_rate: float, n_positions: int) -> None:
    """Refuse a count or a false-alarm rate that cannot be met."""
    if n_sources is not None and (
        not isinstance(n_sources, int | np.integer) or not 0 <= n_sources <= n_positions
    ):
        raise ValueError(
            f"n_sources must be a whole number from 0 to the {n_positions} positions "
            f"of the field, not {n_sources!r}"
        )
    if not 0 < false_alarm_rate < 1:
        raise ValueError(f"false_alarm_rate must lie between 0 and 1, not {false_alarm_rate}")


def check_positive(**settings: float | None) -> None:
    """Refuse a setting that is given but is not one positive, finite number."""
    for name, value in settings.items():
        if value is not None and (np.ndim(value) or not 0 < value < math.inf):
            shown = "an array" if np.ndim(value) else value
            raise ValueError(f"{name} must be one positive, finite number, not {shown}")

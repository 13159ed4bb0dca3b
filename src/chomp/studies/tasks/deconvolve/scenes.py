"""The simulated scene."""

from typing import Any

import numpy as np

from chomp.simulation.calcium import simulate_calcium
from chomp.studies.contract import Later

_KNOWN = ("frame_rate", "decay_time_s", "rise_time_s", "noise_std")


def simulated(rng: np.random.Generator, **settings: Any) -> dict[str, Any]:
    """Return the traces of ``chomp.simulate_calcium``, with all that lies behind them."""
    truth = simulate_calcium(rng, **settings)
    return {
        "traces": truth.traces,
        "spike_times": Later(lambda: spike_times(truth.spikes, settings["frame_rate"])),
        "spike_counts": truth.spikes,
        "clean": truth.baseline + truth.calcium,
        **{key: settings[key] for key in _KNOWN},
    }


def spike_times(counts: np.ndarray, frame_rate: float) -> list[np.ndarray]:
    """Date the spikes that first show in frame k to the middle of the interval before it."""
    middles = (np.arange(len(counts)) - 0.5) / frame_rate
    return [np.repeat(middles, column.astype(int)) for column in counts.T]

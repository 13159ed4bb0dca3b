"""The scene ``files``: recorded neurons whose spikes are known."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np


def count_samples(path: Path) -> list[int]:
    """Return the number of frames that a file has of each neuron."""
    if not (path.is_file() and h5py.is_hdf5(path)):
        raise ValueError(f"{path} is not an HDF5 file")
    with h5py.File(path, locking=False) as file:
        return [sum(len(group["dff"]) for group in groups) for groups in _neurons(file)]


def files(rng: np.random.Generator, *, trial: int, path: str) -> dict[str, Any]:
    """Return one neuron as one trace, with its recordings joined end to end.

    Their rates can differ a little. ``spike_times`` are by the clock of the joined trace, and the
    keys ``part_…`` describe each recording as it is stored.
    """
    with h5py.File(path, locking=False) as file:
        groups = _neurons(file)[trial]
        traces = [group["dff"][:].astype(float) for group in groups]
        times = [group["spike_times"][:].astype(float) for group in groups]
        rates = np.array([group.attrs["frame_rate"] for group in groups], float)
    starts = np.cumsum([0, *map(len, traces[:-1])])
    frames = [start + own * rate for start, own, rate in zip(starts, times, rates, strict=True)]
    return {
        "traces": np.concatenate(traces)[:, None],
        "frame_rate": float(rates.mean()),
        "spike_times": [np.concatenate(frames) / rates.mean()],
        "part_starts": starts,
        "part_frame_rates": rates,
        "part_spike_times": times,
    }


def _neurons(file: h5py.File) -> list[list[h5py.Group]]:
    """Gather the recordings by their attribute ``neuron``. One without it stands alone."""
    neurons = defaultdict(list)
    for name, group in file.items():
        has_series = isinstance(group, h5py.Group) and all(
            getattr(group.get(key), "ndim", 0) == 1 for key in ("dff", "spike_times")
        )
        if not (has_series and "frame_rate" in group.attrs):
            raise ValueError(
                f"{file.filename}: {name} must be a group with the one-dimensional datasets dff "
                "and spike_times, and the attribute frame_rate"
            )
        neurons[str(group.attrs.get("neuron", f"/{name}"))].append(group)
    if not neurons:
        raise ValueError(f"{file.filename} holds no recordings")
    return list(neurons.values())

"""The scene of one movie, in files or simulated."""

from typing import Any

import numpy as np

from chomp.io.movie import open_movie
from chomp.io.regions import read_centres
from chomp.recording.settings import ReadingSettings
from chomp.simulation.movies import simulate_movie
from chomp.studies.contract import Later, seed_of


def movie(
    rng: np.random.Generator, *, recording: dict[str, Any] | None, simulation: dict[str, Any] | None
) -> dict[str, Any]:
    """Return the movie and what is known of it. ``renderer`` makes frames as they are sliced."""
    if recording is None:
        assert simulation is not None
        truth = simulate_movie(**simulation, seed=seed_of(rng))
        known = {key: getattr(truth, key) for key in ("locations", "calcium", "spikes", "active")}
        known |= {key: simulation[key] for key in ("frame_rate", "diameter")}
        return known | {"movie": Later(lambda: truth[:]), "renderer": truth}

    def opened() -> Any:
        return open_movie(
            recording["parts"], **{k: recording[k] for k in ReadingSettings.model_fields}
        )

    def frames() -> np.ndarray:
        with opened() as stored:
            return stored[:]

    known = {key: recording[key] for key in ("frame_rate", "diameter")}
    if recording["labels"]:
        with opened() as stored:
            known["locations"] = read_centres(recording["labels"], stored.shape[1:])
    return known | {"movie": Later(frames)}

"""How a cell finder is called, and how the answer of our own stages is read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from chomp.io.cells_file import CellsFile
from chomp.studies.contract import Contract, Later, LazyDict, as_array, as_locations, as_positive
from chomp.studies.store import FAILURE, Record


def failure_in(path: Path) -> str | None:
    """Return why a stage's file holds no results, if it does not."""
    with h5py.File(path, locking=False) as file:
        return file.attrs.get(FAILURE)


class FindCells(Contract):
    """``f(movie, frame_rate=, diameter=)`` returns ``locations``, as rows and columns."""

    scene_keys = ("movie", "frame_rate", "diameter", "locations")
    data = ("movie",)
    keywords = ("frame_rate", "diameter")
    answer = "locations"
    kept = ("active", "mean_image")

    def check_truth(self, truth: LazyDict) -> None:
        movie = truth["movie"][:] if hasattr(truth["movie"], "shape") else truth["movie"]
        truth["movie"] = as_array(
            "movie", movie, "(n_frames, rows, columns)", lambda x: x.ndim == 3
        )
        truth["frame_rate"] = as_positive("frame_rate", truth["frame_rate"])
        truth["diameter"] = as_positive("diameter", truth["diameter"])
        truth["locations"] = as_locations(truth["locations"], 2)

    def checked_answer(self, answer: Any, data: Any, truth: LazyDict) -> np.ndarray:
        return as_locations(answer, 2)

    def read_answer(self, path: Path) -> Mapping[str, Any]:
        if reason := failure_in(path):
            return {FAILURE: reason}

        def dff() -> np.ndarray:
            with CellsFile(path) as results:
                return np.hstack([plane["dff"][:] for plane in results.planes])

        with CellsFile(path) as results:
            cells = [plane.cells for plane in results.planes]
            found: Record = {
                "locations": np.concatenate([each.locations for each in cells]),
                "active": np.concatenate([each.active for each in cells]),
                "event_counts": np.concatenate([plane.n_events for plane in results.planes]),
                "mean_image": cells[0].mean_image,
                "warnings": " ".join(results.warnings),
            }
        return found | {"dff": Later(dff)}


CONTRACT = FindCells()

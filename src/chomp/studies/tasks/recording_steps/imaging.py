"""The steps that read the movie."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import fields
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from chomp.imaging.cells import find_cells
from chomp.imaging.extraction import extract_traces
from chomp.imaging.motion import Registration
from chomp.imaging.results import Cells
from chomp.io.cells_file import CELLS_FILE, write_cells
from chomp.io.movie import open_movie
from chomp.recording.detection import find_motion, read_shapes
from chomp.simulation.movies import simulate_movie
from chomp.studies.trial import Record, Trial

_MASK_PARTS = ("data", "indices", "indptr")


@contextmanager
def _movie(trial: Trial) -> Iterator[Any]:
    source = trial.settings["source"]
    if "simulation" in source:
        yield simulate_movie(**source["simulation"], seed=trial.seed)
    else:
        with open_movie(**source) as movie:
            yield movie


def register(trial: Trial) -> Record:
    """Return the movie's shifts and correlations."""
    settings = {key: trial.settings[key] for key in ("correct_motion", "max_shift")}
    with _movie(trial) as movie:
        motion = find_motion(movie, **settings)
    return {"shifts": motion.shifts, "correlations": motion.correlations}


def find(trial: Trial) -> Record:
    """Return the fields of `Cells`, with the masks in their sparse parts."""
    settings = trial.settings
    with _movie(trial) as movie:
        cells = find_cells(
            movie,
            shifts=np.array(trial.inputs["motion"]["shifts"]),
            **{key: settings[key] for key in ("frame_rate", "diameter", "threshold")},
            **read_shapes(movie.shape[1:], basis=settings["basis"], examples=settings["examples"]),
        )
    record = dict(vars(cells))
    masks, record["shifts"] = record.pop("masks"), record.pop("motion").shifts
    return record | {part: getattr(masks, part) for part in _MASK_PARTS}


def extract(trial: Trial) -> Record:
    """Write the cells and their traces into the trial's folder."""
    # Records are read-only, and numba would compile its kernels again for such arrays.
    found = deepcopy(trial.inputs["cells"])
    shape = len(found["scores"]), found["mean_image"].size
    found["masks"] = csr_array(tuple(found[part] for part in _MASK_PARTS), shape=shape)
    found["motion"] = Registration.rigid(found["shifts"])
    cells = Cells(**{field.name: found[field.name] for field in fields(Cells)})
    reading = {key: value for key, value in trial.settings["source"].items() if key != "parts"}
    trial.folder.mkdir()
    with _movie(trial) as movie:
        write_cells(
            trial.folder / CELLS_FILE,
            cells,
            extract_traces(movie, cells),
            correlations=trial.inputs["motion"]["correlations"],
            excluded=getattr(movie, "excluded", np.zeros(movie.shape[0], bool)),
            name=trial.settings["name"],
            files=getattr(movie, "files", []),
            settings=reading | trial.settings["detection"],
        )
    return {}

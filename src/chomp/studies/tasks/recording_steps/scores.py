"""The one step that sees labels and simulated truth."""

import numpy as np

from chomp.imaging.scores import score_cells
from chomp.io.cells_file import CELLS_FILE, CellsFile
from chomp.io.regions import read_centres
from chomp.simulation.movies import simulate_movie
from chomp.studies.trial import Record, Trial


def run(trial: Trial) -> Record:
    """Count the cells and events, and score them if the truth is known."""
    simulation, labels = trial.settings["source"].get("simulation"), trial.settings["labels"]
    with CellsFile(trial.input_folders["spikes"] / CELLS_FILE) as results:
        cells = results.cells
        record: Record = {
            "n_found": results.n_cells,
            "n_active": cells.active.sum(),
            "n_events": results.n_events.sum(),
        }
        if simulation:
            truth = simulate_movie(**simulation, seed=trial.seed)
            scores = score_cells(truth.locations, cells.locations)
            dff = results["dff"][:]
            correlations = [
                np.corrcoef(truth.calcium[:, true], dff[:, found])[0, 1]
                for true, found in scores.matches
                if truth.calcium[:, true].any()
            ]
            record |= {"trace_correlation": np.median(correlations)} if correlations else {}
        elif labels:
            scores = score_cells(read_centres(labels, cells.field_shape), cells.locations)
        else:
            return record
    return record | {"f1": scores.f1, "precision": scores.precision, "recall": scores.recall}

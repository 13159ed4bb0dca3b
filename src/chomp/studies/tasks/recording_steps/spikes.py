"""The step that deconvolves the cells' traces."""

from chomp.io.cells_file import CELLS_FILE
from chomp.recording.settings import SpikeSettings
from chomp.recording.stages.deconvolve_cells import deconvolve_cells
from chomp.studies.trial import Record, Trial


def run(trial: Trial) -> Record:
    """Add the spikes to a copy of the traces, which other settings may share."""
    trial.folder.mkdir()
    previous = trial.input_folders["traces"] / CELLS_FILE
    deconvolve_cells(SpikeSettings(**trial.settings), previous, trial.folder / CELLS_FILE)
    return {}

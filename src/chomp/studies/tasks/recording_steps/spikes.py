"""The step that deconvolves the cells' traces."""

import shutil

from chomp.io.cells_file import CELLS_FILE
from chomp.recording.spikes import add_spikes
from chomp.studies.trial import Record, Trial


def run(trial: Trial) -> Record:
    """Add the spikes to a copy of the traces, which other settings may share."""
    shutil.copytree(trial.input_folders["traces"], trial.folder)
    add_spikes(trial.folder / CELLS_FILE, **trial.settings)
    return {}

"""The step that writes what `chomp cells` writes."""

import shutil

from chomp.recording.exports import export
from chomp.studies.trial import Record, Trial


def run(trial: Trial) -> Record:
    """Fill the trial's folder with the results and their exports."""
    shutil.copytree(trial.input_folders["spikes"], trial.folder)
    export(trial.folder, **trial.settings)
    return {}

"""The steps that read the movie."""

from pathlib import Path

from chomp.io.cells_file import CELLS_FILE
from chomp.recording.recording import Recording
from chomp.recording.settings import CellSettings, MotionSettings, ReadingSettings, TraceSettings
from chomp.recording.stages import extract_traces, find_cells
from chomp.recording.stages import register as registering
from chomp.simulation.movies import simulate_movie
from chomp.studies.trial import Record, Trial


def _recording(trial: Trial) -> Recording:
    source = dict(trial.settings["source"])
    if "simulation" in source:
        return Recording(simulate_movie(**source["simulation"], seed=trial.seed), ReadingSettings())
    return Recording(source.pop("parts"), ReadingSettings(**source))


def _out(trial: Trial) -> Path:
    trial.folder.mkdir()
    return trial.folder / CELLS_FILE


def register(trial: Trial) -> Record:
    """Write the movie's motion into the trial's folder."""
    settings = MotionSettings(**{k: v for k, v in trial.settings.items() if k != "source"})
    with _recording(trial) as recording:
        registering.register(recording, settings, _out(trial))
    return {}


def find(trial: Trial) -> Record:
    """Add the cells."""
    settings = CellSettings(**{k: v for k, v in trial.settings.items() if k != "source"})
    with _recording(trial) as recording:
        previous = trial.input_folders["motion"] / CELLS_FILE
        find_cells.find_cells(recording, settings, previous, _out(trial))
    return {}


def extract(trial: Trial) -> Record:
    """Add their traces."""
    with _recording(trial) as recording:
        previous = trial.input_folders["cells"] / CELLS_FILE
        extract_traces.extract_traces(recording, TraceSettings(), previous, _out(trial))
    return {}

"""Plan the stages of one movie. Each is named by its own settings and code, and the stage before.

So a change reruns its stage and those after it, and variants of the method share the rest.
"""

from typing import TYPE_CHECKING, Any

from chomp.recording.settings import SETTINGS_OF_STAGE, ReadingSettings, RecordingSettings
from chomp.recording.stages.export_cells import export_arguments
from chomp.studies.batches import Job
from chomp.studies.digests import digest, plain
from chomp.studies.specs import Specs
from chomp.studies.task import Cost

if TYPE_CHECKING:
    from chomp.studies.planning import Series

_RUN_STAGE = "chomp.studies.tasks.recording.run_stage:run_stage"
_THREADS_FOR_FILES = 4


def plan_stages(specs: Specs, series: "Series", trial: int, cost: Cost) -> list[Job]:
    """Return the five jobs of one trial. Their batch is the movie."""
    scene, method = series.condition.scene, series.variant
    recording = None if scene.part.is_own else scene.settings["recording"]
    stated = {key: method.settings[key] for key in method.stated if key != "export"}
    if recording:
        own = recording.model_fields_set & RecordingSettings.model_fields.keys()
        stated = {key: getattr(recording, key) for key in own} | stated
    # A simulation tells the stages its frame rate and diameter, so any valid ones will do here.
    settings = RecordingSettings.checked(**{"frame_rate": 1} | stated)
    export_arguments(settings)  # refuses NWB without its library, or with faulty metadata
    reading = {key: getattr(settings, key) for key in ReadingSettings.model_fields}
    if recording:
        source: dict[str, Any] = {"parts": recording.parts, "reading": reading}
    else:
        source = {"scene": series.scene, "trial": trial, "reading": reading}

    def identity(value: Any) -> Any:
        return plain(value, lambda path: specs.code.file(path, is_movie=True))

    batch = name = digest(identity(source))
    jobs: list[Job] = []
    for stage, model in SETTINGS_OF_STAGE.items():
        given = {key: getattr(settings, key) for key in model.model_fields}
        given = {key: value for key, value in given.items() if recording or key in stated}
        functions = _RUN_STAGE, f"chomp.recording.stages.{stage}:{stage}"
        specs.functions.update(functions)
        name = digest([name, identity(given), specs.code.digest(*functions)])
        details = {
            "source": plain(source),
            "stage_settings": plain(given),
            "watches": [series.scene, series.method],
            "threads": _THREADS_FOR_FILES if recording and stage != "export_cells" else 1,
        }
        needs = [f"{batch}/{job.name}" for job in jobs[-1:]]
        jobs.append(Job(stage, batch, name, [], cost, needs, details))
    jobs[-1].details["name"] = recording.name if recording else "simulation"
    return jobs

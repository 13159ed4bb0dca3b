"""Run one of the stages that `chomp cells` runs. A recording that fails does not stop others."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from chomp.io.atomic import atomic_file
from chomp.io.hdf5_writing import WritableHdf5
from chomp.recording.recording import Recording
from chomp.recording.settings import SETTINGS_OF_STAGE, ReadingSettings
from chomp.studies.contract import Spec
from chomp.studies.store import FAILURE
from chomp.studies.tasks.recording.contract import failure_in
from chomp.studies.trials import Batch, FailedError, attempt


def run_stage(
    stage: Callable[..., None],
    job: Spec,
    previous: str | None,
    output: str,
    *,
    reads_movie: bool = True,
) -> None:
    """Write what the stage makes of the ``previous`` file, or else the reason why it cannot."""
    earlier = [Path(previous).resolve()] if previous else []
    model, source = SETTINGS_OF_STAGE[stage.__name__], job["source"]

    def run(out: Path) -> dict[str, Any]:
        if reason := earlier and failure_in(*earlier):
            raise FailedError(reason)
        if not reads_movie:
            stage(model(**job["stage_settings"]), *earlier, out)
            return {}
        parts, known = source.get("parts"), {}
        if parts is None:
            truth = Batch(job).simulate(source["scene"], source["trial"])
            parts = truth["renderer" if "renderer" in truth else "movie"]
            known = {
                key: truth[key] for key in ("frame_rate", "diameter") if key in model.model_fields
            }
        with Recording(parts, ReadingSettings(**source["reading"])) as recording:
            stage(recording, model(**known | job["stage_settings"]), *earlier, out)
        return {}

    with atomic_file(Path(output).resolve()) as scratch:
        if failure := attempt(run, scratch):
            scratch.unlink(missing_ok=True)
            with WritableHdf5(scratch) as file:
                file.attrs[FAILURE] = failure[FAILURE]

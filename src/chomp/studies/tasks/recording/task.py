"""The scenes and methods of the task, with their settings and costs."""

import math
from typing import Any, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    create_model,
    field_validator,
    model_validator,
)

from chomp.recording.settings import ReadingSettings, RecordingSettings
from chomp.studies.inputs import movie_files
from chomp.studies.schema import folder_name
from chomp.studies.settings import InputPath, Settings, arguments_of
from chomp.studies.task import Cost, Part, Task, Values
from chomp.studies.tasks.recording.stages import plan_stages

_HERE = "chomp.studies.tasks.recording"


class Recording(Settings, RecordingSettings):
    """A movie in files, with any settings of ``chomp cells`` that are its own."""

    name: str = Field(description="Names its rows and its folder under `outputs/`.")
    parts: list[InputPath] = Field(
        min_length=1, description="A file or folder, or a list of consecutive parts."
    )
    labels: InputPath | None = Field(None, description="Regions to score against, as JSON.")

    @field_validator("parts", mode="before")
    @classmethod
    def _one_part(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("name", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> str:
        return folder_name(str(value))  # YAML reads names such as 2026-03-01 as dates


@arguments_of("chomp.simulation.movies:simulate_movie", hidden=["seed"])
class Simulation(Settings):
    """A simulated two-photon movie."""

    field_shape: tuple[PositiveInt, PositiveInt] = Field((256, 256), description="Rows, columns.")
    n_frames: int = Field(2000, ge=10, description="The number of frames.")
    n_cells: int = Field(150, ge=0, description="The number of cells.")
    diameter: PositiveFloat | tuple[PositiveFloat, PositiveFloat] = Field(
        10.0, description="A typical cell's width in pixels, or its height and width."
    )
    frame_rate: float = Field(10.0, gt=0, description="Frames per second.")
    silent_fraction: float = Field(0.2, ge=0, le=1, description="The share that never fire.")
    ring_fraction: float = Field(0.7, ge=0, le=1, description="The share with a dark nucleus.")
    photons: float = Field(2.0, gt=0, description="The mean count of a pixel in a frame.")
    neuropil: float = Field(1.0, gt=0, description="The background, relative to a cell at rest.")
    max_shift: float = Field(0.0, ge=0, description="The largest rigid shift, in pixels.")
    bleaching: float = Field(0.0, ge=0, le=1, description="The share of light lost by the end.")


class Movie(Settings):
    """One movie. List many as the values of the axis ``scene.recording``."""

    recording: Recording | None = Field(
        None, description="A movie in files. It can also have any setting of the method `chomp`."
    )
    simulation: Simulation | None = Field(None, description="A simulated movie, in its place.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.recording is None) == (self.simulation is None):
            raise ValueError("give either a recording or a simulation")
        return self


_OF_THE_ANALYSIS: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in RecordingSettings.model_fields.items()
    if name not in (*ReadingSettings.model_fields, "frame_rate")
}
Pipeline = create_model(
    "Pipeline",
    __base__=Settings,
    **_OF_THE_ANALYSIS,
    export=(bool, Field(True, description="Write each movie's results under `outputs/`.")),
)


def _n_samples(scene: Values) -> int:
    """Count a movie's pixels. Compressed files hold about one a byte."""
    if simulation := scene["simulation"]:
        return simulation.n_frames * math.prod(simulation.field_shape)
    files = [file for part in scene["recording"].parts for file in movie_files(part)]
    return sum(file.stat().st_size for file in files)


def _scene_cost(n_samples: int, _: Values) -> Cost:
    return Cost(0.1, min(4 * n_samples, 5e8), 2e4)


def _stage_cost(n_samples: int, _: Values) -> Cost:
    """Each stage keeps its own file, in which the traces are about a hundredth of the movie."""
    return Cost(1 + 2e-8 * n_samples, min(8 * n_samples, 1.5e9) + n_samples / 20, n_samples / 20)


TASK = Task(
    description="Find the cells of a calcium movie, with their traces and spikes.",
    contract=f"{_HERE}.contract:CONTRACT",
    scenes={
        "movie": Part(
            "A movie in files, or a simulated one.",
            f"{_HERE}.scenes:movie",
            Movie,
            _scene_cost,
            size=_n_samples,
        )
    },
    methods={
        "chomp": Part(
            "The stages of `chomp cells`.",
            f"{_HERE}.contract:CONTRACT",
            Pipeline,
            _stage_cost,
            options=["export"],
            rule="register",
            stages=plan_stages,
        )
    },
    metric=f"{_HERE}.metric:score",
    metrics=("f1", "precision", "recall", "trace_correlation", "n_found", "n_active", "n_events"),
    hit_radius=5,
)

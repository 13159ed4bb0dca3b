"""The task ``recording``: from real or simulated movies to cells, traces and spikes."""

import math
from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from chomp.studies.task import Cost, InputPath, Method, Settings, Step, Task, Variant

_STEPS = "chomp.studies.tasks.recording_steps"
_THREADS = 4


class Recording(Settings):
    """A movie in files."""

    name: str = Field(min_length=1, description="Names its rows and its folder under `outputs/`.")
    parts: list[InputPath] = Field(
        min_length=1, description="A file or folder, or a list of consecutive parts."
    )
    frame_rate: float = Field(gt=0, description="Frames per second of the chosen plane.")
    diameter: float = Field(gt=0, description="A typical cell's width, in pixels.")
    channel: int | None = Field(None, ge=0, description="Counted from 0.")
    plane: int | None = Field(None, ge=0, description="Counted from 0.")
    exclude: str | list[int] = Field("", description="Frames to leave out, such as `0-9,250`.")
    dataset: str | None = Field(None, description="The HDF5 dataset or NWB series.")
    axes: str | None = Field(None, description="The stored axes, such as `YXT`.")
    labels: InputPath | None = Field(None, description="Regions to score against, as JSON.")
    examples: InputPath | None = Field(None, description="Regions to learn the basis from.")

    @field_validator("parts", "exclude", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any, info: Any) -> Any:
        return [value] if isinstance(value, str if info.field_name == "parts" else int) else value

    @field_validator("name", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> str:
        return str(value)  # YAML reads names such as 2026-03-01 as dates


class Simulation(Settings):
    """A simulated two-photon movie."""

    field_shape: tuple[PositiveInt, PositiveInt] = Field((256, 256), description="Rows, columns.")
    n_frames: int = Field(2000, ge=10, description="The number of frames.")
    n_cells: int = Field(150, ge=0, description="The number of cells.")
    diameter: float = Field(10.0, gt=0, description="A typical cell's width, in pixels.")
    frame_rate: float = Field(10.0, gt=0, description="Frames per second.")
    silent_fraction: float = Field(0.2, ge=0, le=1, description="The share that never fire.")
    ring_fraction: float = Field(0.7, ge=0, le=1, description="The share with a dark nucleus.")
    photons: float = Field(2.0, gt=0, description="The mean count of a pixel in a frame.")
    neuropil: float = Field(1.0, gt=0, description="The background, relative to a cell at rest.")
    max_shift: float = Field(0.0, ge=0, description="The largest rigid shift, in pixels.")
    bleaching: float = Field(0.0, ge=0, le=1, description="The share of light lost by the end.")


class Scene(Settings):
    """One movie. List many as the values of the axis ``scene.recording``."""

    recording: Recording | None = Field(None, description="A movie in files.")
    simulation: Simulation | None = Field(None, description="A simulated movie, in its place.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.recording is None) == (self.simulation is None):
            raise ValueError("give either a recording or a simulation")
        return self


class Pipeline(Settings):
    """The settings of ``chomp cells``."""

    correct_motion: bool = Field(True, description="Correct rigid motion.")
    max_shift: float | None = Field(
        None, gt=0, description="The largest shift, in pixels; by default a tenth of the field."
    )
    threshold: float = Field(1.0, gt=0, description="The evidence a cell needs; lower finds more.")
    basis: InputPath | None = Field(None, description="A `.npy` file or an earlier `cells.h5`.")
    confidence: float = Field(0.9, gt=0, lt=1, description="The coverage of the bounds.")
    decay_time_s: float | None = Field(
        None, gt=0, description="The indicator's decay time; by default estimated for each cell."
    )
    export: bool = Field(True, description="Write each movie's results under `outputs/`.")
    nwb: bool = Field(False, description="Write `cells.nwb` among them.")


def steps(scene: Scene, method: Variant, _: Sequence[Variant]) -> dict[str, Step]:
    """Chain the stages, giving each only the settings that it depends on."""
    movie = scene.recording or scene.simulation
    assert movie is not None
    given: dict[str, Any] = {"name": "simulation", "labels": None, "examples": None}
    given |= {**dict(movie), **method.settings}
    given["source"] = {"simulation": scene.simulation}
    if scene.recording:
        reading = ("parts", "channel", "plane", "exclude", "dataset", "axes")
        given["source"] = {key: given[key] for key in reading}
    given["detection"] = {
        key: given[key] for key in ("correct_motion", "max_shift", "threshold", "basis", "examples")
    }
    cost = _cost(scene)
    common: dict[str, Any] = {"seeded": scene.recording is None, "group": given["name"]}
    common["threads"] = _THREADS if scene.recording else 1

    def step(rule: str, run: str, keys: str, needs: dict[str, Step], **options: Any) -> Step:
        settings = {key: given[key] for key in keys.split()}
        return Step(rule, f"{_STEPS}.{run}", settings, cost, needs, **(common | options))

    motion = step("register", "imaging:register", "source correct_motion max_shift", {})
    keys = "source frame_rate diameter threshold basis examples"
    cells = step("find_cells", "imaging:find", keys, {"motion": motion})
    needs = {"motion": motion, "cells": cells}
    traces = step("extract_traces", "imaging:extract", "source name detection", needs)
    spikes = step("deconvolve_cells", "spikes:run", "confidence decay_time_s", {"traces": traces})
    chain = {"trials": step("score", "scores:run", "source labels", {"spikes": spikes}, threads=1)}
    if given["export"]:
        options = {"threads": 1, "publish": given["name"]}
        chain["export"] = step("export_cells", "exports:run", "nwb", {"spikes": spikes}, **options)
    return chain


def _cost(scene: Scene) -> Cost:
    """Guess the cost of one stage from the size of the movie."""
    if scene.recording:
        parts = scene.recording.parts
        files = [file for part in parts for file in (part.iterdir() if part.is_dir() else [part])]
        # Compressed files hold about a pixel a byte, and traces are about a hundredth of a movie.
        n_pixels = sum(file.stat().st_size for file in files)
        return Cost(5 + 2e-8 * n_pixels, 1.5e9 + 0.05 * n_pixels, 0.05 * n_pixels)
    assert scene.simulation is not None
    n_pixels = scene.simulation.n_frames * math.prod(scene.simulation.field_shape)
    n_samples = scene.simulation.n_frames * scene.simulation.n_cells
    return Cost(0.1 + 4e-8 * n_pixels, min(8 * n_pixels, 1e9) + 50 * n_samples, 50 * n_samples)


TASK = Task(
    description="Find the cells of a calcium movie, with their traces and spikes.",
    scene=Scene,
    methods={"chomp": Method("The stages of `chomp cells`.", "chomp.imaging.cells", Pipeline)},
    metrics=("f1", "precision", "recall", "trace_correlation", "n_found", "n_active", "n_events"),
    steps=steps,
)

"""The task ``compressed``: recover states from fewer measurements than states."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from chomp.studies.task import Cost, InputPath, Method, Plot, Settings, Step, Task, Variant
from chomp.studies.tasks.deconvolve import STEPS, Dynamics

_SOLVER = "chomp.deconvolution.compressed.deconvolve_compressed:deconvolve_compressed"


class Calcium(Dynamics):
    """Calcium traces, seen through new orthonormal projections in each frame."""

    n_frames: int = Field(300, ge=10, description="The frames simulated, or the most used.")
    n_traces: int = Field(108, ge=1, description="The traces simulated, or the most used.")
    n_projections: int = Field(72, ge=1, description="Measurements in each frame.")
    noise_std: float = Field(0.2, gt=0, description="Of the simulated traces.")
    traces: InputPath | None = Field(
        None,
        description="A file for `chomp deconvolve`, recorded at `frame_rate`, in place of the "
        "simulation. Its traces lose their baselines and are scaled to equal noise; the "
        "deconvolution of the full traces then stands for the truth.",
    )
    dataset: str | None = Field(None, description="The file's HDF5 dataset.")
    transpose: bool | None = Field(None, description="Whether each of its rows is a trace.")

    @model_validator(mode="after")
    def _compresses(self) -> Self:
        if self.n_projections > self.n_traces:
            raise ValueError("n_projections must not exceed n_traces")
        return self


class Scene(Settings):
    """Sparse innovations, measured through Gaussian matrices. The defaults are the FCSS talk's."""

    n_frames: int = Field(200, ge=1, description="The number of frames.")
    n_states: int = Field(200, ge=1, description="p, the states in a frame.")
    transition: float = Field(0.95, ge=0, le=1, description="Θ.")
    first_sparsity: int = Field(20, ge=1, description="s₁, the innovations of the first frame.")
    sparsity: int = Field(4, ge=1, description="s_t, those of each later frame.")
    n_first_measurements: int = Field(75, ge=1, description="n₁.")
    n_measurements: int = Field(15, ge=1, description="n_t.")
    noise_std: float = Field(0.01, gt=0, description="Of each measurement.")
    signed: bool = Field(True, description="Whether innovations can be negative; methods know it.")
    new_matrices: bool = Field(True, description="Draw a matrix for each frame, or reuse one.")
    calcium: Calcium | None = Field(None, description="Calcium traces, in place of all the above.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.calcium and (others := self.model_fields_set - {"calcium"}):
            raise ValueError(f"{min(others)} has no effect beside calcium, which has its own keys")
        if max(self.first_sparsity, self.sparsity) > self.n_states:
            raise ValueError("first_sparsity and sparsity must not exceed n_states")
        return self


class BasisPursuit(Settings):
    """The arguments of ``chomp.deconvolve_compressed``."""

    given_noise_std: bool = Field(True, description="Tell it the true noise level.")
    penalty: float | None = Field(None, gt=0, description="Empty: follows from the noise level.")
    confidence: float = Field(0.9, gt=0, lt=1, description="The coverage of the bounds.")
    tolerance: float = Field(1e-3, gt=0, description="The relative duality gap to stop at.")


class Fcss(BasisPursuit):
    """The arguments of ``chomp.deconvolve_compressed``."""

    transition: Literal["given", "scalar", "diagonal"] = Field(
        "given", description="Tell it Θ, or have it estimate one number, or one for each state."
    )


def _steps(scene: Scene, method: Variant, _: Sequence[Variant]) -> dict[str, Step]:
    n_frames, n_states, height = scene.n_frames, scene.n_states, scene.n_measurements
    if calcium := scene.calcium:
        n_frames, n_states, height = calcium.n_frames, calcium.n_traces, calcium.n_projections
    is_told = method.settings["given_noise_std"] and method.settings.get("transition") in (
        None,
        "given",
    )
    one_pass = n_frames * (5e-5 + 2e-10 * height * (n_states + height) ** 2)
    memory_bytes = 8 * n_frames * n_states * (5 * height + 40) + 24 * n_frames**0.5 * n_states**2
    cost = Cost(one_pass * (20 if is_told else 80), memory_bytes)
    settings = {"scene": scene, "method": method}
    return {"trials": Step("compressed", f"{STEPS}.compressed:run", settings, cost)}


TASK = Task(
    description="Recover states from fewer measurements than states. `error_norm` and "
    "`noise_norm` are means over the frames.",
    scene=Scene,
    methods={
        "fcss": Method("`chomp.deconvolve_compressed`.", _SOLVER, Fcss),
        "basis_pursuit": Method(
            "Basis pursuit denoising of each frame alone: the same solver with Θ = 0.",
            _SOLVER,
            BasisPursuit,
        ),
    },
    metrics=("relative_error", "innovation_error", "coverage", "error_norm", "noise_norm"),
    steps=_steps,
    figures={
        "states": Plot(
            "chomp.plots.compressed:states",
            "The most active states of each condition's first trial, and each method's estimate.",
        ),
        "transition": Plot(
            "chomp.plots.compressed:transition",
            "The relative error against the measurements in a frame, for each sparsity, with 95% "
            "confidence intervals; and against the measurements for each innovation.",
        ),
        "noise": Plot(
            "chomp.plots.compressed:noise",
            "The error against the noise's norm in each trial, with a power law fitted to them. "
            "Theorem 1 of FCSS allows a slope of at most 1. ``slope.csv`` lists the slopes.",
            {"slope": f"{STEPS}.slope:slope"},
        ),
        "reconstruction": Plot(
            "chomp.plots.compressed:reconstruction",
            "The most active traces of the first trial, with the fits, bounds and spikes that are "
            "recovered from their random projections alone.",
        ),
    },
)

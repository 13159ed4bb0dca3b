"""The scenes and methods of the task, with their settings and costs."""

from typing import Literal, Self

from pydantic import Field, model_validator

from chomp.studies.settings import InputPath, Settings, arguments_of
from chomp.studies.task import Cost, Part, Task, Values
from chomp.studies.tasks.deconvolve.task import Dynamics

_HERE = "chomp.studies.tasks.compressed"
Size = tuple[int, int, int]  # frames, states, and the measurements of a frame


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
    columns: list[str] | None = Field(None, description="Its traces, as for `chomp deconvolve`.")
    time_column: str | None = Field(None, description="Its column of times, likewise.")
    header: bool | None = Field(None, description="Whether it has a row of names.")
    decimal: Literal[".", ","] | None = Field(None, description="Its decimal mark.")

    @model_validator(mode="after")
    def _compresses(self) -> Self:
        if self.n_projections > self.n_traces:
            raise ValueError("n_projections must not exceed n_traces")
        return self


@arguments_of("chomp.simulation.compressive:simulate_compressive")
class Simulated(Settings):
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


def _size(scene: Values) -> Size:
    if calcium := scene["calcium"]:
        return calcium.n_frames, calcium.n_traces, calcium.n_projections
    return scene["n_frames"], scene["n_states"], scene["n_measurements"]


def _scene_cost(size: Size, _: Values) -> Cost:
    n_frames, n_states, height = size
    return Cost(2e-8 * n_frames * n_states * height, 16 * n_frames * n_states * height, 2e5)


def _method_cost(size: Size, settings: Values) -> Cost:
    n_frames, n_states, height = size
    is_told = settings["given_noise_std"] and settings.get("transition", "given") == "given"
    one_pass = n_frames * (5e-5 + 2e-10 * height * (n_states + height) ** 2)
    memory_bytes = 8 * n_frames * n_states * (3 * height + 40) + 24 * n_frames**0.5 * n_states**2
    return Cost(one_pass * (20 if is_told else 80), memory_bytes, 40 * n_frames * n_states)


def _method(name: str, description: str, model: type[Settings]) -> Part:
    function, told = f"{_HERE}.methods:{name}", {"given_model": True}
    return Part(description, function, model, _method_cost, fixed=told, rule="compressed")


TASK = Task(
    description="Recover states from fewer measurements than states. `error_norm` and "
    "`noise_norm` are means over the frames.",
    contract=f"{_HERE}.contract:CONTRACT",
    scenes={
        "simulated": Part(
            "Sparse innovations, measured through Gaussian matrices, as in the FCSS slides.",
            f"{_HERE}.scenes:simulated",
            Simulated,
            _scene_cost,
            size=_size,
        )
    },
    methods={
        "fcss": _method("fcss", "`chomp.deconvolve_compressed`.", Fcss),
        "basis_pursuit": _method(
            "basis_pursuit",
            "Basis pursuit denoising of each frame alone: the same solver with Θ = 0.",
            BasisPursuit,
        ),
    },
    metric=f"{_HERE}.metric:score",
    metrics=("relative_error", "innovation_error", "coverage", "error_norm", "noise_norm"),
    uninformative=lambda _: ["noise_norm"],
)

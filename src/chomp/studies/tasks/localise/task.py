"""The scenes and methods of the task, with their settings and costs."""

import math
from collections.abc import Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from chomp.io.arrays import open_array
from chomp.localisation.methods import METHODS, Method, Size, cumulants_cost
from chomp.studies.settings import InputPath, Settings, arguments_of
from chomp.studies.task import Cost, Part, Task, Values

_HERE = "chomp.studies.tasks.localise"
_GIVEN = ("given_count", "given_noise_std")
_TOLD = ("n_sources", "noise_std")
Shape = Annotated[tuple[PositiveInt, ...], Field(min_length=1, max_length=3)]


def check_patch_fits(patch: Sequence[int], field: Sequence[int]) -> None:
    """Refuse shapes that no scene can have."""
    if len(patch) != len(field) or any(
        side % 2 == 0 or side > room for side, room in zip(patch, field, strict=True)
    ):
        raise ValueError(
            f"patch_shape {list(patch)} needs one odd side for each of field_shape "
            f"{list(field)}, and no longer"
        )


def _shape_in(path: object, dataset: str | None = None) -> tuple[int, ...]:
    with open_array(path, dataset=dataset) as array:  # type: ignore[arg-type]
        return tuple(array.shape)


@arguments_of("chomp.simulation.scenes:simulate", hidden=["seed"])
class Simulated(Settings):
    """The arguments of ``chomp.simulate``."""

    field_shape: Shape = Field((512,), description="Pixels along each of 1 to 3 dimensions.")
    patch_shape: Shape = Field((11,), description="Pixels of one source; odd sides.")
    n_atoms: int = Field(2, ge=1, description="Atoms in the basis, which is new for each field.")
    n_frames: int = Field(1000, ge=1, description="Frames in the series.")
    density: float = Field(0.05, ge=0, le=1, description="Sources per pixel.")
    n_sources: int | None = Field(None, ge=0, description="Overrides `density`.")
    margin: tuple[NonNegativeInt, NonNegativeInt] = Field(
        (0, 0), description="Pixels at the start and end of each dimension that hold no centre."
    )
    mixture: Literal["none", "realistic", "uniform"] = Field(
        "realistic", description="How much the signals of one field's sources differ."
    )
    # The bounds on scale keep fourth cumulants within the range of float32, in which they are kept.
    signal_mean: float | None = Field(
        None, ge=-1e6, le=1e6, description="Of every source. Empty: drawn from the paper's grid."
    )
    signal_variance: float | None = Field(None, ge=0, le=1e12, description="Likewise.")
    signal_excess_kurtosis: float | None = Field(None, ge=0, description="Likewise.")
    signal_skewness: float = Field(0.0, description="Of every source.")
    noise_std: float = Field(1.0, ge=1e-6, le=1e6, description="The nominal noise level.")
    noise_unevenness: float = Field(
        0.0, ge=0, description="Standard deviation of the log noise level across the field."
    )
    noise_correlation_length: float = Field(
        0.0, ge=0, description="Pixels over which the noise is smoothed."
    )
    noise_excess_kurtosis: float = Field(0.0, ge=0, description="Above 0, heavy-tailed noise.")
    basis: InputPath | None = Field(
        None, description="A `.npy` file of atoms, in place of `n_atoms` and `patch_shape`."
    )

    @model_validator(mode="after")
    def _patch_fits(self) -> Self:
        if self.basis and (ignored := self.model_fields_set & {"n_atoms", "patch_shape"}):
            raise ValueError(f"{min(ignored)} has no effect beside basis")
        patch_shape = _shape_in(self.basis)[1:] if self.basis else self.patch_shape
        check_patch_fits(patch_shape, self.field_shape)
        return self


class Files(Settings):
    """Stored frames whose sources are known."""

    frames: InputPath = Field(description="`(n_frames, *field_shape)`, as for `chomp localise`.")
    basis: InputPath = Field(description="A `.npy` file, `(n_atoms, *patch_shape)`.")
    locations: InputPath = Field(
        description="The true centres, a row each, counted from 0: a `.npy` file or a table."
    )
    dataset: str | None = Field(None, description="The frames' HDF5 dataset.")
    noise_std: float | None = Field(None, gt=0, description="Empty: methods estimate it.")

    @model_validator(mode="after")
    def _patch_fits(self) -> Self:
        field_shape = _shape_in(self.frames, self.dataset)[1:]
        check_patch_fits(_shape_in(self.basis)[1:], field_shape)
        resolve_name(f"{_HERE}.locations:read_locations")(self.locations, len(field_shape))
        return self


class Told(Settings):
    """What a method is told of the truth."""

    given_count: bool = Field(True, description="Tell it the true number of sources.")
    given_noise_std: bool = Field(True, description="Tell it the nominal noise level.")


class Stopped(Told):
    """A method that can stop by itself."""

    false_alarm_rate: float = Field(
        gt=0, lt=1, description="Per field; sets the stop when the count is not given."
    )


class Published(Settings):
    """Always told the count and the noise level, as in the paper."""

    order: int = Field(2, ge=1, le=4, description="The highest order of cumulant.")


class Chomp(Stopped, Published):
    """The arguments of ``chomp.localise``."""

    min_gain: float | None = Field(ge=0, description="Stop below this gain (the paper's γ).")
    order_weights: tuple[NonNegativeFloat, ...] | Literal["adaptive"] | None = Field(
        description="One per order, nested as `[[1, 0.5]]`. Empty: the paper's."
    )


class GroupLasso(Stopped):
    """The arguments of ``chomp.localise_group_lasso``."""

    penalty: float | None = Field(gt=0, description="Empty: follows from the noise level.")
    tolerance: float = Field(gt=0, description="The relative duality gap to stop at.")


def _simulated_size(scene: Values) -> Size:
    n_atoms, *patch_shape = (
        _shape_in(scene["basis"]) if scene["basis"] else (scene["n_atoms"], *scene["patch_shape"])
    )
    return Size(scene["field_shape"], tuple(patch_shape), n_atoms, scene["n_frames"])


def _stored_size(scene: Values) -> Size:
    frames, basis = _shape_in(scene["frames"], scene["dataset"]), _shape_in(scene["basis"])
    return Size(frames[1:], basis[1:], basis[0], frames[0])


def _frames_cost(size: Size, _: Values) -> Cost:
    n_pixels = math.prod(size.field_shape)
    n_samples = n_pixels * size.n_frames
    return Cost(5e-4 + 1e-8 * n_samples, 20 * n_samples, 500 + 2 * n_pixels)


def _cumulants_cost(size: Size, settings: Values) -> Cost:
    order = settings["order"]
    n_stored = math.prod(size.field_shape) * (math.comb(size.n_atoms + order, order) + 1)
    return Cost(*cumulants_cost(size._replace(order=order)), disk_bytes=500 + 4 * n_stored)


def _order_read(method: Method, settings: Values) -> int | None:
    told = {"n_sources": 1 if settings.get("given_count", True) else None}
    return settings["order"] if method.reads(told | dict(settings)) == "cumulants" else None


def _method_cost(method: Method, size: Size, settings: Values) -> Cost:
    disk_bytes = 200 + math.prod(size.field_shape)
    if _order_read(method, settings):
        stored = _cumulants_cost(size, settings).disk_bytes
        return Cost(4e-4 + 1e-8 * stored, 20 * stored, disk_bytes)
    return Cost(*method.cost(size._replace(order=settings.get("order", 2))), disk_bytes)


def _method(name: str, model: type[Settings] = Told, rule: str = "localise_frames") -> Part:
    method = METHODS[name]
    return Part(
        method.description,
        method.path,
        arguments_of(method.path, hidden=_TOLD)(model),
        partial(_method_cost, method),
        options=[key for key in _GIVEN if key in model.model_fields],
        fixed={"given_locations": True} if method.reads({}) == "truth" else {},
        rule=rule,
        order=partial(_order_read, method),
    )


def _uninformative(methods: Sequence[Values]) -> list[str]:
    are_told = all(settings.get("given_count", True) for settings in methods)
    return ["n_found", "precision"] if are_told else []


_METHODS = {
    "chomp": _method("chomp", Chomp),
    "refit": _method("refit", Stopped, "refit"),
    "group_lasso": _method("group_lasso", GroupLasso, "group_lasso"),
    "published": _method("published", Published),
    "oracle": _method("oracle", Settings, "oracle"),
}

TASK = Task(
    description="Find the sources in a series of frames.",
    contract=f"{_HERE}.contract:CONTRACT",
    scenes={
        "simulated": Part(
            "`chomp.simulate`. With a margin of 10 and 12, the defaults are the paper's protocol.",
            f"{_HERE}.scenes:simulated",
            Simulated,
            _frames_cost,
            size=_simulated_size,
        ),
        "files": Part(
            "Stored frames whose sources are known.",
            f"{_HERE}.files:files",
            Files,
            _frames_cost,
            size=_stored_size,
        ),
    },
    methods=_METHODS | {name: _method(name) for name in METHODS if name not in _METHODS},
    metric=f"{_HERE}.metric:score",
    metrics=("aurc", "recall", "precision", "n_found"),
    own_method=Told,
    cumulants=Part("", f"{_HERE}.cumulants:take_cumulants", cost=_cumulants_cost),
    hit_radius=0,
    is_timed=True,
    method_columns=("order",),
    uninformative=_uninformative,
)

"""The scenes and methods of the task, with their settings and costs."""

import math
from typing import Self

from pydantic import Field, model_validator

from chomp.localisation.methods import METHODS
from chomp.studies.task import Cost, Part, Task, Values
from chomp.studies.tasks.deconvolve.task import SPIKE_METRICS, Dynamics, Fcss
from chomp.studies.tasks.localise.task import Shape, Told, check_patch_fits

_HERE = "chomp.studies.tasks.chain"
Size = tuple[int, int]  # the samples of all pixels, and those of all sources


class Simulated(Dynamics):
    """A field as in ``localise``, with the dynamics of ``deconvolve``."""

    field_shape: Shape = Field((256,), description="Pixels along 1 to 3 dimensions.")
    patch_shape: Shape = Field((11,), description="Pixels of one source; odd sides.")
    n_atoms: int = Field(2, ge=1, description="Atoms in the basis, which is new for each field.")
    n_sources: int = Field(12, ge=1, description="Sources in the field.")
    noise_std: float = Field(
        0.3, gt=0, description="Of each pixel. One spike adds a patch of norm 1 at its peak."
    )

    @model_validator(mode="after")
    def _patch_fits(self) -> Self:
        check_patch_fits(self.patch_shape, self.field_shape)
        return self


class Chain(Fcss):
    """Neither stage is told anything but the basis and the frame rate."""

    false_alarm_rate: float = Field(0.05, gt=0, lt=1, description="Of the localisation, per field.")


class OwnChain(Fcss, Told):
    """The settings of the deconvolution, and what the user's localiser is told."""

    given_count: bool = Field(False, description="Tell it the true number of sources.")
    given_noise_std: bool = Field(False, description="Tell it the nominal noise level.")


def _size(scene: Values) -> Size:
    n_frames = scene["n_frames"]
    return n_frames * math.prod(scene["field_shape"]), n_frames * scene["n_sources"]


def _scene_cost(size: Size, _: Values) -> Cost:
    return Cost(2e-3 + 1e-8 * size[0], 12 * size[0], 2000)


def _method_cost(size: Size, _: Values) -> Cost:
    of_pixels, of_sources = size
    seconds = 0.015 + 1e-7 * of_pixels + 6e-7 * of_sources
    return Cost(seconds, 12 * of_pixels + 150 * of_sources, 36 * of_sources)


TASK = Task(
    description="Localise sources with calcium dynamics, take their time courses and deconvolve "
    "those. A missed source scores a correlation of 0, and a false one's events count as false.",
    contract=f"{_HERE}.contract:CONTRACT",
    scenes={
        "simulated": Part(
            "Sources as in `localise`, each a fixed mix of the atoms times its calcium.",
            f"{_HERE}.scenes:simulated",
            Simulated,
            _scene_cost,
            size=_size,
        )
    },
    methods={
        name: Part(
            f"{method.description.rstrip('.')}, then `chomp.deconvolve`.",
            method.path,
            Chain,
            _method_cost,
            options=list(Fcss.model_fields),
            fixed={"given_count": False, "given_noise_std": False},
            rule="localise_calcium",
        )
        for name, method in METHODS.items()
        if method.for_users
    },
    metric=f"{_HERE}.metric:score",
    metrics=("recall", "precision", *SPIKE_METRICS),
    own_method=OwnChain,
    hit_radius=0,
)

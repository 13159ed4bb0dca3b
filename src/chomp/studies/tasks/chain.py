"""The task ``chain``: from frames of sources with calcium dynamics to their spikes."""

import math
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from chomp.studies.task import Cost, Method, Plot, Step, Task, Variant
from chomp.studies.tasks import localise
from chomp.studies.tasks.deconvolve import SPIKE_METRICS, STEPS, Dynamics, Fcss


class Scene(Dynamics):
    """Sources as in ``localise``, each a fixed mix of the atoms times its calcium."""

    field_shape: localise.Shape = Field((256,), description="Pixels along 1 to 3 dimensions.")
    patch_shape: localise.Shape = Field((11,), description="Pixels of one source; odd sides.")
    n_atoms: int = Field(2, ge=1, description="Atoms in the basis, which is new for each field.")
    n_sources: int = Field(12, ge=1, description="Sources in the field.")
    noise_std: float = Field(
        0.3, gt=0, description="Of each pixel. One spike adds a patch of norm 1 at its peak."
    )

    @model_validator(mode="after")
    def _patch_fits(self) -> Self:
        localise.Scene(field_shape=self.field_shape, patch_shape=self.patch_shape)  # type: ignore[call-arg]
        return self


class Chain(Fcss):
    """Neither stage is told anything but the basis and the frame rate."""

    false_alarm_rate: float = Field(0.05, gt=0, lt=1, description="Of the localisation, per field.")


def _steps(scene: Scene, method: Variant, _: Sequence[Variant]) -> dict[str, Step]:
    settings = dict(method.settings)
    search = Variant(
        method.name, method.function, {"false_alarm_rate": settings.pop("false_alarm_rate")}
    )
    n_pixels, n_samples = (
        scene.n_frames * n for n in (math.prod(scene.field_shape), scene.n_sources)
    )
    sources = Step(
        "localise_calcium",
        f"{STEPS}.chain:find_traces",
        {"scene": scene, "method": search},
        Cost(0.01 + 1e-7 * n_pixels, 24 * n_pixels, 4 * n_samples),
    )
    cost = Cost(5e-3 + 6e-7 * n_samples, 150 * n_samples)
    both = {"scene": scene, "fcss": settings}
    return {"trials": Step("deconvolve", f"{STEPS}.chain:run", both, cost, {"sources": sources})}


TASK = Task(
    description="Simulate sources with calcium dynamics, localise them, take their time courses "
    "and deconvolve those. A missed source scores a correlation of 0, and a false one's events "
    "count as false.",
    scene=Scene,
    methods={
        name: Method(
            f"{localise.TASK.methods[name].description.rstrip('.')}, then `chomp.deconvolve`.",
            localise.TASK.methods[name].function,
            Chain,
        )
        for name in ("refit", "chomp", "group_lasso")
    },
    metrics=("recall", "precision", *SPIKE_METRICS),
    steps=_steps,
    figures={
        "chain": Plot(
            "chomp.plots.deconvolution:chain",
            "One field of the middle condition: the true and the found sources over each pixel's "
            "standard deviation, and the time courses of a few, with their fits and spikes.",
        )
    },
)

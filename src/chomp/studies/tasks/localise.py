"""The task ``localise``: find the sources in simulated fields."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from chomp.studies.task import Cost, Method, Plot, Settings, Step, Task, Variant

STEPS = "chomp.studies.tasks.localise_steps"
Shape = Annotated[tuple[PositiveInt, ...], Field(min_length=1, max_length=3)]


class Scene(Settings):
    """The arguments of ``chomp.simulate``. With a margin of 10 and 12, the paper's protocol."""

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

    @model_validator(mode="after")
    def _patch_fits(self) -> Self:
        patch, field = self.patch_shape, self.field_shape
        if len(patch) != len(field) or any(
            side % 2 == 0 or side > room for side, room in zip(patch, field, strict=True)
        ):
            raise ValueError(
                f"patch_shape {list(patch)} needs one odd side for each of field_shape "
                f"{list(field)}, and no longer"
            )
        return self


class Told(Settings):
    """What a method is told of the truth."""

    given_count: bool = Field(True, description="Tell it the true number of sources.")
    given_noise_std: bool = Field(True, description="Tell it the nominal noise level.")


class Stopped(Told):
    """A method that can stop by itself."""

    false_alarm_rate: float = Field(
        0.05, gt=0, lt=1, description="Per field; sets the stop when the count is not given."
    )


class Published(Settings):
    """Always told the count and the noise level, as in the paper."""

    order: int = Field(2, ge=1, le=4, description="The highest order of cumulant.")


class Chomp(Stopped, Published):
    """The arguments of ``chomp.localise``."""

    min_gain: float | None = Field(None, ge=0, description="Stop below this gain (the paper's γ).")
    order_weights: tuple[NonNegativeFloat, ...] | Literal["adaptive"] | None = Field(
        None, description="One per order, nested as `[[1, 0.5]]`. Empty: the paper's."
    )
    whiten: bool = Field(False, description="Divide each pixel by its own noise level.")


class GroupLasso(Stopped):
    """The arguments of ``chomp.localise_group_lasso``."""

    penalty: float | None = Field(None, gt=0, description="Empty: follows from the noise level.")
    tolerance: float = Field(1e-4, gt=0, description="The relative duality gap to stop at.")


class OwnMethod(Told):
    """Any further settings are passed to the function."""

    model_config = ConfigDict(extra="allow")


def _reads_cumulants(method: Variant) -> bool:
    if method.name != "chomp":
        return method.name == "published"
    has_stop = method.settings["given_count"] or method.settings["min_gain"] is not None
    return has_stop and not method.settings["whiten"]


def _frames_cost(scene: Scene, name: str, order: int = 2) -> Cost:
    """Estimate the cost of rendering a field and running a method, or ``cumulants``, on it."""
    pixels, patch = math.prod(scene.field_shape), math.prod(scene.patch_shape)
    samples = pixels * scene.n_frames
    n_moments = math.comb(scene.n_atoms + order, order) - 1
    projection = 5e-11 * samples * (scene.n_atoms * patch + n_moments)
    passes = {"cumulants": 1, "chomp": 4, "published": 1, "group_lasso": 50}.get(name, 8)
    tables = 8 * pixels * (4 * scene.n_atoms**order + patch * 2 ** len(scene.patch_shape))
    coefficients = 8 * pixels * scene.n_atoms * min(scene.n_frames, pixels)
    return Cost(
        seconds=5e-4 + 1e-8 * samples + passes * projection,
        memory_bytes=20 * samples + tables + (6 * coefficients if name == "group_lasso" else 0),
        disk_bytes=1000 + (4 * pixels * (n_moments + 2) if name == "cumulants" else 0),
    )


def _picks(scene: Scene, method: Variant, methods: Sequence[Variant]) -> Step:
    order = method.settings["order"] if method.name in ("chomp", "published") else 2
    both = {"scene": scene, "method": method}
    if method.name == "oracle":
        return Step("oracle", f"{STEPS}.scene:ask_oracle", both, _frames_cost(scene, "oracle"))
    if not _reads_cumulants(method):
        rules = {"chomp": "localise", "refit": "refit", "group_lasso": "group_lasso"}
        cost = _frames_cost(scene, method.name, order)
        rule = rules.get(method.name, "own_method")
        joins = "cumulants" if rule == "refit" else None  # rendering takes as long as refit does
        run = f"{STEPS}.scene:localise_frames"
        return Step(rule, run, both, cost, group=f"order {order}", joins=joins)
    orders = [other.settings["order"] for other in methods if _reads_cumulants(other)]
    highest = max([order, *(other for other in orders if other <= scene.n_frames)])
    cumulants = Step(
        "cumulants",
        f"{STEPS}.cumulants:take_cumulants",
        {"scene": scene},
        _frames_cost(scene, "cumulants", highest),
        extent={"order": highest},
    )
    stored = cumulants.cost.disk_bytes
    return Step(
        "localise",
        f"{STEPS}.cumulants:localise_cumulants",
        {"method": method},
        Cost(seconds=2e-4 + 1e-8 * stored, memory_bytes=20 * stored),
        needs={"cumulants": cumulants},
        group=f"order {order}",
    )


def _steps(scene: Scene, method: Variant, methods: Sequence[Variant]) -> dict[str, Step]:
    pixels = math.prod(scene.field_shape)
    n_sources = scene.density * pixels if scene.n_sources is None else scene.n_sources
    cost = Cost(2e-4 + 1e-7 * pixels, memory_bytes=64 * pixels, disk_bytes=400 + 40 * n_sources)
    truth = Step("simulate", f"{STEPS}.scene:keep_truth", {"scene": scene}, cost)
    picks = _picks(scene, method, methods)
    needs = {"truth": truth, "picks": picks}
    cost = Cost(seconds=1e-4 + 1e-6 * n_sources, disk_bytes=300 + n_sources)
    steps = {"truth": truth, "trials": Step("score", f"{STEPS}.score:score", {}, cost, needs)}
    if method.name != "oracle":
        once = picks.needs.get("cumulants", picks).cost
        settings = {"scene": scene, "method": method}
        run = "cumulants:time_cumulants" if picks.needs else "scene:time_frames"
        cost = Cost(3 * once.seconds, once.memory_bytes)
        steps["timing"] = Step("timing", f"{STEPS}.{run}", settings, cost)
    return steps


_FIGURE4_TABLES = {
    name: f"{STEPS}.figure4:{name}"
    for name in ("recall_grid", "aurc_quantiles", "aurc_gains", "same_fields")
}
_PANELS = (
    "(a) The fraction of sources found, by their signal, in fields with no mixing. (b) AURC over "
    "fields: the median (diamond), the mean (bar), and the central 68% and 95%. (c) The mean gain "
    "in AURC over order 1, with two standard errors. (d) Time from frames to locations: the median "
    "and the central 68%."
)

TASK = Task(
    description="Find the sources in simulated fields. A pick is a hit only at the exact position.",
    scene=Scene,
    methods={
        "chomp": Method("`chomp.localise`.", "chomp.localisation.pursuit.localise:localise", Chomp),
        "refit": Method(
            "`chomp.localise_refit`.",
            "chomp.localisation.refit.localise_refit:localise_refit",
            Stopped,
        ),
        "group_lasso": Method(
            "`chomp.localise_group_lasso`.",
            "chomp.localisation.lasso.localise_group_lasso:localise_group_lasso",
            GroupLasso,
        ),
        "published": Method(
            "The variant behind the paper's Figure 4, told the count and the noise level.",
            "chomp.localisation.pursuit.published:localise_published",
            Published,
        ),
        "oracle": Method(
            "Refit's score for each position, told all the other sources: a ceiling, not a method.",
            "chomp.localisation.refit.oracle:localise_oracle",
        ),
    },
    own_method=OwnMethod,
    method_columns=("order",),
    metrics=("aurc", "recall", "precision", "n_found"),
    steps=_steps,
    figures={
        "figure2": Plot(
            "chomp.plots.figure2:draw",
            "The paper's Figure 2. (a) Two sources of one shape, one with a high mean and skewness "
            "and one with a high variance. (b) The cumulants of their projections on the atoms.",
        ),
        "from_equations": Plot(
            "chomp.plots.figure4:from_equations",
            f"The paper's Figure 4 as its equations give it. {_PANELS}",
            _FIGURE4_TABLES,
        ),
        "as_published": Plot(
            "chomp.plots.figure4:as_published",
            "The paper's Figure 4 from the method ``published``, with the group lasso and the "
            "times digitised from the paper. The panels are those of ``from_equations``.",
            _FIGURE4_TABLES,
        ),
        "comparison": Plot(
            "chomp.plots.figure4:comparison",
            "The method ``published`` against the values digitised from the paper's Figure 4. "
            "``comparison.csv`` lists the differences.",
            _FIGURE4_TABLES | {"comparison": f"{STEPS}.figure4:comparison"},
        ),
    },
)

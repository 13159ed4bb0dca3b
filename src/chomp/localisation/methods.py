"""The localisation methods, listed once for the command and the studies. Light to import."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

Reads = Literal["frames", "cumulants", "truth"]

_SECONDS_PER_PRODUCT = 5e-11  # of a pass over the frames, on one core with wide vectors


class Size(NamedTuple):
    """What the cost of a method depends on."""

    field_shape: tuple[int, ...]
    patch_shape: tuple[int, ...]
    n_atoms: int
    n_frames: int
    order: int = 2


class Cost(NamedTuple):
    """A rough forecast for one field, beyond making and holding its frames."""

    seconds: float
    memory_bytes: float


def cumulants_cost(size: Size) -> Cost:
    """Forecast one pass over the frames that takes their cumulants."""
    pixels, patch = math.prod(size.field_shape), math.prod(size.patch_shape)
    n_moments = math.comb(size.n_atoms + size.order, size.order) - 1
    products = pixels * size.n_frames * (size.n_atoms * patch + n_moments)
    n_lags = patch * 2 ** len(size.patch_shape)
    return Cost(
        _SECONDS_PER_PRODUCT * products, 8 * pixels * (4 * size.n_atoms**size.order + n_lags)
    )


@dataclass(frozen=True)
class Method:
    """A function ``f(data, basis, *, n_sources, noise_std, …)`` that returns `Sources`.

    Attributes
    ----------
    path
        Of the function, as ``module:name``.
    reads
        Given the method's settings, the least that it needs as its data: the frames, their
        `Cumulants` without the covariance, or the frames and then the true locations too.
    passes
        Its time from the frames, in passes that take their cumulants.
    copies_of_frames
        How many it holds, in double precision.
    for_users
        False for one that only serves to evaluate the others, which the command leaves out.
    """

    description: str
    path: str
    reads: Callable[[Mapping[str, Any]], Reads]
    passes: float
    copies_of_frames: float = 0
    for_users: bool = True

    @property
    def function(self) -> Callable[..., Any]:
        return resolve_name(self.path)

    def cost(self, size: Size) -> Cost:
        """Forecast the method on one field, from its frames."""
        seconds, memory_bytes = cumulants_cost(size)
        pixels = math.prod(size.field_shape)
        held = 8 * self.copies_of_frames * pixels * min(size.n_frames, 2 * pixels)
        return Cost(self.passes * seconds, memory_bytes + held)


def _pursuit_reads(settings: Mapping[str, Any]) -> Reads:
    has_stop = settings.get("n_sources") is not None or settings.get("min_gain") is not None
    return "cumulants" if has_stop and not settings.get("whiten") else "frames"


METHODS = {
    "refit": Method(
        "The likelihood of each source given all the others (`chomp.localise_refit`).",
        "chomp.localisation.refit.localise_refit:localise_refit",
        reads=lambda _: "frames",
        passes=8,
    ),
    "chomp": Method(
        "The greedy pursuit of cumulants (`chomp.localise`).",
        "chomp.localisation.pursuit.localise:localise",
        reads=_pursuit_reads,
        passes=4,
    ),
    "group_lasso": Method(
        "The paper's convex baseline (`chomp.localise_group_lasso`).",
        "chomp.localisation.lasso.localise_group_lasso:localise_group_lasso",
        reads=lambda _: "frames",
        passes=50,
        copies_of_frames=6,
    ),
    "published": Method(
        "The variant behind the paper's Figure 4, told the count and the noise level.",
        "chomp.localisation.pursuit.published:localise_published",
        reads=lambda _: "cumulants",
        passes=1,
        for_users=False,
    ),
    "oracle": Method(
        "Refit's score for each position, told all the other sources: a ceiling, not a method.",
        "chomp.localisation.refit.oracle:localise_oracle",
        reads=lambda _: "truth",
        passes=8,
        for_users=False,
    ),
}

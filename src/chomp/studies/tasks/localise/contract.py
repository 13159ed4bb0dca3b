"""How a localiser is called."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any

import numpy as np

from chomp.studies.contract import (
    Contract,
    LazyDict,
    Method,
    Spec,
    as_array,
    as_locations,
    as_positive,
)
from chomp.studies.store import Record

# Named and not imported, so that only the methods that read cumulants depend on their code.
_CUMULANTS = "chomp.studies.tasks.localise.cumulants"


class Localise(Contract):
    """``f(frames, basis, n_sources=, noise_std=)`` returns ``locations``, best first."""

    scene_keys: tuple[str, ...] = ("frames", "basis", "locations")
    data = ("frames", "basis")
    keywords = ("n_sources", "noise_std")
    answer = "locations"
    kept = ("positions", "scores")

    def check_truth(self, truth: LazyDict) -> None:
        expected = "(n_frames, *field_shape), with 1 to 3 dimensions in the field"
        frames = as_array(
            "frames", truth["frames"], expected, lambda x: 2 <= x.ndim <= 4 and x.size
        )
        expected = f"(n_atoms, *patch_shape), with {frames.ndim} dimensions as the frames have"
        basis = as_array("basis", truth["basis"], expected, lambda x: x.ndim == frames.ndim)
        locations = as_locations(truth["locations"], frames.ndim - 1)
        field_shape = np.array(frames.shape[1:])
        expected = f"centres within the field of shape {frames.shape[1:]}, counted from 0"
        as_array("locations", locations, expected, lambda x: np.all((x > -1) & (x < field_shape)))
        truth.update(frames=frames, basis=basis, locations=locations, field_shape=field_shape)
        if truth.get("noise_std") is None:
            truth.pop("noise_std", None)
        else:
            truth["noise_std"] = as_positive("noise_std", truth["noise_std"])

    def checked_answer(self, answer: Any, data: Any, truth: LazyDict) -> np.ndarray:
        return as_locations(answer, len(truth["field_shape"]))

    def told(self, truth: LazyDict, options: Spec) -> dict[str, Any]:
        told = {
            "n_sources": len(truth["locations"]) if options.get("given_count", True) else None,
            "noise_std": truth.get("noise_std") if options.get("given_noise_std", True) else None,
        }
        if options.get("given_locations"):
            told["true_locations"] = np.rint(truth["locations"]).astype(int)
        return told

    def solve(self, method: Method, cumulants: Record | None) -> Record:
        if not (order := method.spec["order"]):
            return super().solve(method, cumulants)
        module = _cumulants_module()
        stored = module.restored(cumulants or module.take_cumulants(method.truth, order), order)
        return method.run(stored, stored.basis)

    def timed_call(self, method: Method) -> Callable[[], Any]:
        if not (order := method.spec["order"]):
            return super().timed_call(method)
        frames, basis, take = method.truth["frames"], method.truth["basis"], _cumulants_module()
        return lambda: method.bound(take.from_frames(frames, basis, order), basis)()


@cache
def _cumulants_module() -> Any:
    return resolve_name(_CUMULANTS)


CONTRACT = Localise()

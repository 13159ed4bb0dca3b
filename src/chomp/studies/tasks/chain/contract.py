"""How a localiser is called, and its sources' spikes are then found."""

import numpy as np

from chomp.deconvolution.traces.deconvolve import deconvolve
from chomp.localisation.time_courses import time_courses
from chomp.studies.contract import LazyDict, Method, as_positive
from chomp.studies.store import Record
from chomp.studies.tasks.deconvolve.contract import as_spike_times, deconvolution_record
from chomp.studies.tasks.localise.contract import Localise


class Chain(Localise):
    """As for ``localise``. The method's options are the settings of the deconvolution."""

    scene_keys = (*Localise.scene_keys, "frame_rate", "spike_times")

    def check_truth(self, truth: LazyDict) -> None:
        super().check_truth(truth)
        truth["frame_rate"] = as_positive("frame_rate", truth["frame_rate"])
        n_sources = len(truth["locations"])
        truth["spike_times"] = as_spike_times(truth["spike_times"], n_sources, "location")

    def solve(self, method: Method, cumulants: Record | None) -> Record:
        found, truth = super().solve(method, cumulants), method.truth
        reach = np.array(truth["basis"].shape[1:]) // 2  # a patch must lie within the field
        pixels = (
            np.rint(found["locations"]).astype(int).clip(reach, truth["field_shape"] - 1 - reach)
        )
        distinct, columns = np.unique(pixels, axis=0, return_inverse=True)
        if len(distinct) == len(pixels):
            distinct, columns = pixels, np.arange(len(pixels))
        courses = time_courses(truth["frames"], truth["basis"], distinct)
        traces = _leading_traces(courses, truth["basis"])[:, columns].astype(np.float32)
        settings = {k: v for k, v in method.spec["options"].items() if not k.startswith("given_")}
        fit = deconvolve(traces, frame_rate=truth["frame_rate"], **settings)
        return found | {"traces": traces} | deconvolution_record(fit)


def _leading_traces(courses: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Reduce each source's coefficients to their first principal component, with events upward."""
    mixing = np.linalg.qr(basis.reshape(len(basis), -1).T).R
    courses = courses.swapaxes(0, 1) @ mixing.T
    directions = np.linalg.eigh(courses.swapaxes(1, 2) @ courses).eigenvectors[:, :, -1]
    traces = np.einsum("stk,sk->ts", courses, directions)
    return traces * np.where(traces.mean(axis=0) < 0, -1, 1)


CONTRACT = Chain()

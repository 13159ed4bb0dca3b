"""How a deconvolver is called."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from chomp.studies.contract import (
    BrokenContractError,
    Contract,
    LazyDict,
    Method,
    Spec,
    as_array,
    as_positive,
    is_number,
)
from chomp.studies.store import Record

_GIVEN = {"given_kernel": ("decay_time_s", "rise_time_s"), "given_noise_std": ("noise_std",)}


def as_spike_times(given: Any, n_traces: int, each: str) -> list[np.ndarray]:
    """Return an array of times for each trace, or say that those were expected."""
    expected = f"a list of {n_traces}: an array of seconds for each {each}"
    if not isinstance(given, list | tuple | np.ndarray):
        raise BrokenContractError(f"'spike_times' as a {type(given).__name__}; expected {expected}")
    if n_traces == 1 and all(map(is_number, given)):
        given = [given]
    if len(given) != n_traces:
        raise BrokenContractError(f"'spike_times' of length {len(given)}; expected {expected}")
    arrays = (as_array("spike_times", times, expected, lambda x: x.ndim == 1) for times in given)
    return [np.sort(times).astype(float) for times in arrays]


def deconvolution_record(result: Any) -> Record:
    """Return what is kept of a `Deconvolution`, or of an object like it."""
    names = "spikes", "denoised", "denoised_lower", "denoised_upper"
    record = {name: getattr(result, name) for name in names if hasattr(result, name)}
    if events := getattr(result, "event_columns", None):
        record["event_traces"], record["event_frames"] = events["trace"], events["frame"]
        record["event_times_s"] = events["time_s"]
    return record


class Deconvolve(Contract):
    """``f(traces, frame_rate=)`` returns ``spikes``, shaped ``(n_frames, n_traces)`` as those.

    A truth may join recordings end to end, each with its own rate: see `files`. The method is then
    called on each, and its answers are joined likewise.
    """

    scene_keys = ("traces", "frame_rate", "spike_times")
    data = ("traces",)
    keywords = ("frame_rate",)
    answer = "spikes"

    def check_truth(self, truth: LazyDict) -> None:
        expected = "(n_frames, n_traces)"
        traces = as_array(
            "traces", truth["traces"], expected, lambda x: x.ndim in (1, 2) and x.size
        )
        truth["traces"] = traces = traces.reshape(len(traces), -1)
        truth["frame_rate"] = as_positive("frame_rate", truth["frame_rate"])
        each = f"column of the traces, which are {traces.shape}"
        truth["spike_times"] = as_spike_times(truth["spike_times"], traces.shape[1], each)

    def checked_answer(self, answer: Any, data: Any, truth: LazyDict) -> np.ndarray:
        shapes = [data.shape, *[data.shape[:1]] * (data.shape[1] == 1)]
        expected = f"the shape of the traces, {data.shape}"
        return as_array("spikes", answer, expected, lambda x: x.shape in shapes).reshape(data.shape)

    def told(self, truth: LazyDict, options: Spec) -> dict[str, Any]:
        keys = [key for option, keys in _GIVEN.items() if options.get(option) for key in keys]
        if missing := [key for key in keys if key not in truth]:
            raise BrokenContractError(f"this method is told {missing[0]}, which the scene lacks")
        return {key: truth[key] for key in ("frame_rate", *keys)}

    def attributes(self, result: Any) -> Record:
        return deconvolution_record(result)

    def solve(self, method: Method, cumulants: Record | None) -> Record:
        answers = [method.run(traces, frame_rate=rate) for traces, rate in _parts(method.truth)]
        if len(answers) == 1:
            return answers[0]
        for answer, start in zip(answers, method.truth["part_starts"], strict=True):
            if "event_frames" in answer:
                answer["event_frames"] = answer["event_frames"] + start
        shared = [key for key in answers[0] if all(key in answer for answer in answers)]
        return {key: _joined([answer[key] for answer in answers]) for key in shared}

    def timed_call(self, method: Method) -> Callable[[], Any]:
        calls = [method.bound(traces, frame_rate=rate) for traces, rate in _parts(method.truth)]
        return lambda: [call() for call in calls]


def _parts(truth: LazyDict) -> Iterator[tuple[np.ndarray, float]]:
    spans = pairwise([*truth.get("part_starts", [0]), None])
    rates = truth.get("part_frame_rates", [truth["frame_rate"]])
    for (start, stop), rate in zip(spans, rates, strict=True):
        yield truth["traces"][start:stop], float(rate)


def _joined(values: list[Any]) -> Any:
    if is_number(values[0]):
        return np.mean(values)
    return np.concatenate(values) if isinstance(values[0], np.ndarray) else values[0]


CONTRACT = Deconvolve()

"""How a method that recovers states is called."""

from typing import Any

import numpy as np

from chomp.studies.contract import BrokenContractError, Contract, LazyDict, Spec, as_array
from chomp.studies.store import Record
from chomp.studies.tasks.deconvolve.contract import deconvolution_record

_MODEL = ("transition", "noise_std", "signed", "sparsity", "frame_rate")


class Compressed(Contract):
    """``f(measurements, matrices)`` returns ``denoised``, shaped ``(n_frames, n_states)``."""

    scene_keys = ("measurements", "matrices", "states")
    data = ("measurements", "matrices")
    answer = "denoised"

    def check_truth(self, truth: LazyDict) -> None:
        states = as_array("states", truth["states"], "(n_frames, n_states)", lambda x: x.ndim == 2)
        n_frames, n_states = states.shape
        for key in self.data:
            if not hasattr(truth[key], "__len__") or len(truth[key]) != n_frames:
                raise BrokenContractError(
                    f"{key!r} of another length; expected one for each of the {n_frames} frames"
                )
        for values, matrix in zip(truth["measurements"], truth["matrices"], strict=True):
            height = len(as_array("measurements", values, "a row a frame", lambda x: x.ndim == 1))
            if np.shape(matrix) != (height, n_states):
                raise BrokenContractError(
                    f"'matrices' of shape {np.shape(matrix)}; expected {(height, n_states)}"
                )
        truth["states"] = states

    def checked_answer(self, answer: Any, data: Any, truth: LazyDict) -> np.ndarray:
        shape = truth["states"].shape
        expected = f"the shape of the states, {shape}"
        return as_array("denoised", answer, expected, lambda x: x.shape == shape)

    def told(self, truth: LazyDict, options: Spec) -> dict[str, Any]:
        model = {key: truth[key] for key in _MODEL if key in truth}
        return {"model": model} if options.get("given_model") else {}

    def attributes(self, result: Any) -> Record:
        innovations = {"innovations": result.innovations} if hasattr(result, "innovations") else {}
        return deconvolution_record(result) | innovations


CONTRACT = Compressed()

"""The task ``deconvolve``: recover the spikes behind simulated calcium traces."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from chomp.studies.task import Cost, Method, Plot, Settings, Step, Task, Variant

STEPS = "chomp.studies.tasks.deconvolve_steps"
SPIKE_METRICS = ("correlation_40ms", "correlation_200ms", "event_precision", "event_recall")
_BASELINES = "chomp.deconvolution.baselines"


class Dynamics(Settings):
    """Poisson spikes, each with a response that peaks at 1."""

    n_frames: int = Field(3000, ge=10, description="The number of frames.")
    frame_rate: float = Field(30.0, gt=0, description="Frames per second.")
    spike_rate_hz: float = Field(0.6, ge=0, description="The mean firing rate.")
    decay_time_s: float = Field(0.65, gt=0, description="The response's decay time.")
    rise_time_s: float = Field(0.0, ge=0, description="Its rise time; 0 gives AR(1).")

    @model_validator(mode="after")
    def _rises_first(self) -> Self:
        if self.rise_time_s > self.decay_time_s:
            raise ValueError("rise_time_s must not be longer than decay_time_s")
        return self


class Scene(Dynamics):
    """Independent traces of Poisson spikes, each with a response that peaks at 1."""

    n_traces: int = Field(8, ge=1, description="Traces in one trial.")
    noise_std: float = Field(0.2, gt=0, description="Of the white noise.")
    drift: float = Field(0.0, ge=0, description="The amplitude of a slow, sinusoidal baseline.")


class Fcss(Settings):
    """The arguments of ``chomp.deconvolve``."""

    confidence: float = Field(0.9, gt=0, lt=1, description="The coverage of the bounds.")
    event_threshold: float = Field(3.5, gt=0, description="The z-score that an event needs.")
    penalty: float | None = Field(None, gt=0, description="A z-score. Empty: estimated.")
    signed: bool = Field(False, description="Allow negative innovations.")
    onset_shift_s: float | None = Field(
        None, ge=0, description="Empty: suits real indicators. A simulated response needs 0."
    )
    smoothing_s: float | None = Field(None, ge=0, description="Likewise.")


class ToldFcss(Fcss):
    """The arguments of ``chomp.deconvolve``, and what it is told of the truth."""

    given_kernel: bool = Field(False, description="Tell it the true time constants.")
    given_noise_std: bool = Field(False, description="Tell it the true noise level.")


class TemplateMatching(Settings):
    """Told the kernel and the noise level."""

    window: float | None = Field(
        None, gt=0, description="Decay times fitted either side. Empty: grows with the noise."
    )
    threshold: float = Field(2.5, ge=0, description="The z-score that a peak needs.")


class InverseFiltering(Settings):
    """Told the kernel and the noise level."""

    threshold: float | None = Field(None, ge=0, description="The least z-score kept. Empty: all.")


class NonNegative(Settings):
    """Told the kernel and the noise level."""

    penalty: float = Field(1.0, gt=0, description="A z-score; near 0, non-negative least squares.")


def _steps(scene: Scene, method: Variant, _: Sequence[Variant]) -> dict[str, Step]:
    n_samples = scene.n_frames * scene.n_traces
    cost = Cost(2e-3 + 6e-7 * n_samples, memory_bytes=150 * n_samples + 1000 * scene.n_frames)
    settings = {"scene": scene, "method": method}
    timed = Cost(3 * cost.seconds, cost.memory_bytes)
    return {
        "trials": Step("deconvolve", f"{STEPS}.traces:run", settings, cost),
        "timing": Step("timing", f"{STEPS}.traces:time", settings, timed),
    }


TASK = Task(
    description="Recover the spikes behind simulated calcium traces. An event is a hit within "
    "100 ms of a spike; only `fcss` tests events and gives bounds.",
    scene=Scene,
    methods={
        "fcss": Method(
            "`chomp.deconvolve`.", "chomp.deconvolution.traces.deconvolve:deconvolve", ToldFcss
        ),
        "template_matching": Method(
            "The peaks of a sliding fit of the kernel and an offset.",
            f"{_BASELINES}:template_matching",
            TemplateMatching,
        ),
        "inverse_filtering": Method(
            "The kernel's inverse.", f"{_BASELINES}:inverse_filtering", InverseFiltering
        ),
        "nonnegative": Method(
            "Sparse non-negative deconvolution with a constant baseline.",
            f"{_BASELINES}:nonnegative",
            NonNegative,
        ),
    },
    metrics=(*SPIKE_METRICS, "relative_error", "coverage"),
    steps=_steps,
    figures={
        "methods": Plot(
            "chomp.plots.deconvolution:methods",
            "The start of one trace of the middle condition, and each method's spikes under the "
            "true ones. Beside each is its mean correlation with the truth in 40 ms bins.",
        )
    },
)

"""The scenes and methods of the task, with their settings and costs."""

from typing import Self

from pydantic import Field, model_validator

from chomp.studies.settings import InputPath, Settings, arguments_of
from chomp.studies.task import Cost, Part, Task, Values
from chomp.studies.tasks.deconvolve.files import count_samples

SPIKE_METRICS = ("correlation_40ms", "correlation_200ms", "event_precision", "event_recall")
DECONVOLVE = "chomp.deconvolution.traces.deconvolve:deconvolve"
SIMULATE_CALCIUM = "chomp.simulation.calcium:simulate_calcium"
_HERE = "chomp.studies.tasks.deconvolve"
_BASELINES = "chomp.deconvolution.baselines"
_GIVEN = ("given_kernel", "given_noise_std")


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


@arguments_of(SIMULATE_CALCIUM)
class Simulated(Dynamics):
    """The arguments of ``chomp.simulate_calcium``."""

    n_traces: int = Field(8, ge=1, description="Traces in one trial.")
    noise_std: float = Field(0.2, gt=0, description="Of the white noise.")
    drift: float = Field(0.0, ge=0, description="The amplitude of a slow, sinusoidal baseline.")


class Files(Settings):
    """Recorded neurons whose spikes are known."""

    path: InputPath = Field(
        description="An HDF5 file with a group for each recording, which holds `dff`, "
        "`spike_times` in seconds, and the attributes `frame_rate` and `neuron`."
    )


@arguments_of(DECONVOLVE)
class Fcss(Settings):
    """The arguments of ``chomp.deconvolve``."""

    confidence: float = Field(gt=0, lt=1, description="The coverage of the bounds.")
    event_threshold: float | None = Field(
        gt=0, description="The z-score that an event needs. Empty: chosen for each trace."
    )
    penalty: float | None = Field(gt=0, description="A z-score. Empty: estimated.")
    onset_shift_s: float | None = Field(
        description="Empty: suits real indicators. A simulated response needs 0."
    )
    smoothing_s: float | None = Field(ge=0, description="Likewise.")
    decay_time_s: float | None = Field(gt=0, description="Empty: estimated.")
    rise_time_s: float | None = Field(ge=0, description="Likewise.")
    noise_std: float | None = Field(gt=0, description="Likewise.")
    drift_std: float | None = Field(ge=0, description="Of the baseline over a second. Likewise.")


class Told(Settings):
    """What a method is told of the truth."""

    given_kernel: bool = Field(False, description="Tell it `decay_time_s` and `rise_time_s`.")
    given_noise_std: bool = Field(False, description="Tell it the true `noise_std`.")


class ToldFcss(Told, Fcss):
    """The arguments of ``chomp.deconvolve``, and what it is told of the truth."""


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


def _scene_cost(n_samples: int, _: Values) -> Cost:
    return Cost(5e-4 + 5e-8 * n_samples, 50 * n_samples, 2000)


def _method_cost(n_samples: int, _: Values) -> Cost:
    return Cost(2e-3 + 6e-7 * n_samples, 300 * n_samples, 32 * n_samples)


def _baseline(name: str, description: str, model: type[Settings]) -> Part:
    told = dict.fromkeys(_GIVEN, True)
    function = f"{_BASELINES}:{name}"
    return Part(description, function, model, _method_cost, fixed=told, rule="deconvolve")


TASK = Task(
    description="Recover the spikes behind calcium traces. Only `fcss` tests events and gives "
    "bounds. In a simulation an event is a hit within 100 ms of a spike. Where a scene gives only "
    "`spike_times`, within 0.3 s or 1.5 frames, and the recall is that of bursts.",
    contract=f"{_HERE}.contract:CONTRACT",
    scenes={
        "simulated": Part(
            "Independent traces of Poisson spikes, each with a response that peaks at 1.",
            f"{_HERE}.scenes:simulated",
            Simulated,
            _scene_cost,
            size=lambda scene: scene["n_frames"] * scene["n_traces"],
        ),
        "files": Part(
            "Recorded neurons, a trial each. A method is called on each recording of the neuron.",
            f"{_HERE}.files:files",
            Files,
            _scene_cost,
            size=lambda scene: max(count_samples(scene["path"])),
            count=lambda scene: len(count_samples(scene["path"])),
        ),
    },
    methods={
        "fcss": Part(
            "`chomp.deconvolve`.", DECONVOLVE, ToldFcss, _method_cost, _GIVEN, rule="deconvolve"
        ),
        "template_matching": _baseline(
            "template_matching",
            "The peaks of a sliding fit of the kernel and an offset.",
            TemplateMatching,
        ),
        "inverse_filtering": _baseline(
            "inverse_filtering", "The kernel's inverse.", InverseFiltering
        ),
        "nonnegative": _baseline(
            "nonnegative",
            "Sparse non-negative deconvolution with a constant baseline.",
            NonNegative,
        ),
    },
    metric=f"{_HERE}.metric:score",
    metrics=(*SPIKE_METRICS, "relative_error", "coverage"),
    own_method=Told,
    is_timed=True,
)

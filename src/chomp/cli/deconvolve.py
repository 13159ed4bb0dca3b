"""``chomp deconvolve``: from traces to their spikes and events."""

import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import chomp
from chomp.cli.common import FrameRate, OutFolder, Overwrite, console, reporting_errors, stage

if TYPE_CHECKING:
    from chomp.deconvolution.result import Deconvolution

_MOST_NAMES = 5


def _estimated(text: str) -> Any:
    return typer.Option(help=text, show_default="estimated", rich_help_panel="Model")


def deconvolve(
    traces: Annotated[
        Path, typer.Argument(help="A CSV, TSV, .npy or HDF5 file with a column for each trace.")
    ],
    frame_rate: FrameRate,
    out: OutFolder,
    overwrite: Overwrite = False,
    transpose: Annotated[
        bool | None, typer.Option(help="Each row is a trace.", show_default="stop if it looks so")
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="The HDF5 dataset.")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Write the series as CSV too.")] = False,
    confidence: Annotated[float, typer.Option(help="The coverage of the bounds.")] = 0.9,
    event_threshold: Annotated[float, typer.Option(help="The z-score that an event needs.")] = 3.5,
    signed: Annotated[bool, typer.Option("--signed", help="Allow negative events.")] = False,
    decay_time_s: Annotated[float | None, _estimated("The kernel's decay time (s).")] = None,
    rise_time_s: Annotated[float | None, _estimated("Its rise time (s); 0 gives AR(1).")] = None,
    noise_std: Annotated[float | None, _estimated("In the traces' units.")] = None,
    baseline: Annotated[float | None, _estimated("A known, constant baseline.")] = None,
    drift_std: Annotated[float | None, _estimated("The baseline's change in 1 s; 0: none.")] = None,
    penalty: Annotated[float | None, _estimated("The z-score that a spike needs.")] = None,
    onset_shift_s: Annotated[float | None, _estimated("Date spikes this much earlier (s).")] = None,
    smoothing_s: Annotated[float | None, _estimated("Smooth spikes over this long (s).")] = None,
) -> None:
    """Denoise calcium traces, and recover their spikes and events with confidence bounds."""
    from chomp.io.atomic import output_folder
    from chomp.io.deconvolution_file import SERIES_FOLDER, write_deconvolution, write_series
    from chomp.io.traces import read_traces

    settings: dict[str, Any] = {
        "frame_rate": frame_rate,
        "confidence": confidence,
        "event_threshold": event_threshold,
        "signed": signed,
        "decay_time_s": decay_time_s,
        "rise_time_s": rise_time_s,
        "noise_std": noise_std,
        "baseline": baseline,
        "drift_std": drift_std,
        "penalty": penalty,
        "onset_shift_s": onset_shift_s,
        "smoothing_s": smoothing_s,
    }
    with (
        reporting_errors(),
        output_folder(out, writer="deconvolve", overwrite=overwrite, inputs=[traces]) as folder,
    ):
        read = read_traces(traces, dataset=dataset, transpose=transpose)
        n_frames, n_traces = read.values.shape
        console.print(f"Read {_count(n_traces, 'trace')} of {n_frames:,} frames.", *read.notes)
        _check_clock(read.time_step, frame_rate)
        with stage("Deconvolving   "), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*looks transposed")  # the reader has settled that
            found = chomp.deconvolve(read.values, **settings)
        with stage("Writing results"):
            from chomp.plots.style import save_figure
            from chomp.plots.traces import draw_deconvolution

            write_deconvolution(folder, found, read.names, settings)
            if csv or (out / SERIES_FOLDER).is_dir():  # earlier ones would pass for current
                write_series(folder, found, read.names)
            figure = draw_deconvolution(read.values, found, read.names)
            save_figure(figure, [folder / "deconvolution.png"])
    _summarise(found, read.names)
    console.print(
        f"See events.csv, parameters.csv, deconvolution.png and, for the series, "
        f"deconvolution.h5 in {out}"
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _check_clock(time_step: float | None, frame_rate: float) -> None:
    """The file's times may be in frames, seconds, milliseconds or microseconds."""
    if time_step is None or not time_step > 0 or time_step == 1:
        return
    if not any(abs(time_step * unit * frame_rate - 1) < 0.05 for unit in (1, 1e-3, 1e-6)):
        console.print(
            f"Warning: if its times are in seconds, the file was recorded at {1 / time_step:.4g} "
            f"Hz. The results use --frame-rate {frame_rate:g}."
        )


def _summarise(found: "Deconvolution", names: list[str]) -> None:
    console.print(f"Found {_count(len(found.event_columns['frame']), 'event')}.")
    troubles = [
        "not converged" if status == "ok" and not converged else status
        for status, converged in zip(found.status, found.converged, strict=True)
    ]
    for trouble, count in Counter(troubles).items():
        if trouble != "ok":
            listed = [name for name, own in zip(names, troubles, strict=True) if own == trouble]
            more = ", ..." * (count > _MOST_NAMES)
            console.print(f"Flagged {trouble} ({count:,}): {', '.join(listed[:_MOST_NAMES])}{more}")

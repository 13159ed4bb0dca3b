"""``chomp deconvolve``: from traces to their spikes and events."""

import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import chomp
from chomp.cli.common import (
    FrameRate,
    OutFolder,
    Overwrite,
    console,
    naming_options,
    reporting_errors,
    stage,
)
from chomp.results import counted

if TYPE_CHECKING:
    from chomp.deconvolution.result import Deconvolution
    from chomp.io.trace_columns import TraceTable

_ADVICE = {
    "inverted": "Their transients point down: negate them, or pass --signed.",
    "no_transients": "Nothing in them stands out of the noise.",
}


def _reading(text: str, default: str | bool = False) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel="Reading")


def _estimated(text: str) -> Any:
    return typer.Option(help=text, show_default="estimated", rich_help_panel="Model")


def deconvolve(
    traces: Annotated[
        Path,
        typer.Argument(
            help="A CSV, TSV, .npy, HDF5, NWB or MATLAB file with a column for each trace, "
            "or a suite2p folder."
        ),
    ],
    frame_rate: FrameRate,
    out: OutFolder,
    overwrite: Overwrite = False,
    columns: Annotated[
        str | None, _reading("The traces, by name, pattern or place: 'a,cell*,4-9'.", "all")
    ] = None,
    time_column: Annotated[
        str | None, _reading("The column of times or frame numbers, or 'none'.", "by its name")
    ] = None,
    transpose: Annotated[bool | None, _reading("Each row is a trace.", "stop if in doubt")] = None,
    header: Annotated[
        bool | None, _reading("A first row of numbers holds the names.", "stop if in doubt")
    ] = None,
    decimal: Annotated[str | None, _reading("The decimal mark: . or ,", "stop if in doubt")] = None,
    dataset: Annotated[str | None, _reading("The HDF5 dataset or MATLAB variable.")] = None,
    breaks: Annotated[
        str | None, _reading("The first frame of each later trial, from 0, such as 300,600.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Write the series as CSV too.")] = False,
    confidence: Annotated[float, typer.Option(help="The coverage of the bounds.")] = 0.9,
    event_threshold: Annotated[float | None, _estimated("The z-score that an event needs.")] = None,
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
    from chomp.deconvolution.result import SERIES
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
    reading: dict[str, Any] = {
        "dataset": dataset,
        "transpose": transpose,
        "columns": None if columns is None else [name.strip() for name in columns.split(",")],
        "time_column": time_column,
        "header": header,
        "decimal": decimal,
    }
    with (
        reporting_errors(),
        output_folder(
            out,
            writer="deconvolve",
            overwrite=overwrite,
            inputs=[traces],
            optional=[f"{SERIES_FOLDER}/{name}.csv" for name in SERIES],
            report=console.print,
        ) as folder,
    ):
        read = read_traces(traces, **reading)
        _describe(read, frame_rate)
        settings["breaks"] = sorted({*read.breaks, *_parse_breaks(breaks or "")})
        with stage("Deconvolving   "), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*looks transposed")  # the reader has settled that
            found = chomp.deconvolve(read.values, **settings)
        with stage("Writing results"):
            from chomp.plots.style import save_figure
            from chomp.plots.traces import draw_deconvolution

            write_deconvolution(folder, found, read.names, settings)
            if csv:
                write_series(folder, found, read.names)
            figure = draw_deconvolution(read.values, found, read.names)
            save_figure(figure, [folder / "deconvolution.png"])
    _summarise(found, read.names)
    console.print(
        f"See events.csv, parameters.csv, deconvolution.png and, for the series, "
        f"deconvolution.h5 in {out}"
    )


def _parse_breaks(text: str) -> list[int]:
    items = text.replace(",", " ").split()
    if not all(map(str.isdecimal, items)):
        raise ValueError(f"cannot read {text!r} as `breaks`: write them as 300,600")
    return [int(item) for item in items]


def _describe(read: "TraceTable", frame_rate: float) -> None:
    from chomp.io.trace_columns import listed

    n_frames, n_traces = read.values.shape
    size = f"{counted(n_traces, 'trace')} of {counted(n_frames, 'frame')}"
    console.print(f"Read {size}: {listed(read.names)}.")
    for note in read.notes:
        console.print(naming_options(note))
    _check_clock(read.time_step, frame_rate)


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
    from chomp.io.trace_columns import listed

    console.print(f"Found {counted(len(found.event_columns['frame']), 'event')}.")
    troubles = [
        "not converged" if status == "ok" and not converged else status
        for status, converged in zip(found.status, found.converged, strict=True)
    ]
    for trouble, count in Counter(troubles).items():
        if trouble != "ok":
            flagged = [name for name, own in zip(names, troubles, strict=True) if own == trouble]
            advice = _ADVICE.get(trouble, "")
            console.print(f"Flagged {trouble} ({count:,}): {listed(flagged)}. {advice}".strip())

"""``chomp cells``: from a movie to cells, traces and spikes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chomp.cli.common import FrameRate, OutFolder, Overwrite, console, reporting_errors, stage

if TYPE_CHECKING:
    from chomp.io.movie import Movie

_LISTED_FILES = 8


def _reading(text: str, **options: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Reading", **options)


def _method(text: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Method", **options)


def cells(
    parts: Annotated[
        list[Path],
        typer.Argument(
            metavar="PART...",
            help="Consecutive parts of one recording: TIFF, HDF5, NWB or .npy files, or a folder.",
        ),
    ],
    frame_rate: FrameRate,
    diameter: Annotated[float, typer.Option(help="A typical cell's width, in pixels.")],
    out: OutFolder,
    overwrite: Overwrite = False,
    nwb: Annotated[bool, typer.Option("--nwb", help="Also write cells.nwb.")] = False,
    channel: Annotated[int | None, _reading("The channel, counted from 0.")] = None,
    plane: Annotated[int | None, _reading("The plane, counted from 0.")] = None,
    exclude: Annotated[str, _reading("Frames to leave out, from 0, such as 0-9,250.")] = "",
    dataset: Annotated[str | None, _reading("The HDF5 dataset or NWB series.")] = None,
    axes: Annotated[str | None, _reading("The stored axes, such as YXT or TCYX.")] = None,
    correct_motion: Annotated[bool, _method("Correct rigid motion.")] = True,
    max_shift: Annotated[
        float | None, _method("The largest shift, in pixels.", show_default="a tenth of the field")
    ] = None,
    threshold: Annotated[float, _method("The evidence a cell needs; lower finds more.")] = 1.0,
    basis: Annotated[
        Path | None, _method("Search for these shapes: a .npy file or an earlier cells.h5.")
    ] = None,
    examples: Annotated[
        Path | None, _method("Learn the shapes from these cells, in Neurofinder's JSON form.")
    ] = None,
    confidence: Annotated[float, _method("The coverage of the bounds.")] = 0.9,
    decay_time_s: Annotated[
        float | None,
        _method(
            "The indicator's decay time, in seconds.", "--decay-time", show_default="estimated"
        ),
    ] = None,
) -> None:
    """Find the cells in a calcium movie, with their traces and spikes."""
    from chomp.imaging.cells import check_settings, find_cells
    from chomp.imaging.extraction import extract_traces
    from chomp.io.atomic import output_folder
    from chomp.io.cells_file import CELLS_FILE, CellsFile, write_cells
    from chomp.io.movie import open_movie
    from chomp.io.nwb import require_pynwb
    from chomp.recording import exports
    from chomp.recording.detection import find_motion, read_shapes
    from chomp.recording.spikes import add_spikes, check_spike_settings

    reading: dict[str, Any] = {"dataset": dataset, "axes": axes, "channel": channel, "plane": plane}
    reading["exclude"] = exclude
    method: dict[str, Any] = {
        "correct_motion": correct_motion,
        "max_shift": max_shift,
        "threshold": threshold,
    }
    method |= {"basis": basis, "examples": examples}
    with reporting_errors(), open_movie(parts, **reading) as movie:
        _describe(movie, frame_rate)
        check_settings(movie.shape, frame_rate=frame_rate, diameter=diameter)
        shapes = read_shapes(movie.shape[1:], basis=basis, examples=examples)
        check_spike_settings(movie.shape[0], confidence=confidence, decay_time_s=decay_time_s)
        if nwb:
            require_pynwb()
        exports.check_replaceable(out)

        inputs = [*movie.files, *filter(None, [examples])]
        with output_folder(out, writer="cells", overwrite=overwrite, inputs=inputs) as folder:
            with stage("Correcting motion"):
                motion = find_motion(movie, correct_motion=correct_motion, max_shift=max_shift)
            if correct_motion and not motion.shifts.any():
                console.print("No frame was moved: most are too dim to match with a reference.")
            with stage("Finding cells    "):
                found = find_cells(
                    movie,
                    frame_rate=frame_rate,
                    diameter=diameter,
                    shifts=motion.shifts,
                    threshold=threshold,
                    **shapes,
                )
            with stage("Extracting traces"):
                write_cells(
                    folder / CELLS_FILE,
                    found,
                    extract_traces(movie, found),
                    correlations=motion.correlations,
                    excluded=movie.excluded,
                    name=(parts[0] if parts[0].is_dir() else movie.files[0]).absolute().name,
                    files=movie.files,
                    settings=reading | method,
                )
            with stage("Deconvolving     "):
                add_spikes(folder / CELLS_FILE, confidence=confidence, decay_time_s=decay_time_s)
            with stage("Writing results  "):
                exports.export(folder, nwb=nwb)
        stale = out / exports.NWB_FILE  # from an earlier run, it would not match the rest
        if not nwb and stale.exists() and not any(map(stale.samefile, inputs)):
            stale.unlink()

    with CellsFile(out / CELLS_FILE) as results:
        n_active, n_events = found.active.sum(), results.n_events.sum()
        console.print(
            f"Found {results.n_cells:,} cells ({n_active:,} active, "
            f"{results.n_cells - n_active:,} silent) and {n_events:,} events."
        )
    console.print(f"Open {out / exports.PAGE} to see them.")


def _describe(movie: "Movie", frame_rate: float) -> None:
    names = [str(file) for file in movie.files]
    console.print(f"Reading {len(names):,} file{'s' * (len(names) > 1)}:")
    if len(names) > _LISTED_FILES:
        names[_LISTED_FILES - 3 : -2] = ["..."]
    console.print("\n".join(f"  {name}" for name in names))
    n_frames, n_rows, n_columns = movie.shape
    n_excluded = movie.excluded.sum()
    console.print(
        f"{n_frames} frames of {n_rows} x {n_columns} pixels (rows x columns), {movie.dtype}, "
        f"at {frame_rate:g} Hz" + (f"; {n_excluded} more are excluded" if n_excluded else "")
    )

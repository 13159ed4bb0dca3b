"""``chomp cells``: from a movie to cells, traces and spikes. ``chomp refresh``: after curation."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chomp.cli.common import (
    FrameRate,
    OutFolder,
    Overwrite,
    console,
    error_console,
    reporting_errors,
    stage,
)
from chomp.results import counted

if TYPE_CHECKING:
    from chomp.recording.recording import Recording

_LISTED_FILES = 8
_TITLE_WIDTH = 18  # of the longest stage's, so that the bars line up
_ROIS_HELP = (
    "Your own outlines: RoiSet.zip, a label image, regions.json, the file that the page saves, "
    "or an earlier cells.h5."
)


def _option(panel: str, text: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **options)


def cells(
    parts: Annotated[
        list[Path],
        typer.Argument(
            metavar="PART...", help="Consecutive parts of one recording: movie files or folders."
        ),
    ],
    frame_rate: FrameRate,
    out: OutFolder,
    diameter: Annotated[
        str | None,
        typer.Option(
            help="A typical cell's width in pixels, or its height and width, such as 8,16.",
            show_default="estimated",
        ),
    ] = None,
    overwrite: Overwrite = False,
    nwb: Annotated[bool, typer.Option("--nwb", help="Also write cells.nwb.")] = False,
    nwb_metadata: Annotated[
        Path | None, typer.Option(help="A YAML file about the session and subject; implies --nwb.")
    ] = None,
    channel: Annotated[int | None, _option("Reading", "The cells' channel, from 0.")] = None,
    plane: Annotated[
        int | None, _option("Reading", "One plane, from 0.", show_default="all")
    ] = None,
    trials: Annotated[
        bool, _option("Reading", "Each part is a trial, with a break after it.", "--trials")
    ] = False,
    exclude: Annotated[str, _option("Reading", "Frames to leave out, such as 0-9,250.")] = "",
    dataset: Annotated[str | None, _option("Reading", "The HDF5 dataset or NWB series.")] = None,
    axes: Annotated[str | None, _option("Reading", "The stored axes, such as TCYX.")] = None,
    correct_motion: Annotated[bool, _option("Motion", "Correct motion.")] = True,
    nonrigid: Annotated[bool, _option("Motion", "Correct non-rigid motion, if any.")] = True,
    max_shift: Annotated[
        float | None,
        _option("Motion", "The largest shift, in pixels.", show_default="as needed"),
    ] = None,
    align_channel: Annotated[
        int | None, _option("Motion", "The channel to align on.", show_default="--channel")
    ] = None,
    drop_outlying: Annotated[
        bool, _option("Motion", "Leave out flooded, saturated and dark frames.")
    ] = True,
    rois: Annotated[Path | None, _option("Cells", _ROIS_HELP)] = None,
    threshold: Annotated[
        float, _option("Cells", "The evidence a cell needs; lower finds more.")
    ] = 1.0,
    basis: Annotated[
        Path | None, _option("Cells", "Search for these shapes: a .npy or an earlier cells.h5.")
    ] = None,
    examples: Annotated[
        Path | None, _option("Cells", "Learn the shapes from these cells, as in regions.json.")
    ] = None,
    dark_level: Annotated[
        float | None,
        _option("Traces", "What a pixel reads with no light.", show_default="estimated"),
    ] = None,
    confidence: Annotated[float, _option("Traces", "The coverage of the bounds.")] = 0.9,
    decay_time_s: Annotated[
        float | None,
        _option("Traces", "The decay time, in seconds.", "--decay-time", show_default="estimated"),
    ] = None,
) -> None:
    """Find the cells in a calcium movie, with their traces and spikes."""
    settings = dict(locals())  # the other options are the settings, by name
    del settings["parts"], settings["out"], settings["overwrite"]
    with reporting_errors():
        _run(parts, settings | {"diameter": _sizes(diameter)}, out, overwrite=overwrite)


def refresh(
    folder: Annotated[Path, typer.Argument(help="The results of an earlier chomp cells.")],
    rois: Annotated[Path, typer.Option(help=_ROIS_HELP)],
) -> None:
    """Write a recording's results again for other outlines, with the same motion and settings."""
    from chomp.io.cells_file import CELLS_FILE, CellsFile
    from chomp.recording.recording import parts_behind

    with reporting_errors():
        with CellsFile(folder / CELLS_FILE) as results:
            parts, name, settings = parts_behind(results), results.name, results.settings
            found = results.planes[0].cells
        # Format 1 has these two only among the cells.
        settings = {"frame_rate": found.frame_rate, "diameter": found.diameter} | settings
        settings["rois"] = rois
        _run(parts, settings, folder, overwrite=True, name=name)


def _sizes(text: str | None) -> float | tuple[float, ...] | None:
    if text is None:
        return None
    try:
        sizes = tuple(map(float, text.replace("x", ",").split(",")))
    except ValueError:
        sizes = ()
    if len(sizes) not in (1, 2):
        raise ValueError(f"`diameter` must be a number, or two such as 8,16, not {text!r}")
    return sizes if len(sizes) == 2 else sizes[0]


def _run(
    parts: list[Path], given: dict[str, Any], out: Path, *, overwrite: bool, name: str | None = None
) -> None:
    from chomp.recording.analyse_movie import check, write_results
    from chomp.recording.recording import Recording
    from chomp.recording.settings import RecordingSettings

    settings = RecordingSettings.checked(**given)
    with Recording(parts, settings, name) as recording:
        _describe(recording, settings.frame_rate)
        check(recording, settings)
        write_results(
            recording,
            settings,
            out,
            overwrite=overwrite,
            announce=lambda title: stage(title.ljust(_TITLE_WIDTH)),
            report=console.print,
        )
    _summarise(out)


def _describe(recording: "Recording", frame_rate: float) -> None:
    names = [str(file) for file in recording.files]
    console.print(f"Reading {counted(len(names), 'file')}:")
    if len(names) > _LISTED_FILES:
        names[_LISTED_FILES - 3 : -2] = ["..."]
    console.print("\n".join(f"  {name}" for name in names))
    movie, n_planes = recording.movie(recording.planes[0]), len(recording.planes)
    n_frames, n_rows, n_columns = movie.shape
    n_excluded = movie.excluded.sum()
    console.print(
        f"{n_planes} planes, each "
        * (n_planes > 1)
        + f"{n_frames} frames of {n_rows} x {n_columns} pixels (rows x columns), {movie.dtype}, "
        f"at {frame_rate:g} Hz" + (f"; {n_excluded} more are excluded" if n_excluded else "")
    )


def _summarise(out: Path) -> None:
    from chomp.io.cells_file import CELLS_FILE, CellsFile
    from chomp.recording.exports import PAGE

    with CellsFile(out / CELLS_FILE) as results:
        for message in results.warnings:
            # Settings are named as options of `cells`, even if `refresh` is what is running.
            named = re.sub(r"`(\w+)`", lambda name: "--" + name[1].replace("_", "-"), message)
            error_console.print(f"warning: {named}")
        n_active = sum(plane.cells.active.sum() for plane in results.planes)
        n_events = sum(plane.n_events.sum() for plane in results.planes)
        console.print(
            f"Found {counted(results.n_cells, 'cell')} ({n_active:,} active, "
            f"{results.n_cells - n_active:,} silent) and {counted(n_events, 'event')}."
        )
    console.print(f"Open {out / PAGE} to see them.")

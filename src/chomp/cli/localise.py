"""``chomp localise``: from frames and a basis to sources and their time courses."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import chomp
from chomp.cli.common import OutFolder, Overwrite, console, reporting_errors, stage


class Method(StrEnum):
    refit = "refit"
    chomp = "chomp"
    group_lasso = "group_lasso"


_FUNCTION_OF = {
    Method.refit: "localise_refit",
    Method.chomp: "localise",
    Method.group_lasso: "localise_group_lasso",
}


def _option(text: str, default: str | bool = True) -> Any:
    return typer.Option(help=text, show_default=default)


def localise(
    frames: Annotated[
        Path,
        typer.Argument(help="A .npy, HDF5 or TIFF file, shaped (frames, *field)."),
    ],
    basis: Annotated[Path, _option("Such a file, shaped (atoms, *patch), with odd patch sides.")],
    out: OutFolder,
    overwrite: Overwrite = False,
    method: Annotated[
        Method | None, _option("How to search.", "chomp with --order, else refit")
    ] = None,
    order: Annotated[int | None, _option("The highest cumulant for chomp, 1 to 4.", "2")] = None,
    n_sources: Annotated[int | None, _option("How many to find.", "all that pass a test")] = None,
    noise_std: Annotated[float | None, _option("In the frames' units.", "estimated")] = None,
    false_alarm_rate: Annotated[
        float, _option("The share of pure-noise fields in which the test finds a source.")
    ] = 0.05,
    dataset: Annotated[str | None, _option("The frames' HDF5 dataset.")] = None,
    basis_dataset: Annotated[str | None, _option("The basis's HDF5 dataset.")] = None,
) -> None:
    """Find sources of a known shape in a series of images, with their time courses."""
    from chomp.io.arrays import open_array
    from chomp.io.atomic import output_folder
    from chomp.io.sources_file import write_sources
    from chomp.localisation.patches import check_patch_fits
    from chomp.localisation.sums import scan

    method = method or (Method.refit if order is None else Method.chomp)
    settings: dict[str, Any] = {
        "n_sources": n_sources,
        "noise_std": noise_std,
        "false_alarm_rate": false_alarm_rate,
    }
    with reporting_errors(), open_array(frames, dataset=dataset) as series:
        if order is not None:
            if method != Method.chomp:
                raise ValueError(f"--order belongs to --method chomp, not {method}")
            settings["order"] = order
        n_frames, *field_shape = series.shape
        console.print(f"Reading {n_frames:,} frames of {' x '.join(map(str, field_shape))} pixels.")
        try:
            with open_array(basis, dataset=basis_dataset) as stored:
                check_patch_fits(stored.shape[1:], series.shape[1:])
                atoms = stored[:]
        except ValueError as error:
            raise ValueError(str(error).replace("--dataset", "--basis-dataset")) from None

        with output_folder(
            out, writer="localise", overwrite=overwrite, inputs=[frames, basis]
        ) as folder:
            with stage("Finding sources     "):
                found = getattr(chomp, _FUNCTION_OF[method])(series, atoms, **settings)
            with stage("Fitting time courses"):
                courses = chomp.time_courses(series, atoms, found.locations)
            with stage("Writing results     "):
                from chomp.plots.sources import draw_sources
                from chomp.plots.style import save_figure

                write_sources(folder, found, atoms, courses, {"method": method, **settings})
                figure = draw_sources(found, scan(series), series.shape[1:])
                save_figure(figure, [folder / "sources.png"])
    n_found = len(found.scores)
    console.print(f"Found {n_found:,} source{'s' * (n_found != 1)} with {method}.")
    console.print(f"See sources.csv, sources.png and, for the time courses, sources.h5 in {out}")

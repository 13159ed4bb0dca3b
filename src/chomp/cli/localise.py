"""``chomp localise``: from frames to sources and their time courses."""

import inspect
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chomp.cli.common import OutFolder, Overwrite, console, reporting_errors, stage
from chomp.localisation.methods import METHODS
from chomp.results import counted

if TYPE_CHECKING:
    import numpy as np

    from chomp.chunks import Frames
    from chomp.localisation.sources import Sources

MethodName = StrEnum("MethodName", [name for name, each in METHODS.items() if each.for_users])  # type: ignore[misc]


def _option(text: str, default: str | bool = True) -> Any:
    return typer.Option(help=text, show_default=default)


def localise(
    frames: Annotated[
        Path,
        typer.Argument(help="A .npy, HDF5 or TIFF file, shaped (frames, *field)."),
    ],
    out: OutFolder,
    basis: Annotated[
        Path | None, _option("Such a file, shaped (atoms, *patch), with odd patch sides.", "learnt")
    ] = None,
    patch_shape: Annotated[
        str | None, _option("To learn the basis: the odd sides of one source, such as 7,7.", False)
    ] = None,
    n_atoms: Annotated[int | None, _option("How many shapes to learn.", "1")] = None,
    overwrite: Overwrite = False,
    method: Annotated[
        MethodName | None, _option("How to search.", "chomp with --order, else refit")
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
    """Find the sources in a series of images, with their time courses."""
    from chomp.io.arrays import open_array
    from chomp.io.atomic import output_folder
    from chomp.localisation.learn_basis import learn_basis
    from chomp.localisation.time_courses import time_courses

    name = str(method or ("refit" if order is None else "chomp"))
    find = METHODS[name].function
    settings: dict[str, Any] = {
        "n_sources": n_sources,
        "noise_std": noise_std,
        "false_alarm_rate": false_alarm_rate,
    }
    with reporting_errors(), open_array(frames, dataset=dataset) as series:
        if order is not None:
            if "order" not in inspect.signature(find).parameters:
                raise ValueError(f"--order belongs to --method chomp, not {name}")
            settings["order"] = order
        learning = _learning_settings(basis, patch_shape, n_atoms)
        n_frames, *field_shape = series.shape
        console.print(f"Reading {n_frames:,} frames of {' x '.join(map(str, field_shape))} pixels.")
        inputs = [frames, basis] if basis else [frames]
        with output_folder(
            out, writer="localise", overwrite=overwrite, inputs=inputs, report=console.print
        ) as folder:
            if basis:
                atoms = _read_basis(basis, basis_dataset, series)
            else:
                with stage("Learning the basis  "):
                    atoms = learn_basis(series, **learning)
            with stage("Finding sources     "):
                found = find(series, atoms, **settings)
            with stage("Fitting time courses"):
                courses = time_courses(series, atoms, found.locations)
            with stage("Writing results     "):
                used = {"method": name, **settings, **learning}
                _write(
                    folder, replace(found, basis=atoms, time_courses=courses, settings=used), series
                )
    console.print(f"Found {counted(len(found.scores), 'source')} with {name}.")
    for sentence in found.allowances.describe():
        console.print(sentence)
    console.print(f"See sources.csv, sources.png and, for the time courses, sources.h5 in {out}")


def _learning_settings(
    basis: Path | None, patch_shape: str | None, n_atoms: int | None
) -> dict[str, Any]:
    if basis:
        if patch_shape is not None or n_atoms is not None:
            raise ValueError("--patch-shape and --n-atoms learn a basis: give them or --basis")
        return {}
    if patch_shape is None:
        raise ValueError("give --basis, or --patch-shape (such as 7,7) to learn one")
    sides = patch_shape.split(",")
    if not all(side.strip().isdecimal() for side in sides):
        raise ValueError(f"--patch-shape must be whole numbers such as 7,7, not {patch_shape}")
    return {"patch_shape": list(map(int, sides)), "n_atoms": 1 if n_atoms is None else n_atoms}


def _read_basis(path: Path, dataset: str | None, series: "Frames") -> "np.ndarray":
    from chomp.io.arrays import open_array
    from chomp.localisation.patches import check_patch_fits

    try:
        with open_array(path, dataset=dataset) as stored:
            check_patch_fits(stored.shape[1:], series.shape[1:])
            return stored[:]
    except ValueError as error:
        raise ValueError(str(error).replace("`dataset`", "`basis_dataset`")) from None


def _write(folder: Path, found: "Sources", series: "Frames") -> None:
    from chomp.io.sources_file import write_sources
    from chomp.io.tables import write_csv
    from chomp.plots.style import save_figure

    write_sources(folder / "sources.h5", found)
    write_csv(folder / "sources.csv", found.columns())
    save_figure(found.plot(series), [folder / "sources.png"])

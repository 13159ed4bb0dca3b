"""``chomp align``: write a recording's aligned frames."""

from pathlib import Path
from typing import Annotated

import typer

from chomp.cli.common import console, reporting_errors, stage


def align(
    folder: Annotated[Path, typer.Argument(help="The results of an earlier chomp cells.")],
    out: Annotated[Path, typer.Option(help="The TIFF file to write.")],
    plane: Annotated[int | None, typer.Option(help="The plane, if there are several.")] = None,
    channel: Annotated[
        int | None, typer.Option(help="The channel, from 0.", show_default="that of the cells")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out.")] = False,
) -> None:
    """Write a recording as a TIFF, with the motion that chomp cells found undone."""
    from chomp.recording.aligned_tiff import write_aligned_tiff

    with reporting_errors():
        write_aligned_tiff(
            folder, out, plane=plane, channel=channel, overwrite=overwrite, announce=stage
        )
    console.print(f"Wrote {out}.")

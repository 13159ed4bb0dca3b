"""Options, progress and error reporting that the commands share."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

# Markup is off so that brackets in users' names and paths print as they are.
console = Console(markup=False, highlight=False, soft_wrap=True)
error_console = Console(markup=False, highlight=False, soft_wrap=True, stderr=True)

OutFolder = Annotated[Path, typer.Option("--out", help="Folder for the results.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace results already in --out.")]
FrameRate = Annotated[float, typer.Option("--frame-rate", help="Frames per second (Hz).")]


def naming_options(message: str) -> str:
    """Turn each `argument` that a library message names into the running command's option."""
    context = typer.main.get_current_context(silent=True)
    parameters = context.command.params if context else []
    options = {each.name: each.opts[0] for each in parameters if each.opts[0].startswith("--")}
    for each in parameters:  # `no_header` stands for --no-header
        options |= {f"no_{each.name}": negation for negation in each.secondary_opts}
    return re.sub(r"`(\w+)`", lambda name: options.get(name[1], name[0]), message)


@contextmanager
def reporting_errors() -> Iterator[None]:
    """End the command with one line, not a traceback, when the input is at fault."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show is no error
    try:
        yield
    except (ValueError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        error_console.print(f"error: {naming_options(message)}")
        raise typer.Exit(1) from None


@contextmanager
def stage(description: str) -> Iterator[None]:
    """Show a stage of work, with a bar for each pass over the frames."""
    from chomp.chunks import progress_listener

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=error_console) as progress:
        task = progress.add_task(description, total=None)
        token = progress_listener.set(
            lambda done, total: progress.update(task, completed=done, total=total + 1)
        )
        try:
            yield
        finally:
            progress_listener.reset(token)
        progress.update(task, completed=1, total=1)

"""The ``chomp`` command. Each subcommand imports its numerics only when it runs."""

import atexit
import gc

import typer

from chomp.cli.align import align
from chomp.cli.cells import cells, refresh
from chomp.cli.compile import compile_kernels
from chomp.cli.deconvolve import deconvolve
from chomp.cli.localise import localise
from chomp.cli.run import run
from chomp.cli.show import show

app = typer.Typer(
    help="Find sources in a series of images, and recover their events.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _commands() -> None:
    # Importing makes many lasting objects. Searching them for cycles, as they come and again at
    # exit, is a tenth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


app.command(context_settings={"ignore_unknown_options": True})(run)
app.command()(show)
app.command()(localise)
app.command()(deconvolve)
app.command()(cells)
app.command()(refresh)
app.command()(align)
app.command("compile")(compile_kernels)

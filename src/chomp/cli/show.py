"""``chomp show``: one trial of a sweep."""

from pathlib import Path
from typing import Annotated

import typer

from chomp.cli.common import console, error_console, reporting_errors


def show(
    sweep: Annotated[Path, typer.Argument(help="A sweep's folder: results/STUDY/SWEEP.")],
    condition: Annotated[int, typer.Option("--condition", help="As in trials.csv.")] = 0,
    trial: Annotated[int, typer.Option("--trial", help="As in trials.csv.")] = 0,
    out: Annotated[
        Path | None,
        typer.Option("--out", help="A .png, .pdf or .svg file; by default in the sweep's folder."),
    ] = None,
) -> None:
    """Draw one trial's truth against each method's answer."""
    from chomp.plots.style import save_figure
    from chomp.studies.figures.trial import draw_trial
    from chomp.studies.results import StudyResults, load_results

    with reporting_errors():
        results = load_results(sweep)
        if isinstance(results, StudyResults):
            raise ValueError(
                f"{sweep} is a study; name one of its sweeps: {', '.join(results.sweeps)}"
            )
        for label, reason in results.trial(condition, trial).failed.items():
            error_console.print(f"{label} failed: {reason}")
        out = out or sweep / "shown" / f"condition-{condition}-trial-{trial}.png"
        save_figure(draw_trial(results, condition, trial), [out])
    console.print(str(out))

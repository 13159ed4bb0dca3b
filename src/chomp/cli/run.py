"""``chomp run``: the workflow, from any folder."""

import io
import os
import shutil
from argparse import Namespace
from contextlib import chdir, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chomp.cli.common import error_console, reporting_errors
from chomp.studies.rules import ROOT, SNAKEFILE

if TYPE_CHECKING:
    from chomp.studies.plan import Plan

# What follows these is theirs, even if it looks like a study.
_OPTIONS_WITH_PATHS = {
    *("--profile", "--workflow-profile", "--slurm-partition-config"),
    *("--directory", "-d", "--conda-prefix"),
}


def run(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[STUDY.yaml] [SNAKEMAKE OPTIONS]",
            help="A study file, or a shipped study: quick (the default), paper, beyond or "
            "recordings. Other options go to Snakemake, such as --dry-run, --cores 4 or "
            "--directory SCRATCH.",
            show_default=False,
        ),
    ] = None,
    sweep: Annotated[
        list[str] | None, typer.Option("--sweep", help="Run only this sweep. May be repeated.")
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the jobs to SLURM.")] = False,
    report: Annotated[
        Path | None, typer.Option("--report", help="Copy the study's report page to this file.")
    ] = None,
    show_log: Annotated[
        bool, typer.Option("--show-log", help="Show Snakemake's log, in place of the progress.")
    ] = False,
) -> None:
    """Run a study, and write its tables and figures to results/STUDY/SWEEP/.

    Only what is new or changed is computed, so the same command resumes a run that was stopped.
    """
    _find_writable_caches()
    from snakemake.cli import parse_config

    from chomp.cli import watching
    from chomp.studies.outcome import sum_up
    from chomp.studies.plan import Plan, only_looks
    from chomp.studies.run import freeze

    options = list(arguments or [])
    with reporting_errors():
        study_file = _take_study(options)
        options, parsed = _completed(options, slurm)
        overrides = parse_config(parsed.config) | ({"sweep": ",".join(sweep)} if sweep else {})
        directory = Path(parsed.directory or ".").absolute()
        directory.mkdir(parents=True, exist_ok=True)
        if parsed.directory:
            study_file = study_file.absolute()
        report = report and report.absolute()
        with chdir(directory):
            plan = Plan(freeze(study_file, overrides, claim=not only_looks(options)))
            jobs = _jobs_to_run(plan, parsed)

    if only_looks(options):
        status = watching.run_snakemake(options)
        if parsed.dryrun and not status:
            typer.echo(watching.estimate(jobs))
        raise typer.Exit(status)
    if show_log or parsed.verbose:
        status = watching.run_snakemake(options)
    else:
        status = watching.run_with_progress(options, jobs, directory / plan.report["log"])
    if status != watching.INTERRUPTED:
        with chdir(directory):
            lines, failures = sum_up(plan)
        for line in *lines, *(f"error: {failure}" for failure in failures):
            error_console.print(line)
        status = status or bool(failures)
    if report and (page := directory / plan.report["page"]).exists() and page != report:
        with reporting_errors():
            report.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page, report)
    raise typer.Exit(status)


def _take_study(options: list[str]) -> Path:
    """Remove the study from among Snakemake's options, and return its file."""
    shipped = {path.stem: path for path in sorted((ROOT / "config").glob("*.yaml"))}
    for index, word in enumerate(options):
        before = options[index - 1] if index else None
        if word.startswith(("--configfile=", "--configfiles=")):
            before, word = None, word.partition("=")[2]
        is_study = word in shipped or (word.lower().endswith((".yaml", ".yml")) and "=" not in word)
        if (
            not word.startswith("-")
            and (before is None or is_study)
            and before not in _OPTIONS_WITH_PATHS
        ):
            del options[index - (before in ("--configfile", "--configfiles")) : index + 1]
            if Path(word).is_file():
                return Path(word)
            if word in shipped:
                return shipped[word]
            raise ValueError(f"{word} is neither a file nor a shipped study ({', '.join(shipped)})")
    return shipped["quick"]


def _completed(options: list[str], slurm: bool) -> tuple[list[str], Namespace]:
    """Add our Snakefile, our profile and all cores, unless others are given. Parse the result."""
    from snakemake.cli import parse_args

    ours = ["--snakefile", SNAKEFILE]
    if slurm or not any(option.partition("=")[0] == "--profile" for option in options):
        ours += ["--profile", str(ROOT / "workflow/profiles" / ("slurm" if slurm else "local"))]
    try:
        with redirect_stderr(said := io.StringIO()):  # it names the profiles at each parsing
            parsed = parse_args([*ours, *options])[1]
    except SystemExit:
        raise ValueError(said.getvalue().rpartition("error: ")[2].strip()) from None
    if parsed.configfile:
        raise ValueError("a study is one file; give only one")
    if parsed.cores is None and parsed.jobs is None:
        ours += ["--cores", "all"]
    return [*ours, *options], parsed


def _jobs_to_run(plan: "Plan", parsed: Namespace) -> list[dict]:
    """Foresee which jobs Snakemake will run: those with no output, and those that are forced."""
    forced = set(parsed.forcerun or ())
    return [
        job
        for job in plan.jobs()
        if parsed.forceall or job["rule"] in forced or not job["path"].exists()
    ]


def _find_writable_caches() -> None:
    """Keep Snakemake's, numba's and matplotlib's caches here if the home folder is read-only."""
    for variable, in_home in ("XDG_CACHE_HOME", ".cache"), ("XDG_CONFIG_HOME", ".config"):
        folder = Path(os.environ.get(variable) or Path.home() / in_home)
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not os.access(nearest, os.W_OK):
            os.environ[variable] = str(Path(".snakemake", in_home).resolve())

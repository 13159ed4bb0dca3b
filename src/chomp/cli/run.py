"""``chomp run``: the workflow, from any folder."""

import os
from pathlib import Path
from typing import Annotated

import typer

from chomp.cli.common import reporting_errors

_PACKAGE = Path(__file__).parents[1]
# A wheel holds workflow/ and config/ inside the package; a checkout has them at its top.
_ROOT = _PACKAGE if (_PACKAGE / "workflow").is_dir() else _PACKAGE.parents[1]
_OPTIONS_WITH_YAML = {"--profile", "--workflow-profile", "--slurm-partition-config"}


def run(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[STUDY.yaml] [SNAKEMAKE OPTIONS]",
            help="A study file, or a shipped study: quick (the default), paper, beyond or "
            "recordings. Other options go to Snakemake, such as --dry-run, --cores 4, "
            "--directory SCRATCH or --report report.html.",
            show_default=False,
        ),
    ] = None,
    sweep: Annotated[
        list[str] | None, typer.Option("--sweep", help="Run only this sweep. May be repeated.")
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the jobs to SLURM.")] = False,
) -> None:
    """Run a study, and write its tables and figures to results/STUDY/SWEEP/.

    Only what is new or changed is computed, so the same command resumes a run that was stopped.
    """
    from chomp.studies.schema import read_study

    options = list(arguments or [])
    with reporting_errors():
        study_file = _take_study(options)
        read_study(study_file)  # Snakemake would not say where a slip in the YAML is
    if not any(option.partition("=")[0] == "--profile" for option in options):
        options += ["--profile", str(_ROOT / "workflow/profiles" / ("slurm" if slurm else "local"))]
    elif slurm:
        options += ["--profile", str(_ROOT / "workflow/profiles/slurm")]
    if sweep:
        if "--config" not in options:
            options.append("--config")
        options.insert(options.index("--config") + 1, f"sweep={','.join(sweep)}")
    _find_writable_caches()

    from snakemake.cli import main

    snakefile = _ROOT / "workflow/Snakefile"
    main(["--configfile", str(study_file), "--snakefile", str(snakefile), *options])


def _take_study(options: list[str]) -> Path:
    """Remove the study from among Snakemake's options, and return its file."""
    shipped = {path.stem: path for path in sorted((_ROOT / "config").glob("*.yaml"))}
    for index, word in enumerate(options):
        before = options[index - 1] if index else None
        is_yaml = word.lower().endswith((".yaml", ".yml")) and before not in _OPTIONS_WITH_YAML
        if not word.startswith("-") and (before is None or is_yaml):
            del options[index - (before in ("--configfile", "--configfiles")) : index + 1]
            if Path(word).is_file():
                return Path(word)
            if word in shipped:
                return shipped[word]
            raise ValueError(f"{word} is neither a file nor a shipped study ({', '.join(shipped)})")
    return shipped["quick"]


def _find_writable_caches() -> None:
    """Keep Snakemake's, numba's and matplotlib's caches here if the home folder is read-only."""
    for variable, in_home in ("XDG_CACHE_HOME", ".cache"), ("XDG_CONFIG_HOME", ".config"):
        folder = Path(os.environ.get(variable) or Path.home() / in_home)
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not os.access(nearest, os.W_OK):
            os.environ[variable] = str(Path(".snakemake", in_home).resolve())

import re
import sys
from pathlib import Path

ROOT = Path(str(workflow.current_basedir)).resolve().parents[1]
CONDA_ENV = str(ROOT / "envs" / "environment.yaml")

# A checkout runs its own source, so the environment need hold only the dependencies.
PACKAGE = ROOT / "src" / "chomp" if (ROOT / "src").is_dir() else ROOT
if PACKAGE != ROOT:
    sys.path.insert(0, str(PACKAGE.parent))

from chomp.studies.outcome import sum_up
from chomp.studies.plan import Plan

PLAN = Plan.for_snakefile(config, workflow.configfiles, default=ROOT / "config" / "quick.yaml")
WORK = f"{PLAN.results}/{{sweep}}/work/{{batch}}"
LOGS = f"{PLAN.results}/{{sweep}}/logs"
EXPORTED = "|".join(re.escape(path) for s in PLAN.sweeps.values() for path in s["exports"]) or "$^"
ALL_CORES = workflow.resource_settings.cores or 1  # `workflow.cores` fails where none are given

# Only the command line has a documented way to keep local jobs within the memory that there is.
if "mem_mb" not in workflow.global_resources and not workflow.resource_settings.nodes:
    workflow.register_resource("mem_mb", PLAN.memory_mb)


envvars:
    PLAN.variable,


wildcard_constraints:
    sweep="|".join(map(re.escape, PLAN.sweeps)),
    batch="[0-9a-f]{20}",
    job=r"[\w-]+",


def each(output, pattern=None):
    """List a rule's output, or another pattern with the same wildcards, for each of its jobs."""
    (file,) = output
    return [(pattern or file).format(**wildcards) for wildcards in PLAN.wildcards(rule_of(file))]


def needed(*outputs):
    """Take as input those files of these rules that hold a job's trials."""

    def files(wildcards):
        return [
            file.format(**needed)
            for (file,) in outputs
            for needed in PLAN.wildcards(rule_of(file), among=wildcards)
        ]

    return files


def rule_of(file):
    return re.search(r"\{batch\}.(\w+)", file)[1]


def settings(wildcards, output):
    """Give a job its scenes, methods and trials.

    Its output is named by a digest of their settings, input files and code, so a change in any of
    those makes a new job. Taking `output` keeps Snakemake from comparing them as well, which would
    rerun a batch whenever a study stopped wanting one of the trials in it.
    """
    return PLAN.settings(wildcards) | {"package": str(PACKAGE)}


def outline(wildcards, output):
    """Give a rule that has a file of settings the little else that its script needs."""
    return {"package": str(PACKAGE)}


def exports_of(wildcards):
    paths = PLAN.sweeps[wildcards.sweep]["exports"]
    return expand(rules.export_cells.output, sweep=wildcards.sweep, recording=paths)


def of_sweep(name, output):
    """List the files of one sweep that a rule writes."""
    return [file for file in each(output) if file.startswith(f"{PLAN.results}/{name}/")]


def threads_of(wildcards):
    return PLAN.job(wildcards)["threads"]


def growing(resource, job=None):
    """Ask for the estimate, and for twice as much at each retry."""

    def amount(wildcards, attempt):
        return (job or PLAN.job(wildcards))[resource] * 2 ** (attempt - 1)

    return amount


def result(sweep, file):
    """Name one of a sweep's results, and offer the small ones to `snakemake --report`."""
    path = f"{PLAN.results}/{sweep}/{file}"
    is_shown = file.endswith(".png") or file in ("summary.csv", "differences.csv", "manifest.json")
    return report(path, category=sweep, labels={"result": file}) if is_shown else path

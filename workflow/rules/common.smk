import atexit
import json
import os
import shlex
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

ROOT = Path(str(workflow.current_basedir)).resolve().parents[1]
CONDA_ENV = str(ROOT / "envs" / "environment.yaml")

# A checkout runs its own source, so the environment need hold only the dependencies.
SOURCE = ROOT / "src"
if SOURCE.is_dir():
    sys.path.insert(0, str(SOURCE))

from chomp.studies.batches import spec_file
from chomp.studies.run import Run, caption_file
from chomp.studies.schema import NAME_PATTERN

if workflow.is_main_process:
    # The study is read from its file: `config` has lost duplicated keys and takes 1e-3 for text.
    study_files = workflow.overwrite_configfiles or [ROOT / "config" / "quick.yaml"]
    if len(study_files) > 1:
        sys.exit("error: a study is one file; give --configfile once")
    try:
        RUN = Run(Path(study_files[0]), workflow.config_settings.config)
    except ValueError as error:
        sys.exit(f"error: {error}")
    OUTLINE, PLANNED = RUN.outline, RUN.specs
    if "mem_mb" not in workflow.global_resources and not workflow.resource_settings.nodes:
        workflow.register_resource("mem_mb", RUN.budget.memory_mb)
    # Unlike `onsuccess`, this also speaks when there was nothing to do.
    atexit.register(lambda: print(RUN.summary(), end="", file=sys.stderr))
else:
    OUTLINE, PLANNED = config["outline"], {}


wildcard_constraints:
    study=NAME_PATTERN,
    sweep=NAME_PATTERN,
    batch="[0-9a-f]{20}",


def start_run():
    """Freeze the settings, and hand cluster jobs those in place of the study file."""
    try:
        workflow.config_settings.configfiles = [RUN.start()]
    except ValueError as error:
        sys.exit(f"error: {error}")


def sweep_folder(wildcards):
    return Path("results", wildcards.study, wildcards.sweep)


def spec_path(wildcards):
    return sweep_folder(wildcards) / spec_file(wildcards.batch)


def spec(wildcards):
    planned = PLANNED.get(sweep_folder(wildcards), {}).get(wildcards.batch)
    return planned or json.loads(spec_path(wildcards).read_bytes())


def batches(folder, job):
    """A batch's name covers all that it depends on, so its date counts only under --forcerun."""
    mark = str if workflow.dag_settings.forcerun else ancient
    return [mark(f"{folder}/{file}") for file in job["inputs"]]


def earlier_batches(wildcards):
    return batches(sweep_folder(wildcards), spec(wildcards))


def growing(resource, job=None):
    """Ask for the estimate, and for twice as much at each retry."""

    def amount(wildcards, attempt):
        return (job or spec(wildcards))[resource] * 2 ** (attempt - 1)

    return amount


def worker(wildcards, threads):
    """Return the command that runs a spec on no more threads than it was given."""
    libraries = "OMP", "OPENBLAS", "MKL", "NUMBA"
    words = ["env", *(f"{library}_NUM_THREADS={threads}" for library in libraries)]
    if SOURCE.is_dir():
        paths = filter(None, [str(SOURCE), os.getenv("PYTHONPATH")])
        words.append(f"PYTHONPATH={os.pathsep.join(paths)}")
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    python = "python" if in_conda else sys.executable
    return shlex.join([*words, python, "-P", "-m", "chomp.studies.worker"])

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest
import yaml

from chomp.studies import contract, steps
from chomp.studies.plan import VARIABLE, Plan
from chomp.studies.run import freeze
from chomp.studies.tables import write_tables

OWN_METHODS = """
import os, time
import numpy as np

def loudest(frames, basis, *, n_sources, noise_std, pause=0.0, skip=0):
    time.sleep(pause)
    return np.argsort(-frames.var(axis=0), kind="stable")[skip : skip + n_sources]

def fussy(frames, basis, *, n_sources, noise_std):
    if frames[0, 0] > 0:
        raise RuntimeError("first pixel\\nis positive")
    return []

def vandal(frames, basis, *, n_sources, noise_std):
    frames[:] = 0
    return []

def guess(frames, basis, *, n_sources, rng):
    return {"locations": rng.choice(frames.shape[1], n_sources), "drawn": rng.random()}

def hungry(frames, basis, *, n_sources, noise_std):
    if not os.path.exists("tried"):
        os.mkdir("tried")
        raise MemoryError
    if not os.path.exists("mended"):
        raise SystemExit("not yet")
    return []

def threads(frames, basis, *, n_sources, noise_std):
    raise RuntimeError(f"{os.environ['OMP_NUM_THREADS']} {os.environ['NUMBA_NUM_THREADS']}")
"""
STAGES = ["register", "find_cells", "extract_traces", "deconvolve_cells"]


class Wildcards(dict):
    __getattr__ = dict.__getitem__


class Lab:
    """A folder with a study file, whose jobs run in this process or through the command."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "study.yaml"
        self.results = folder / "results/study/small"
        self.code(OWN_METHODS)

    def code(self, text, name="mine.py"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)
        return self

    def write(self, top=None, **sweep):
        scene = {"field_shape": [64], "n_frames": 50}
        sweep = {"n_trials": 4, "n_timed_trials": 0, "scene": scene} | sweep
        study = {"sweeps": {"small": sweep}} | (top or {})
        self.file.write_text(yaml.safe_dump(study, sort_keys=False))
        return self

    def forget_imports(self):
        """Stand in for a new process."""
        contract._function.cache_clear()
        sys.path_importer_cache.clear()
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(self.folder.parent)):
                del sys.modules[name]

    def plan(self, claim=False, **overrides):
        self.forget_imports()
        plan = Plan(freeze(self.file, overrides, claim=claim))
        del os.environ[VARIABLE]
        return plan

    def run(self, **overrides):
        """Do without Snakemake what it would, up to the tables. Count each rule's trials."""
        plan, done = self.plan(**overrides), Counter()
        for name, sweep in plan.sweeps.items():
            work = Path(plan.results, name, "work")
            for key, job in sweep["jobs"].items():
                if not (work / job["file"]).exists():
                    batch, job_name = key.split("/")
                    settings = plan.settings(Wildcards(sweep=name, batch=batch, job=job_name))
                    needs = [sweep["jobs"][need] for need in job["needs"]]
                    _run_job(settings, work, needs)
                    counts = [max(1, len(m)) * (stop - start) for _, m, start, stop in job["work"]]
                    done[job["rule"]] += sum(counts) or 1
            frozen, record = (Path(sweep["tables"][key]) for key in ("settings", "record"))
            if not record.exists() or record.read_bytes() != frozen.read_bytes():
                write_tables(work.parent, json.loads(frozen.read_bytes()))
                shutil.copyfile(frozen, record)
                done["tables"] += 1
        return dict(done)

    def command(self, *arguments):
        return [str(Path(sys.executable).with_name("chomp")), "run", *map(str, arguments)]

    def chomp_run(self, *arguments, status=0, **options):
        finished = subprocess.run(
            self.command(*arguments), cwd=self.folder, capture_output=True, text=True, **options
        )
        assert finished.returncode == status, finished.stderr
        return finished.stdout + finished.stderr

    def rules_run(self, *arguments):
        """Run the command on the study, and list the rules that Snakemake ran."""
        output = self.chomp_run("study.yaml", "--show-log", *arguments)
        return sorted(set(re.findall(r"^(?:local)?rule (\w+):", output, re.M)) - {"all"})

    def table(self, name="trials"):
        return pd.read_csv(self.results / f"{name}.csv")

    def tables(self):
        return [(self.results / name).read_bytes() for name in ("trials.csv", "summary.csv")]


def _run_job(job, work, needs):
    rule, output = job["rule"], work / job["file"]
    if rule in STAGES:
        stage = resolve_name(f"chomp.recording.stages.{rule}:{rule}")
        previous = work / needs[0]["file"] if needs else None
        run_stage = resolve_name("chomp.studies.tasks.recording.run_stage:run_stage")
        return run_stage(stage, job, previous, output, reads_movie=rule != "deconvolve_cells")
    if rule == "simulate":
        return steps.simulate(job, output)
    files = [need["file"] for need in needs if need["rule"] not in STAGES]
    inputs = [work / file for file in (f"{job['batch']}/simulate.h5", *files)]
    if rule == "cumulants":
        step = resolve_name("chomp.studies.tasks.localise.cumulants:write_cumulants")
    else:
        step = {"score": steps.score, "timing": steps.time_methods}.get(rule, steps.run_methods)
    return step(job, inputs, output)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    folder = tmp_path / "my lab"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield (lab := Lab(folder))
    lab.forget_imports()


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from chomp.studies.batches import spec_file
from chomp.studies.run import Run, stamp_file
from chomp.studies.worker import run_job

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

def hungry(frames, basis, *, n_sources, noise_std):
    if not os.path.exists("tried"):
        os.mkdir("tried")
        raise MemoryError
    if not os.path.exists("mended"):
        raise SystemExit("not yet")
    return []

def labelled(frames, basis, *, n_sources, noise_std, label):
    return []

def threads(frames, basis, *, n_sources, noise_std):
    raise RuntimeError(f"{os.environ['OMP_NUM_THREADS']} {os.environ['NUMBA_NUM_THREADS']}")
"""


class Lab:
    """A folder with a study file, whose jobs run in this process or through the command."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "study.yaml"
        self.results = folder / "results/study/small"
        (folder / "mine.py").write_text(OWN_METHODS)

    def write(self, top=None, **sweep):
        scene = {"field_shape": [64], "n_frames": 50}
        sweep = {"n_trials": 4, "n_timed_trials": 0, "scene": scene} | sweep
        self.file.write_text(
            yaml.safe_dump({"sweeps": {"small": sweep}} | (top or {}), sort_keys=False)
        )
        return self

    def plan(self, **overrides):
        return Run(self.file, overrides)

    def run(self, *, figures=False, **overrides):
        """Run the missing jobs, and return how many trials or jobs each rule took."""
        run = self.plan(**overrides)
        run.start()
        done = {}
        for folder, specs in run.specs.items():
            for name, spec in specs.items():
                rule = spec["rule"]
                is_batch = "blocks" in spec
                output = folder / (
                    f"work/{rule}/{name}.zip" if is_batch else stamp_file(rule, name)
                )
                if not output.exists() and (figures or rule != "figures"):
                    run_job(folder / spec_file(name), output)
                    count = sum(b["stop"] - b["start"] for b in spec["blocks"]) if is_batch else 1
                    done[rule] = done.get(rule, 0) + count
        self.summary = run.summary()
        return done

    def command(self, *arguments):
        return [str(Path(sys.executable).with_name("chomp")), "run", *map(str, arguments)]

    def chomp_run(self, *arguments, **options):
        finished = subprocess.run(
            self.command(*arguments), cwd=self.folder, capture_output=True, text=True, **options
        )
        assert finished.returncode == 0, finished.stderr
        return finished.stdout + finished.stderr

    def table(self, name="trials"):
        return pd.read_csv(self.results / f"{name}.csv")

    def tables(self):
        return [(self.results / name).read_bytes() for name in ("trials.csv", "summary.csv")]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    folder = tmp_path / "my lab"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    return Lab(folder)


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]

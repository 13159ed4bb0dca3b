"""The Python examples and the studies of release 0.1.0, kept word for word, still work."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("example", sorted(RELEASED.glob("examples/*.py")), ids=lambda p: p.stem)
def test_example_runs(example, capsys):
    runpy.run_path(str(example))
    assert capsys.readouterr().out


@pytest.mark.parametrize("study", sorted(RELEASED.glob("studies/*.yaml")), ids=lambda p: p.stem)
def test_study_is_planned(study):
    done = subprocess.run(["chomp", "run", study, "--dry-run"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import pytest
from typer.testing import CliRunner

from chomp.cli import app
from chomp.cli.run import _take_study


@pytest.mark.parametrize(
    ("given", "study", "left"),
    [
        ("", "quick.yaml", ""),
        ("--cores 2", "quick.yaml", "--cores 2"),
        ("paper -n", "paper.yaml", "-n"),
        ("--cores 2 study.yaml", "study.yaml", "--cores 2"),
        ("--configfile study.yaml -n", "study.yaml", "-n"),
        ("--profile cluster.yaml", "quick.yaml", "--profile cluster.yaml"),
    ],
)
def test_the_study_is_found_among_snakemakes_options(lab, given, study, left):
    lab.write()
    options = given.split()
    assert (_take_study(options).name, options) == (study, left.split())


def test_a_missing_study_gets_one_line(lab):
    finished = CliRunner().invoke(app, ["run", "absent.yaml"])
    assert finished.exit_code == 1
    assert finished.stderr.startswith("error: absent.yaml is neither a file nor a shipped study")


def finished_batches(lab):
    return {path: path.stat().st_mtime_ns for path in lab.results.glob("work/*/*.zip")}


def test_a_run_killed_ten_times_ends_with_the_same_tables_and_redoes_no_batch(lab, rng):
    methods = [{"name": "mine.loudest", "pause": 0.05}]
    lab.write(n_trials=12, methods=methods).run()
    expected = lab.tables()
    shutil.rmtree(lab.results)

    lab.write(n_trials=12, methods=methods, batch_size=3)
    finished = {}
    for _ in range(10):
        command = lab.command("study.yaml", "--cores", 2)
        with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as run:
            next((line for line in run.stderr if line.startswith(b"localrule")), None)
            time.sleep(rng.uniform(0, 1.2))
            os.killpg(run.pid, signal.SIGKILL)
        assert finished.items() <= finished_batches(lab).items()
        finished = finished_batches(lab)
        assert all(zipfile.ZipFile(path).testzip() is None for path in finished)
    lab.chomp_run("study.yaml", "--cores", 2)
    assert finished.items() <= finished_batches(lab).items()
    assert len(finished_batches(lab)) == 12
    assert lab.tables() == expected
    assert not list(lab.results.rglob(".partial-*"))


def test_editing_the_study_during_a_run_changes_nothing_in_it(lab):
    lab.write(methods=["mine.threads"], n_timed_trials=1)
    command = lab.command("study.yaml", "--cores", 2)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("localrule"))
        lab.write(n_trials=9, methods=["mine.loudest"])
        output = run.stderr.read()
    assert run.returncode == 0 and "4 rows, of which 4 FAILED" in output
    assert {*lab.table()["reason"], *lab.table("timing")["reason"]} == {"RuntimeError: 1 1"}
    assert [path.name for path in lab.results.parent.iterdir()] == ["small"]


def test_snakemake_runs_what_a_changed_study_lacks_and_nothing_else(lab):
    def rules(**sweep):
        output = lab.write(**sweep).chomp_run("study.yaml")
        return sorted(set(re.findall(r"localrule (\w+):", output)) - {"all"})

    first = {"methods": ["mine.loudest"]}
    rules(**first)
    expected = lab.tables()
    redrawn = ["figures_small", "tables_small"]
    changed = rules(methods=[{"name": "mine.loudest", "skip": 1}])
    assert changed == sorted(["own_method", "score", *redrawn])
    assert lab.tables() != expected
    assert rules(**first) == redrawn
    assert lab.tables() == expected
    (lab.results / "trials.csv").unlink()
    assert rules(**first) == redrawn


def test_a_retry_gets_twice_the_resources_and_a_forced_rule_renews_the_tables(lab):
    output = lab.write(methods=["mine.hungry"]).chomp_run("study.yaml")
    asked = re.findall(r"stage=own_method.*\n.*runtime=(\d+), mem_mb=(\d+)", output)
    assert [2 * int(amount) for amount in asked[0]] == [int(amount) for amount in asked[1]]
    assert set(lab.table()["reason"]) == {"SystemExit: not yet"}
    (lab.folder / "mended").touch()
    lab.chomp_run("study.yaml", "--forcerun", "own_method")
    assert set(lab.table()["status"]) == {"ok"}


def test_a_wheel_runs_a_study_outside_the_checkout(lab, checkout):
    site = lab.folder / "site packages"
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, site, checkout], check=True)
    assert (site / "chomp/config/quick.yaml").exists()
    lab.write(methods=["mine.loudest"])
    output = lab.chomp_run("study.yaml", env=os.environ | {"PYTHONPATH": str(site)})
    assert str(site / "chomp/workflow/Snakefile") in output
    assert (lab.results / "summary.png").exists()

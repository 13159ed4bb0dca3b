import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from snakemake.cli import parse_args
from typer.testing import CliRunner

from chomp.cli import app
from chomp.cli.run import _completed, _take_study
from chomp.studies.store import read_job

SUMMARY = "results/study/small/summary.csv"


@pytest.mark.parametrize(
    ("given", "study", "left"),
    [
        ("", "quick.yaml", ""),
        ("--cores 2", "quick.yaml", "--cores 2"),
        ("paper -n", "paper.yaml", "-n"),
        ("--cores 2 paper", "paper.yaml", "--cores 2"),
        ("-d paper --config seed=1 beyond", "beyond.yaml", "-d paper --config seed=1"),
        ("--configfile=study.yaml", "study.yaml", ""),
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


@pytest.mark.parametrize(
    ("given", "cores"), [("-j 1", None), ("-c1", 1), ("", len(os.sched_getaffinity(0)))]
)
def test_all_cores_are_only_the_default(given, cores):
    assert parse_args(_completed(given.split(), slurm=False)[0])[1].cores == cores


@pytest.mark.parametrize("override", ["-C study=other", "--config=study=other"])
def test_a_dry_run_of_one_sweep_keeps_overrides_writes_no_results_and_estimates(lab, override):
    lab.write(top={"sweeps": {"a": {"methods": ["mine:loudest"]}, "b": {}}})
    output = lab.chomp_run("study.yaml", "-n", *override.split(), "--sweep", "a")
    assert "results/other/a/trials.csv" in output and "tables_b" not in output
    assert re.search(r"Estimate for 1 trial of .* s of CPU time and \d+ MB of disk", output)
    assert "'--exclusive'" in output and not (lab.folder / "results").exists()


def finished_batches(lab):
    return {path: path.stat().st_mtime_ns for path in lab.results.glob("work/*/[!.]*/[!.]*.h5")}


def test_a_run_killed_again_and_again_ends_with_the_same_tables_and_redoes_no_job(lab, rng):
    methods = [{"name": "mine.loudest", "pause": 0.05}]
    lab.write(n_trials=12, methods=methods).run()
    expected = lab.tables()
    shutil.rmtree(lab.results)

    lab.write(n_trials=12, methods=methods, batch_size=4)
    finished = {}
    command = lab.command("study.yaml", SUMMARY, "--cores", 2, "--show-log")
    for _ in range(3):
        with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as run:
            next((line for line in run.stderr if line.startswith(b"Finished")), None)
            time.sleep(rng.uniform(0, 1))
            os.killpg(run.pid, signal.SIGKILL)
        assert finished.items() <= finished_batches(lab).items()
        assert all(map(read_job, finished := finished_batches(lab)))
    lab.chomp_run("study.yaml", SUMMARY)
    assert finished.items() <= finished_batches(lab).items()
    assert len(finished_batches(lab)) == 6
    assert lab.tables() == expected
    assert not list(lab.results.rglob(".partial-*"))


def test_ctrl_c_prints_no_traceback(lab):
    lab.write(methods=[{"name": "mine.loudest", "pause": 100}])
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(lab.command("study.yaml"), **options) as run:
        assert run.stderr.readline() == "0 of 4 trials done\n"  # a job can start before this line
        while not list(lab.results.glob("work/*/own_method/.partial-*")):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.1)
        os.killpg(run.pid, signal.SIGINT)
        output = run.stderr.read()
    assert run.returncode == 130
    assert output.startswith("Stopped. ")
    assert "Traceback" not in output


def test_a_run_ignores_edits_to_its_study_and_fails_if_a_method_always_does(lab):
    lab.write(methods=["mine.threads"], n_timed_trials=1)
    command = lab.command("study.yaml", "--cores", 2)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        assert "of 4 trials done" in next(run.stderr)
        lab.write(n_trials=9, methods=["mine.loudest"])
        output = run.stderr.read()
    assert run.returncode == 1 and "4 rows, of which 4 FAILED" in output
    assert "error: sweep small: every trial of mine.threads failed: RuntimeError: 1 1" in output
    assert set(lab.table("timing")["reason"]) == {"RuntimeError: 1 1"}
    assert "rule" not in output and "rule check" in (lab.results / "../snakemake.log").read_text()


def test_a_job_refuses_code_that_changed_after_planning(lab):
    command = lab.command("study.yaml", "--retries", 0)
    lab.code("def edit(frames, basis):\n    open('mine.py', 'a').write('#')\n    return []")
    lab.write(methods=["mine.edit"])
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 1 and "a job of score failed" in finished.stderr
    assert "mine.py has changed since this run began" in finished.stderr


def test_a_table_asked_for_by_name_is_current(lab):
    def rules(noise_std):
        scene = {"field_shape": [64], "n_frames": 50, "noise_std": noise_std}
        return lab.write(scene=scene, methods=["mine.loudest"]).rules_run(SUMMARY)

    everything = ["own_method", "score", "simulate", "tables_small"]
    assert rules(1) == everything
    expected = lab.tables()
    shutil.rmtree(".snakemake")
    assert rules(100) == everything and lab.tables() != expected
    shutil.rmtree(".snakemake")
    assert rules(1) == ["tables_small"] and lab.tables() == expected
    shutil.rmtree(".snakemake")
    assert rules(1) == []


def test_a_retry_gets_twice_the_resources_and_a_forced_rule_renews_the_tables(lab):
    output = lab.write(methods=["mine.hungry"]).chomp_run(
        "study.yaml", SUMMARY, "--show-log", status=1
    )
    asked = re.findall(r"rule own_method:(?:.*\n)*?.*mem_mb=(\d+)", output)
    assert int(asked[-1]) == 2 * int(asked[0])
    assert set(lab.table()["reason"]) == {"SystemExit: not yet"}
    (lab.folder / "mended").touch()
    lab.chomp_run("study.yaml", SUMMARY, "--forcerun", "own_method")
    assert set(lab.table()["status"]) == {"ok"}


def test_a_wheel_runs_a_study_outside_the_checkout(lab, checkout):
    site = lab.folder / "site packages"
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, site, checkout], check=True)
    assert (site / "chomp/config/quick.yaml").exists()
    lab.code("import chomp\ndef where(frames, basis): return {'locations': [], chomp.__file__: 1}")
    lab.write(methods=["mine.where"])
    lab.chomp_run("study.yaml", SUMMARY, env=os.environ | {"PYTHONPATH": str(site)})
    assert str(site / "chomp/__init__.py") in lab.table()

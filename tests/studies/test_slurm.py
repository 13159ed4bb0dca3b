import os
import re
import shutil
import subprocess

import pytest

IMPATIENT = "--slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2"
FIRST = "\ndef first(truth, found):\n    return truth['frames'][0, 0]\n"


@pytest.mark.slurm
def test_slurm_gives_the_local_tables_from_a_cold_cache_and_an_edited_file(lab):
    sweep = {
        "n_trials": 6,
        "n_timed_trials": 1,
        "axes": {"scene.mixture": ["none", "uniform"]},
        "methods": [{"name": "chomp", "order": [2, 4]}, "mine.fussy", "mine:guess"],
        "metrics": ["mine:first"],
    }
    lab.code((lab.folder / "mine.py").read_text() + FIRST).write(**sweep).run()
    expected = lab.tables()
    shutil.rmtree(lab.results)

    lab.write(**sweep, batch_size=8)
    command = lab.command("study.yaml", "--slurm", "--show-log", "--retries", 0, *IMPATIENT.split())
    command += ["--set-resources", "score:mem_mb=900", "--set-threads", "score=1"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(lab.folder / "cold cache")}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as run:
        output = ""
        for line in run.stderr:
            output += line
            if "has been submitted with SLURM jobid" in line:
                lab.file.write_text("half [edited")
    assert run.returncode == 0, output
    assert output.count("has been submitted with SLURM jobid") > 10
    assert re.search(r"rule timing:(?:\n .*)*--exclusive", output)
    assert list((lab.folder / "cold cache").rglob("*.nbi"))
    assert lab.tables() == expected
    assert len(lab.table("timing")) == 8 and (lab.results / "summary.png").exists()

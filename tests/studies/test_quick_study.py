import json
import re
import subprocess
import sys

import yaml


def test_the_quick_study_runs_every_rule_and_builds_its_report(lab, checkout):
    output = lab.chomp_run("--cores", 2)
    assert "FAILED" not in output

    rule_files = "".join(path.read_text() for path in checkout.glob("workflow/rules/*.smk"))
    log = (lab.folder / "results/quick/snakemake.log").read_text()
    rules, ran = (set(re.findall(r"rule (\w+):", text)) for text in (rule_files, log))
    assert rules - ran == {"exported", "localise_frames"}
    for name, sweep in yaml.safe_load((checkout / "config/quick.yaml").read_text())[
        "sweeps"
    ].items():
        folder = lab.folder / "results/quick" / name
        assert str(folder) in output
        assert json.loads((folder / "manifest.json").read_text())["format_version"] == 1
        for figure in ["summary", *sweep.get("figures", [])]:
            assert (folder / f"{figure}.pdf").read_bytes().startswith(b"%PDF")
            assert (folder / f"{figure}.png").stat().st_size > 5000

    plain = [sys.executable, "-m", "snakemake", "--cores", "all", "--directory", lab.folder]
    again = subprocess.run(plain, cwd=checkout, capture_output=True, text=True, check=True)
    assert "Nothing to be done" in again.stderr

    assert "Nothing to be done" in lab.chomp_run("--report", "report.html")
    page = (lab.folder / "report.html").read_text("utf-8")
    assert "Figure 4" in page
    assert not re.search(r"<(script|link)[^>]*(src|href)=\"http", page)

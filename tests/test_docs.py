"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page
    for pattern in ("*.md", "config/*.md", "docs/*.md", "examples/**/*.md", "results/README.md")
    for page in ROOT.glob(pattern)
)
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# (\S+\.\w+|Snakefile)\n")
NOT_RUN = {"console", "text", "math", "json"}  # needs a cluster or an install; is not a program
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def run_shell(commands):
    done = subprocess.run(["bash", "-ec", commands], capture_output=True, text=True)
    assert done.returncode == 0, f"{commands}\n{done.stdout}\n{done.stderr}"


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's blocks run in order in one folder. One that starts with a file's name is saved."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    blocks = BLOCK.findall(page.read_text())
    commands = "".join(code for language, code in blocks if language == "sh")
    names, unused_studies = {}, []
    for language, code in blocks:
        if file_name := FILE_NAME.match(code):
            path = Path(file_name[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
            if language == "yaml" and "sweeps:" in code and path.name not in commands:
                unused_studies.append(path)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            run_shell(code)
        else:
            assert language in NOT_RUN, f"this block is neither run nor saved:\n{code}"
    for study in unused_studies:
        run_shell(f"chomp run {study} --dry-run")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("name", ["api", "measurements"])
def test_generated_page_is_current(name):
    generator = ROOT / "docs/generators" / f"{name}.py"
    generated = subprocess.check_output([sys.executable, generator], text=True)
    assert generated == (ROOT / "docs" / f"{name}.md").read_text(), "run `make reference`"

"""An edit reruns all that it can affect, and nothing else."""

import pytest

from chomp.studies.inputs import file_digest
from chomp.studies.provenance import Code

PARTS = """
import numpy as np
WIDTH = 1

def field(rng, n_frames=20):
    frames = rng.normal(size=(n_frames, 30))
    frames[:, 9] *= 3 * WIDTH
    return {"frames": frames, "basis": np.ones((1, 1)), "locations": [9]}

def _power(frames):
    return frames.var(axis=0)

def best(frames, basis, weights=None):
    return [_power(frames).argmax()]
"""
METRIC = """
from math import fabs
SCALE = 2

def error(truth, found):
    return SCALE * fabs(truth["locations"][0, 0] - found["locations"][0, 0])
"""
AGAIN = {"own_method": 4, "score": 4, "tables": 1}


def test_an_edit_to_one_function_spares_those_beside_it(lab):
    lab.code(PARTS).write(scene="mine:field", methods=["mine:best"]).run()
    lab.code(f"# A comment.\n{PARTS}{METRIC}")
    assert lab.run() == {"tables": 1}  # whose manifest has a digest of the whole file
    lab.write(scene="mine:field", methods=["mine:best"], metrics=["mine:error"])
    assert lab.run() == {"score": 4, "tables": 1}
    assert lab.code(PARTS.replace(".var(", ".std(") + METRIC).run() == AGAIN
    assert lab.code(PARTS.replace("WIDTH = 1", "WIDTH = 2") + METRIC).run() == AGAIN | {
        "simulate": 4
    }
    assert lab.code(PARTS + "WIDTH += 1\n" + METRIC).run() == AGAIN | {"simulate": 4}


def test_editing_a_scene_reruns_only_its_sweeps(lab):
    sweeps = {"own": {"scene": "mine:field"}, "usual": {"scene": {"n_frames": 9}}}
    common = {"methods": ["mine:best"], "n_timed_trials": 0}
    lab.code(PARTS).write(top={"sweeps": {name: s | common for name, s in sweeps.items()}}).run()
    plan = lab.code(PARTS.replace("3 *", "4 *")).plan()
    assert {
        job["path"].relative_to(lab.folder).parts[2]
        for job in plan.jobs()
        if not job["path"].exists()
    } == {"own"}


@pytest.mark.parametrize(
    "edited",
    ["../elsewhere/helper.py", "package/__init__.py", "package/deep.py", "w.txt", "psf.txt"],
)
def test_all_that_a_users_method_reads_counts(lab, monkeypatch, edited):
    for name in (
        "../elsewhere/helper.py",
        "package/__init__.py",
        "package/deep.py",
        "w.txt",
        "psf.txt",
    ):
        lab.code("", name)
    monkeypatch.syspath_prepend(lab.folder.parent / "elsewhere")
    lab.code(f"from . import deep\nimport helper\n{PARTS}", "package/parts.py")
    lab.write(methods=[{"name": "package.parts:best", "weights": "w.txt"}], depends_on=["psf.txt"])
    lab.run()
    assert lab.code("", "unrelated.py").run() == {}
    assert lab.code("LEVEL = 2", edited).run() == AGAIN


def test_a_users_method_depends_on_the_part_of_chomp_that_it_calls(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab.folder)
    lab.code("import chomp\ndef wrapped(traces):\n    return chomp.deconvolve(traces)")
    modules = Code().modules("mine:wrapped")
    assert "chomp.deconvolution.traces.deconvolve" in modules
    assert not [name for name in modules if "lasso" in name or "plots" in name]


def test_no_trial_of_the_quick_study_depends_on_a_plot_or_a_page(lab, checkout):
    lab.file = checkout / "config/quick.yaml"
    for name, sweep in lab.plan().sweeps.items():
        if not sweep["exports"]:
            assert not [path for path in sweep["shared"]["code"] if "/plots/" in path], name


@pytest.mark.parametrize(
    ("function", "uses", "ignores"),
    [
        ("chomp.recording.stages.register:register", "imaging/registration", "lasso"),
        ("chomp.recording.stages.register:register", "io/movie.py", "page"),
        ("chomp.studies.tasks.recording.run_stage:run_stage", "io/cells_file.py", "lasso"),
        ("chomp.recording.stages.find_cells:find_cells", "network.npz", "page.js"),
        ("chomp.studies.tasks.recording.export:export", "page.js", "lasso"),
        ("chomp.studies.report.page:write_report", "page.html", "lasso"),
        ("chomp.studies.tasks.localise.cumulants:take_cumulants", "_sum_kernels.py", "lasso"),
        ("chomp.studies.tasks.localise.contract:CONTRACT", "store.py", "localisation/"),
    ],
)
def test_our_own_code_is_followed_to_its_data_files(function, uses, ignores):
    files = " ".join(
        str(path).rpartition("/chomp/")[2] for path in Code().modules(function).values()
    )
    assert uses in files and ignores not in files


def test_a_folder_of_movies_counts_by_its_movies(tmp_path):
    (tmp_path / "a.tif").write_text("one")
    before = file_digest(tmp_path, is_movie=True), file_digest(tmp_path)
    (tmp_path / ".DS_Store").write_text("view")
    (tmp_path / "._a.tif").write_text("fork")
    assert file_digest(tmp_path) == before[1]
    (tmp_path / "notes.txt").write_text("a good day")
    assert file_digest(tmp_path, is_movie=True) == before[0]
    assert file_digest(tmp_path) != before[1]
    (tmp_path / "a.tif").write_text("two")
    assert file_digest(tmp_path, is_movie=True) != before[0]

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import chomp
from chomp.studies.batches import Batcher, spec_file
from chomp.studies.digests import Sources
from chomp.studies.task import Cost, Step
from chomp.studies.worker import run_job

CHOMP = {"name": "chomp", "order": [1, 2]}
MINE = {"name": "mine.loudest"}


def test_rows_equal_the_library_called_with_their_seed(lab):
    lab.write(axes={"scene.mixture": ["none", "uniform"]}, methods=[CHOMP]).run()
    trials = lab.table()
    assert list(trials) == [
        *("condition", "trial", "method", "order", "mixture"),
        *("aurc", "recall", "precision", "n_found", "status", "reason", "seed"),
    ]
    assert len(trials) == 16 and trials["seed"].nunique() == 8
    for row in trials.itertuples():
        scene = chomp.simulate(seed=row.seed, field_shape=(64,), n_frames=50, mixture=row.mixture)
        found = chomp.localise(
            scene.frames(), scene.basis, order=row.order, n_sources=3, noise_std=1
        ).locations
        assert row.aurc == pytest.approx(chomp.aurc(scene.locations, found, (64,)))
        assert row.recall == pytest.approx(np.isin(scene.locations, found).mean())


def test_the_summary_has_students_intervals(lab):
    lab.write(n_trials=12, methods=[MINE]).run()
    aurc = lab.table()["aurc"]
    row = lab.table("summary").set_index("metric").loc["aurc"]
    expected = stats.t.interval(0.95, 11, aurc.mean(), aurc.sem())
    assert (row["lower"], row["upper"], row["n"]) == pytest.approx((*expected, 12))


def test_results_depend_on_neither_batch_size_nor_history(lab):
    sweep = {"n_trials": 7, "axes": {"scene.density": [0.03, 0.1]}, "methods": [CHOMP, MINE]}
    lab.write(**sweep).run()
    expected = lab.tables()
    shutil.rmtree(lab.results)
    lab.write(n_trials=9, axes={"scene.density": [0.2, 0.1]}, batch_size=2).run()
    lab.write(**sweep, batch_size=3).run()
    assert lab.tables() == expected


def test_only_what_is_new_is_computed(lab):
    def run(n_trials=4, densities=(0.05,), methods=(CHOMP,)):
        axes = {"scene.density": list(densities)}
        return lab.write(n_trials=n_trials, axes=axes, methods=list(methods)).run()

    first = {"simulate": 4, "cumulants": 4, "localise": 8, "score": 8, "tables": 1}
    assert run() == first
    assert run() == {}
    assert run(n_trials=8) == first
    assert run(densities=(0.1, 0.05)) == first
    assert run(methods=(CHOMP, MINE)) == {"own_method": 4, "score": 4, "tables": 1}
    one_variant = {"localise": 4, "score": 4, "tables": 1}
    assert run(methods=(CHOMP, {"name": "published"})) == one_variant
    assert run(methods=({"name": "chomp", "order": [1, 2, 4]},)) == one_variant | {"cumulants": 4}
    assert run() == {"tables": 1}
    assert len(lab.table()) == 8


def test_refit_gives_the_same_rows_alone_as_in_the_job_of_the_cumulants(lab, monkeypatch):
    monkeypatch.setattr("chomp.studies.batches.BATCH_SECONDS", 0.002)
    assert "refit" not in lab.write(methods=["chomp", "refit"]).run()
    expected = lab.tables()
    shutil.rmtree(lab.results)
    lab.write(methods=["chomp"]).run()
    assert lab.write(methods=["chomp", "refit"]).run() == {"refit": 4, "score": 4, "tables": 1}
    assert lab.tables() == expected


def test_a_method_that_spoils_its_input_harms_no_other(lab):
    lab.write(methods=["mine.vandal", MINE]).run()
    beside = lab.table().query("method == 'mine.loudest'")["aurc"]
    shutil.rmtree(lab.results)
    lab.write(methods=[MINE]).run()
    assert list(lab.table()["aurc"]) == list(beside)


def test_changed_code_reruns_just_what_imports_it(lab):
    helper = lab.folder / "helper_of_mine.py"
    helper.write_text("")
    (lab.folder / "mine.py").write_text("import helper_of_mine" + Path("mine.py").read_text())
    lab.write(methods=[CHOMP, MINE]).run()
    helper.write_text("LEVEL = 2")
    assert lab.run() == {"own_method": 4, "score": 4, "tables": 1}


def test_each_rule_depends_on_its_own_modules_alone(lab):
    lab.write(methods=["chomp", "group_lasso"], figures=["from_equations"])
    (specs,) = lab.plan().specs.values()

    def rules_using(module):
        return {spec["rule"] for spec in specs.values() if module in spec["code"]}

    assert rules_using("chomp.localisation.lasso.localise_group_lasso") == {"group_lasso"}
    assert rules_using("chomp.localisation.scores") == {"score"}
    assert rules_using("chomp.plots.figure4") == rules_using("chomp.plots.style") == {"figures"}
    assert "cumulants" in rules_using("chomp.localisation._sum_kernels")


def test_no_trial_of_the_quick_study_depends_on_a_plot(lab, checkout):
    lab.file = checkout / "config/quick.yaml"
    specs = [spec for specs in lab.plan().specs.values() for spec in specs.values()]
    drawing = {s["rule"] for s in specs if any(m.startswith("chomp.plots") for m in s["code"])}
    assert drawing == {"figures"}


def test_a_job_refuses_code_that_changed_after_planning(lab):
    run = lab.write(methods=[MINE]).plan()
    run.start()
    ((folder, specs),) = run.specs.items()
    (name,) = (name for name, spec in specs.items() if spec["rule"] == "own_method")
    (lab.folder / "mine.py").write_text("")
    with pytest.raises(SystemExit, match=r"mine\.py has changed since this run began"):
        run_job(folder / spec_file(name), folder / "batch.zip")


def test_an_input_file_counts_by_its_contents_not_its_place(tmp_path):
    def key(name, text):
        (tmp_path / name).write_text(text)
        step = Step("simulate", "json:loads", {"file": tmp_path / name}, Cost(1))
        return Batcher(tmp_path, Sources(tmp_path), None).request(step, "seed", 1)

    assert key("a", "one") == key("b", "one") != key("a", "two")


def test_a_failed_trial_keeps_its_row_and_reason(lab):
    lab.write(n_trials=10, methods=["mine:fussy", MINE]).run(figures=True)
    trials = lab.table()
    failed = trials[trials["status"] == "failed"]
    assert len(trials) == 20 and 0 < len(failed) < 10
    assert set(failed["method"]) == {"mine:fussy"} and failed["aurc"].isna().all()
    assert set(failed["reason"]) == {"RuntimeError: first pixel is positive"}
    assert f"{len(failed)} FAILED (first: RuntimeError: first pixel" in lab.summary
    assert json.loads((lab.results / "manifest.json").read_text())["n_failed"] == len(failed)


def test_one_methods_failure_spares_the_others(lab):
    scene = {"field_shape": [64], "n_frames": 3}
    lab.write(scene=scene, methods=[{"name": "chomp", "order": [2, 4]}]).run()
    outcomes = lab.table().groupby("order")[["status", "reason"]].first()
    assert list(outcomes["status"]) == ["ok", "failed"]
    assert "too few frames" in outcomes["reason"][4]


def test_a_folder_belongs_to_one_study_file_and_one_run(lab):
    running = lab.write(methods=[MINE]).plan()
    running.start()
    with pytest.raises(ValueError, match="is locked: another run"):
        lab.plan().start()
    lab.file = lab.folder / "other.yaml"
    with pytest.raises(ValueError, match=r"belongs to the study file study\.yaml, not other\.yaml"):
        lab.write(top={"study": "study"}).plan()


def test_a_table_of_earlier_settings_is_removed(lab):
    lab.write(methods=[MINE], n_timed_trials=2).run()
    timing = lab.table("timing")
    assert len(timing) == 2 and (timing[["seconds", "peak_memory_mb"]] > 0).all(axis=None)
    lab.write(methods=[MINE]).run()
    assert not (lab.results / "timing.csv").exists()


def test_a_million_trials_make_few_jobs_that_hold_each_trial_once(lab):
    axes = {"scene.density": {"linear": [0.02, 0.1, 40]}, "scene.n_frames": {"log": [99, 999, 25]}}
    lab.write(top={"max_disk_gb": 100}, n_trials=1000, scene={}, axes=axes, methods=[CHOMP])
    (specs,) = lab.plan().specs.values()
    assert len(specs) < 500 and max(spec["mem_mb"] for spec in specs.values()) < 2000
    counts = {}
    for spec in specs.values():
        for block in spec["blocks"] if spec["rule"] == "score" else ():
            assert counts.get(block["key"], 0) == block["start"]
            counts[block["key"]] = block["stop"]
    assert list(counts.values()) == [1000] * 2000

"""What is computed, what is kept, and that the tables depend on neither."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import chomp
from chomp.studies import store
from chomp.studies.budget import memory_limit

CHOMP = {"name": "chomp", "order": [1, 2]}
MINE = {"name": "mine.loudest"}


def missing(plan):
    return [job for job in plan.jobs() if not job["path"].exists()]


def test_rows_equal_the_library_called_with_their_seed(lab):
    lab.write(axes={"scene.mixture": ["none", "uniform"]}, methods=[CHOMP]).run()
    trials = lab.table()
    assert list(trials) == [
        *("condition", "trial", "method", "order", "mixture"),
        *("aurc", "recall", "precision", "n_found", "status", "reason", "seed", "label"),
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
    lab.write(n_trials=30, methods=[MINE]).run()
    aurc = lab.table()["aurc"]
    row = lab.table("summary").set_index("metric").loc["aurc"]
    expected = stats.t.interval(0.95, 29, aurc.mean(), aurc.sem())
    assert (row["lower"], row["upper"], row["n"]) == pytest.approx((*expected, 30))


def test_results_depend_on_neither_batch_size_nor_history(lab, rng):
    def sweep(n_trials, densities, methods, **more):
        return lab.write(
            n_trials=n_trials, axes={"scene.density": densities}, methods=methods, **more
        )

    methods = [CHOMP, MINE | {"n_trials": 5}, "mine:guess"]
    sweep(7, [0.03, 0.1], methods, batch_size=2, n_timed_trials=3).run()
    assert lab.run() == {}
    expected = lab.tables()
    shutil.rmtree(lab.results)
    others = [*methods, {"name": "chomp", "order": 4, "n_trials": 2}, MINE | {"skip": 1}]
    for _ in range(8):
        densities = rng.choice([0.03, 0.1, 0.2], 2, replace=False).tolist()
        chosen = [others[index] for index in rng.choice(5, 2, replace=False)]
        sweep(int(rng.integers(1, 10)), densities, chosen, batch_size=int(rng.integers(2, 9))).run()
        files = sorted(lab.results.glob("work/**/*.h5"))
        files[rng.integers(len(files))].unlink()  # as a kill, or a user short of space, might
    sweep(7, [0.03, 0.1], methods, batch_size=3).run()
    assert lab.tables() == expected
    assert lab.run() == {}


def test_only_what_is_new_is_computed(lab):
    def run(n_trials=4, densities=(0.05,), methods=(CHOMP,), **more):
        axes = {"scene.density": list(densities)}
        done = lab.write(n_trials=n_trials, axes=axes, methods=list(methods), **more).run()
        return {rule: count for rule, count in done.items() if rule not in ("score", "tables")}

    first = {"simulate": 4, "cumulants": 4, "localise": 8}
    assert run() == first
    assert lab.run() == {}
    assert run(n_trials=8) == first
    assert run(densities=(0.1, 0.05)) == first
    assert run(methods=(CHOMP, MINE)) == {"own_method": 4}
    assert run(methods=(CHOMP, {"name": "published"})) == {"localise": 4}
    assert run(methods=({"name": "chomp", "order": [1, 2, 4]},)) == {"cumulants": 4, "localise": 4}
    assert run(methods=({"name": "chomp", "order": 3},)) == {"localise": 4}
    assert run(hit_radius=1) == run(n_trials=2) == run() == {}
    assert len(lab.table()) == 8


def test_each_method_runs_in_the_rule_that_bears_its_name(lab, checkout):
    lab.file = checkout / "config/paper.yaml"
    sweep = lab.plan(sweep="figure4", max_disk_gb=9).sweeps["figure4"]
    rules = {
        (sweep["methods"][key]["name"], job["rule"])
        for job in sweep["jobs"].values()
        for _, methods, _, _ in job["work"]
        for key in methods
        if job["rule"] not in ("score", "timing")
    }
    named = {(name, name) for name in ("refit", "group_lasso", "oracle")}
    assert rules == {*named, ("chomp", "localise"), ("published", "localise")}


def test_many_small_conditions_share_their_jobs(lab):
    axes = {"scene.density": {"linear": [0.02, 0.1, 60]}}
    methods = ["chomp", "refit", "group_lasso", "mine:loudest"]
    lab.write(n_trials=10, n_timed_trials=3, scene={}, axes=axes, methods=methods)
    assert len(lab.plan().jobs()) <= 25 - len(["tables", "figures", "report", "check", "all"])


def test_a_million_trials_make_few_jobs_that_hold_each_trial_once(lab):
    axes = {"scene.density": {"linear": [0.02, 0.1, 40]}, "scene.n_frames": {"log": [99, 999, 25]}}
    lab.write(top={"max_disk_gb": 100}, n_trials=1000, scene={}, axes=axes, methods=[CHOMP])
    jobs = lab.plan().jobs()
    assert len(jobs) < 600 and max(job["mem_mb"] for job in jobs) < 2000
    counts = {}
    for job in jobs:
        for scene, methods, start, stop in job["work"] if job["rule"] == "localise" else ():
            for method in methods:
                assert counts.get((scene, method), 0) == start
                counts[scene, method] = stop
    assert list(counts.values()) == [1000] * 2000


@pytest.mark.parametrize(
    ("sweep", "method", "n_jobs"),
    [({}, {}, 1), ({"batch_size": 5}, {}, 8), ({}, {"seconds_per_trial": 60}, 40)],
)
def test_a_users_method_spreads_over_jobs_even_when_added_later(lab, sweep, method, n_jobs):
    lab.write(n_trials=40, methods=["mine:guess"]).run()
    plan = lab.write(n_trials=40, methods=["mine:guess", MINE | method], **sweep).plan()
    assert [job["rule"] for job in missing(plan)] == [*["own_method"] * n_jobs, "score"]


def test_a_slow_job_says_so(lab, monkeypatch, caplog):
    monkeypatch.setattr("chomp.studies.trials._PATIENCE_S", 0)
    lab.write(n_trials=40, methods=[MINE]).run()
    assert not caplog.text
    clock = iter(range(0, 10**6, 5))
    monkeypatch.setattr("chomp.studies.trials.time", SimpleNamespace(perf_counter=clock.__next__))
    lab.write(n_trials=40, methods=[MINE | {"skip": 1}]).run()
    (message,) = set(caplog.messages)
    assert "mine.loudest is slow" in message and "seconds_per_trial: 5" in message


def test_a_failed_trial_keeps_its_row_and_reason(lab):
    lab.write(n_trials=10, methods=["mine:fussy", MINE]).run()
    trials = lab.table()
    failed = trials[trials["status"] == "failed"]
    assert len(trials) == 20 and 0 < len(failed) < 10
    assert set(failed["method"]) == {"mine:fussy"} and failed["aurc"].isna().all()
    assert set(failed["reason"]) == {"RuntimeError: first pixel is positive"}
    manifest = json.loads((lab.results / "manifest.json").read_text())
    assert (manifest["n_failed"], manifest["always_failed"]) == (len(failed), {})


def test_one_methods_failure_spares_the_others(lab):
    scene = {"field_shape": [64], "n_frames": 3}
    lab.write(scene=scene, methods=[{"name": "chomp", "order": [2, 4]}]).run()
    outcomes = lab.table().groupby("order")[["status", "reason"]].first()
    assert list(outcomes["status"]) == ["ok", "failed"]
    assert "too few frames" in outcomes["reason"][4]


def test_timings_name_their_machine_and_go_with_their_setting(lab):
    lab.write(methods=[MINE, "chomp"], n_timed_trials=2).run()
    timing = lab.table("timing")
    assert len(timing) == 4 and (timing[["seconds", "peak_memory_mb"]] > 0).all(axis=None)
    assert timing[["machine", "processor"]].notna().all(axis=None)
    lab.write(methods=[MINE]).run()
    assert not (lab.results / "timing.csv").exists()


def test_a_folder_belongs_to_one_study_file_and_one_run(lab):
    lab.write(methods=[MINE]).plan(claim=True)
    with pytest.raises(ValueError, match="is locked: another run"):
        lab.plan(claim=True)
    lab.file = lab.folder / "other.yaml"
    with pytest.raises(ValueError, match=r"belongs to the study file study\.yaml, not other\.yaml"):
        lab.write(top={"study": "study"}).plan()


def test_a_renamed_study_file_keeps_its_results_after_one_step(lab):
    lab.write(methods=[MINE]).run()
    (lab.results / ".study").write_text("study.yaml")
    lab.file = lab.file.rename(lab.folder / "better.yaml")
    with pytest.raises(ValueError, match=r"mv .*results/study.* .*results/better"):
        lab.run()
    lab.results.parent.rename(lab.folder / "results/better")
    assert lab.run() == {"tables": 1}


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/jobs/7", "jobs/memory.max"),
        ("3:memory:/jobs/7", "memory/jobs/7/memory.limit_in_bytes"),
    ],
)
def test_the_memory_limit_follows_the_cgroup(tmp_path, membership, file):
    texts = {"proc/self/cgroup": f"5:cpu:/\n{membership}\n", f"sys/fs/cgroup/{file}": "5000000\n"}
    for name, text in (texts | {"sys/fs/cgroup/jobs/7/memory.max": "max\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_limit(tmp_path) == 5_000_000 < memory_limit(tmp_path / "none")


def test_records_of_any_form_come_back_as_they_went_in(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(store, "_BYTES_HELD", 5000)
    makers = {
        "a/b": lambda: rng.random(),
        "count": lambda: int(rng.integers(9)),
        "text": lambda: "é" * int(rng.integers(4)),
        "flags": lambda: rng.random(3) > 0.5,
        "ragged": lambda: rng.random((rng.integers(3), 2)).astype(np.float32),
        "lists": lambda: [rng.integers(9, size=rng.integers(3)) for _ in range(rng.integers(1, 4))],
    }
    records = [{k: make() for k, make in makers.items() if rng.random() < 0.8} for _ in range(200)]
    with store.writing(tmp_path / "batch.h5", {}) as writer:
        for trial, record in enumerate(records):
            writer.add("scene", "part", trial, record)
    stored = store.Records([tmp_path / "batch.h5"])
    for trial, record in enumerate(records):
        assert repr(stored.get("scene", "part", trial)) == repr(record)

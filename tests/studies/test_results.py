"""Loading a sweep's results, and getting a trial back."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import chomp
from chomp.cli import app

METHODS = [{"name": "chomp", "order": [1, 2]}, "mine:fussy", {"name": "mine:guess", "n_trials": 2}]


@pytest.fixture
def results(lab):
    axes = {"scene.n_frames": {"log": [30, 120, 3]}, "scene.field_shape": [[40], [50]]}
    lab.write(scene={}, axes=axes, methods=METHODS, batch_size=3).run()
    return chomp.load(lab.results)


def test_a_row_has_every_setting_and_replays(results):
    keys = list(results.scene(0))
    for _, row in results.trials.query("label == 'chomp, order 2'").iloc[::5].iterrows():
        scene = chomp.simulate(seed=row.seed, **row[keys])
        trial = results.trial(row.condition, row.trial)
        assert np.array_equal(scene.frames(), trial.truth["frames"])
        picks = trial.found[row.label]["locations"]
        assert row.aurc == chomp.aurc(scene.locations, picks, row.field_shape)
    assert str(results.trials["order"].dtype) == str(results.summary["order"].dtype) == "Int64"
    assert results.trials["given_count"].all()


def test_answers_come_back_the_same_once_work_is_deleted(lab, results):
    stored = [results.trial(5, trial) for trial in range(4)]
    assert ["mine:guess" in trial.found for trial in stored] == [True, True, False, False]
    assert any("mine:fussy" in trial.failed for trial in stored)
    shutil.rmtree(lab.results / "work")
    for index, before in enumerate(stored):
        after = chomp.load(lab.results).trial(5, index)
        assert (after.failed, list(after.found)) == (before.failed, list(before.found))
        for label, found in before.found.items():
            assert np.array_equal(found["locations"], after.found[label]["locations"])


def test_a_study_joins_its_sweeps(lab):
    sweeps = {"a": {"n_timed_trials": 0}, "b": {"task": "deconvolve", "n_timed_trials": 0}}
    lab.write(top={"sweeps": sweeps}).run()
    study = chomp.load("results/study")
    assert list(study.trials["sweep"]) == ["a", "b"] and study.timing.empty
    assert str(study.trials["n_atoms"].dtype) == "Int64" and study["b"].task == "deconvolve"


def test_show_draws_a_trial_or_says_which_there_are(lab, results):
    def show(*arguments):
        return CliRunner().invoke(app, ["show", *map(str, arguments)])

    assert show(lab.results, "--condition", 2, "--trial", 1, "--out", "one.png").exit_code == 0
    assert (lab.folder / "one.png").stat().st_size > 5000
    assert "--trial must be from 0 to 3, not 4" in show(lab.results, "--trial", 4).stderr
    assert "--condition must be from 0 to 5" in show(lab.results, "--condition", 6).stderr
    assert "name one of its sweeps: small" in show(lab.results.parent).stderr


def test_the_tables_of_release_0_1_0_open_whole(checkout):
    folder = checkout / "tests/released/sweep"
    results = chomp.load(folder)
    for name in "trials", "summary", "timing":
        stored = pd.read_csv(folder / f"{name}.csv")
        pd.testing.assert_frame_equal(results.table(name)[list(stored)], stored, check_dtype=False)
    assert json.loads((folder / "manifest.json").read_text()).items() <= results.manifest.items()
    last = results.trials.iloc[-1]
    assert (last.label, last.field_shape, last.n_frames) == ("published, order 2", (60,), 30)
    assert set(results.differences["label"]) == {"chomp, order 2", "published, order 2"}
    assert results.figure().axes

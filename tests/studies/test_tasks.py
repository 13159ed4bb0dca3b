"""The built-in scenes and methods of the tasks on traces."""

import numpy as np
import pytest

import chomp


@pytest.fixture
def run(lab):
    def first_trials(n_trials=1, **settings):
        lab.write(n_trials=n_trials, **settings).run()
        return lab.table()

    return first_trials


def test_fcss_told_nothing_beats_the_baselines_under_drift(run):
    methods = ["fcss", "nonnegative", "template_matching", "inverse_filtering"]
    trials = run(task="deconvolve", scene={"drift": 1}, methods=methods)
    assert trials["correlation_40ms"].idxmax() == 0
    assert trials["correlation_40ms"].min() > 0.4
    assert trials.loc[0, ["event_precision", "event_recall"]].min() > 0.95


def test_fcss_recovers_what_basis_pursuit_cannot(run):
    scene = {"n_frames": 30, "n_measurements": 30}
    fcss, pursuit = run(task="compressed", scene=scene, methods=["fcss", "basis_pursuit"])[
        "relative_error"
    ]
    assert fcss < 0.1
    assert pursuit > 0.5


def test_the_error_grows_about_linearly_with_the_noise(run):
    scene = {"n_frames": 20, "n_states": 60, "first_sparsity": 6, "n_measurements": 30}
    trials = run(
        5, task="compressed", scene=scene, axes={"scene.noise_std": {"log": [1e-4, 0.1, 4]}}
    )
    assert 0.8 < np.polyfit(*np.log(trials[["noise_norm", "error_norm"]].to_numpy().T), 1)[0] < 1.05


def test_a_file_of_traces_is_recovered_from_its_projections(run, lab, rng):
    traces = (
        chomp.simulate_calcium(rng, n_frames=400, n_traces=13, drift=1).traces * np.arange(13) + 100
    )
    traces[50:55] = np.nan
    np.savetxt(lab.folder / "traces.csv", traces, delimiter=",")
    scene = {"calcium": {"traces": "traces.csv", "n_projections": 8}}
    trial = run(task="compressed", scene=scene).iloc[0]
    assert chomp.load(lab.results).trial(0, 0).truth["states"].shape == (300, 12)
    assert trial["relative_error"] < 0.15


def test_settings_of_the_other_kind_of_scene_are_refused(run):
    with pytest.raises(ValueError, match="n_frames has no effect"):
        run(task="compressed", scene={"calcium": {}, "n_frames": 50})


@pytest.mark.parametrize("shapes", [{}, {"field_shape": [24, 32], "patch_shape": [5, 5]}])
def test_the_chain_finds_the_spikes_of_each_source(run, shapes):
    trial = run(task="chain", scene={"n_frames": 1000, "noise_std": 0.2, **shapes}).iloc[0]
    assert trial[["recall", "correlation_40ms", "event_precision", "event_recall"]].min() > 0.9


def test_sources_that_the_chain_misses_score_nothing(run):
    trial = run(task="chain", scene={"n_frames": 300, "noise_std": 100}).iloc[0]
    assert trial[["recall", "correlation_40ms", "event_recall"]].tolist() == [0, 0, 0]

"""A figure compares methods on the same trials, and says when it does not."""

import numpy as np
import pandas as pd
import pytest

from chomp.studies.design import label_methods

KINDS = {
    "line": {"y": "aurc"},
    "distribution": {"y": "aurc"},
    "heatmap": {"x": "n_frames", "y": "method", "value": "aurc"},
}


def note_of(figure):
    return " ".join(" ".join(text.get_text().split()) for text in figure.texts)


def crosses(figure):
    return [line for axes in figure.axes for line in axes.lines if line.get_marker() == "x"]


def values(sweep, **keys):
    sweep.draw({"name": "f", **keys}, {"name": "summary", "y": "aurc"}, formats="svg")
    return sweep.table("f")


@pytest.fixture
def quitter(made_up):
    """A copy of a method that raises on the five hardest of 40 trials."""
    sweep = made_up({"n_frames": [10]}, ["refit", "copy"], n_trials=40)
    trials = sweep.table("trials")
    honest = trials["aurc"][:40].to_numpy()
    is_hard = honest <= np.sort(honest)[4]
    trials.loc[40:, "aurc"] = np.where(is_hard, np.nan, honest)
    trials.loc[40:, "status"] = np.where(is_hard, "failed", "ok")
    sweep.store(trials)
    return sweep


@pytest.mark.parametrize("kind", KINDS)
def test_failing_does_not_win(quitter, kind):
    own_means = quitter.table("summary")["mean"]
    assert own_means[1] > own_means[0] + 0.01
    table = values(quitter, kind=kind, **KINDS[kind])
    assert table["mean"][0] == table["mean"][1]
    assert (list(table["n"]), list(table["n_failed"])) == ([35, 35], [0, 5])
    figure = quitter.figure("f", note=False)
    assert note_of(figure) == "× marks where trials failed: copy, 5 of 40."
    assert len(crosses(figure)) == 1


def test_a_difference_marks_the_failures_of_its_reference(quitter):
    table = values(quitter, kind="difference", y="aurc", reference="copy")
    assert table[["method", "mean", "n", "n_failed"]].values.tolist() == [["refit", 0, 35, 5]]
    assert "copy, 5 of 40" in note_of(quitter.figure("f"))


def test_unequal_trials_are_cut_to_those_shared_or_else_stated(made_up):
    sweep = made_up(methods=["refit", "oracle", "third"], n_trials=20)
    trials = sweep.table("trials").query("label != 'oracle' or trial < 5")
    sweep.store(trials)
    expected = trials.query("trial < 5").groupby("label", sort=False)["aurc"].mean()
    assert list(values(sweep, y="aurc")["mean"]) == pytest.approx(list(expected))
    assert "n = 5 trials for each point: those on which every" in note_of(sweep.figure("f"))
    unfair = sweep.figure("f", trials="all", note=False)
    assert "cannot be ranked here: refit, n = 20; oracle, n = 5" in note_of(unfair)
    assert list(values(sweep, y="aurc", where={"method": ["refit", "third"]})["n"]) == [20, 20]


def test_failing_a_whole_condition_does_not_win_a_pooled_figure(made_up):
    def fails(trials):
        return (trials["label"] == "other") & (trials["n_frames"] == 100)

    sweep = made_up({"n_frames": [10, 100]}, fails=fails)
    easy = sweep.table("summary").query("n_frames == 10")
    assert list(values(sweep, y="aurc")["mean"]) == pytest.approx(list(easy["mean"]))
    assert list(values(sweep, x="n_frames", y="aurc")["n"]) == [8, 8, 8, 0]
    assert "n = 8 trials" in note_of(sweep.figure("f"))


def test_settings_of_a_method_are_compared_on_the_same_trials(made_up):
    def fails(trials):
        return (trials["penalty"] == 2) & (trials["trial"] < 3)

    sweep = made_up({"penalty": [1, 2]}, ["lasso"], fails=fails, method_axes=["penalty"])
    assert list(values(sweep, x="penalty", y="aurc")["n"]) == [5, 5]
    assert list(values(sweep, y="aurc")["n"]) == [5]  # the same five trials, run twice
    assert "Pooled over: Penalty" in note_of(sweep.figure("f", note=False))


def test_a_metric_that_one_method_lacks_keeps_its_count(made_up):
    sweep = made_up({"n_frames": [10, 100]}, n_trials=10, metrics=["aurc", "coverage"])
    trials = sweep.table("trials")
    sweep.store(trials.assign(coverage=trials["coverage"].where(trials["label"] == "refit")))
    assert note_of(sweep.figure()).endswith("n = 10 trials for each point.")


def test_variants_can_run_along_an_axis(made_up):
    variants = [
        (n, None, {"order": k}, {"order": 2}) for n in ("chomp", "published") for k in (1, 4)
    ]
    methods = label_methods([*variants, ("refit", None, {}, {})], always=["order"])
    sweep = made_up(methods=[method.label for method in methods])
    sweep.design.methods, sweep.design.settings = methods, {"order": [1, 4, None]}
    trials = sweep.table("trials")
    sweep.store(trials.assign(order=pd.to_numeric(trials["label"].str[-1], errors="coerce")))
    table = values(sweep, x="order", y="aurc", where={"method": ["chomp", "published"]})
    assert table[["order", "method"]].values.tolist() == [
        [order, name] for name in ("chomp", "published") for order in (1, 4)
    ]
    kept = values(sweep, y="aurc", where={"order": 4})["method"]
    assert list(kept) == ["chomp, order 4", "published, order 4", "refit"]


@pytest.mark.parametrize("kind", [*KINDS, "difference"])
def test_a_sweep_in_which_everything_failed_is_still_drawn(made_up, text_faults, kind):
    sweep = made_up({"n_frames": [10, 100]}, fails=lambda trials: trials["trial"] >= 0)
    figure = sweep.figure(kind=kind, **KINDS.get(kind, {"y": "aurc"}))
    assert "refit, 16 of 16" in note_of(figure)
    assert text_faults(figure) == []

import json

import pandas as pd
import pytest

from chomp.plots.sweeps import summary
from chomp.studies.results import Results


def drawn(lab, **sweep):
    lab.write(n_trials=3, **{"methods": ["mine.loudest"]} | sweep).run()
    (stamp,) = lab.results.glob("work/tables/*.done")
    spec = json.loads((lab.results / f"work/specs/{stamp.stem}.json").read_text())
    return summary(Results(lab.results, spec))


def test_the_longest_axis_runs_along_a_panel_for_each_value_of_the_other(lab):
    figure = drawn(lab, axes={"scene.mixture": ["none", "uniform"], "scene.n_frames": [9, 30, 90]})
    first, second = figure.axes[:2]
    assert (first.get_xlabel(), first.get_ylabel(), first.get_xscale()) == (
        "n_frames",
        "aurc",
        "log",
    )
    assert second.get_title("left") == "mixture uniform\nn = 3"
    expected = lab.table().query("mixture == 'uniform'").groupby("n_frames")["aurc"].mean()
    assert list(second.lines[0].get_ydata()) == pytest.approx(list(expected))


def test_many_axes_get_a_panel_each_with_the_rest_held(lab):
    axes = {"scene.n_atoms": [1, 2, 3], "scene.n_frames": [9, 10, 11], "method.skip": [0, 1, 2]}
    figure = drawn(lab, axes=axes)
    assert [panel.get_xlabel() for panel in figure.axes[:3]] == ["n_atoms", "n_frames", "skip"]
    assert figure.axes[0].get_title("left") == "n_frames 10, skip 1\nn = 3"


def test_with_no_axis_the_methods_stand_side_by_side(lab):
    figure = drawn(lab, methods=[{"name": "mine.loudest", "skip": [0, 1]}])
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert labels == ["mine.loudest, skip 0", "mine.loudest, skip 1"]


def test_flags_are_named_alone_and_metrics_that_say_nothing_are_left_out(lab):
    figure = drawn(lab, scene={}, methods=[{"name": "chomp", "whiten": [False, True]}])
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert labels == ["chomp, order 2", "chomp, order 2, whiten"]
    assert [panel.get_xlabel() for panel in figure.axes] == ["aurc", "recall"]


def test_figure4_tables_follow_from_the_trials(lab):
    methods = [{"name": name, "order": [1, 4]} for name in ("chomp", "published")]
    axes = {"scene.mixture": ["none", "uniform"]}
    lab.write(n_trials=30, axes=axes, methods=methods, figures=["comparison"]).run()
    trials = lab.table()
    group = ["mixture", "method", "order"]

    grid = lab.table("recall_grid").eval("found = recall * n_sources").groupby(group).sum()
    assert (grid["n_sources"] == 90).all()
    expected = trials.groupby(group)["recall"].mean()
    pd.testing.assert_series_equal(grid["found"] / 90, expected, check_names=False)

    aurc = trials.query("method == 'chomp' and mixture == 'none'").groupby("order")["aurc"].mean()
    gains = lab.table("aurc_gains").set_index([*group, "selection"])["gain"]
    assert gains["none", "chomp", 4, "every_run"] == pytest.approx(aurc[4] - aurc[1])

    spread = lab.table("aurc_quantiles").set_index(group)
    zeros = (
        trials.query("method == 'published' and mixture == 'none' and order == 4")["recall"] == 0
    )
    assert spread["n"]["none", "published", 1] == 30 - zeros.sum() < 30

    compared = lab.table("comparison").query("panel == 'b' and quantity == 'mean'")
    row = compared.set_index(["mixture", "order"]).loc["none", 4]
    assert (row["paper"], row["ours"]) == (0.811, spread["mean"]["none", "published", 4])


def test_text_cannot_become_a_formula(lab):
    lab.write(n_trials=1, axes={"method.label": ["=1+1", "plain"]}, methods=["mine.labelled"]).run()
    assert list(lab.table()["label"]) == ["'=1+1", "plain"]

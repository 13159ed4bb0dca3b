"""The papers' figures and single trials, drawn from real runs."""

import json
from pathlib import Path

import pandas as pd
import pytest

import chomp
from chomp.studies.figures.drawing import draw_sweep
from chomp.studies.figures.planning import FigurePlan
from chomp.studies.figures.trial import draw_trial
from chomp.studies.report.page import write_report

SMALL_STATES = {"n_frames": 6, "n_states": 30, "first_sparsity": 3, "n_first_measurements": 20}
MISSING = """
def broken(*data, **settings):
    raise RuntimeError("costs $5, or $6")
"""


def drawn(lab, **sweep):
    """Run a sweep, draw it as the rule does, and return its results."""
    lab.write(**sweep).run()
    settings = Path(lab.plan().sweeps["small"]["figures"]["settings"])
    plan = FigurePlan.model_validate(json.loads(settings.read_bytes())["plan"])
    results = chomp.load(lab.results)
    draw_sweep(results, plan, lab.results)
    assert all((lab.results / file).exists() for file in plan.files)
    return results


def test_figure4_follows_from_the_trials_and_shows_whole_in_the_report(lab, text_faults, browser):
    methods = [{"name": name, "order": [1, 4]} for name in ("chomp", "published")]
    methods += [{"name": "refit"}, {"name": "oracle", "n_trials": 7}]
    results = drawn(
        lab,
        top={"style": {"formats": "png"}},
        n_trials=30,
        n_timed_trials=1,
        axes={"scene.mixture": ["none", "uniform"]},
        methods=methods,
        figures=["figure2", "from_equations", "as_published", "comparison"],
    )
    trials, group = lab.table(), ["mixture", "label"]

    grid = lab.table("recall_grid").eval("found = recall * n_sources").groupby(group).sum()
    recall = trials.groupby(group)["recall"].mean()
    pd.testing.assert_series_equal(grid["found"] / grid["n_sources"], recall, check_names=False)

    aurc = trials.query("method == 'chomp' and mixture == 'none'").groupby("order")["aurc"].mean()
    gains = lab.table("aurc_gains").set_index([*group, "selection"])["gain"]
    assert gains["none", "chomp, order 4", "every_run"] == pytest.approx(aurc[4] - aurc[1])

    spread = lab.table("aurc_quantiles").set_index(group)
    zeros = trials.query("label == 'published, order 4' and mixture == 'none'")["recall"] == 0
    assert spread["n"]["none", "published, order 1"] == 30 - zeros.sum() < 30
    compared = lab.table("comparison").query("panel == 'b' and quantity == 'mean'")
    row = compared.set_index(["mixture", "order"]).loc["none", 4]
    assert (row["paper"], row["ours"]) == (0.811, spread["mean"]["none", "published, order 4"])

    panel_b = lab.table("from_equations").query("panel == 'b'").set_index(group)["mean"]
    shared = trials.query("trial < 7 and method != 'published'").groupby(group)["aurc"].mean()
    pd.testing.assert_series_equal(panel_b.sort_index(), shared, check_names=False)

    for name, width_mm in [("from_equations", 183), ("as_published", 85), ("figure2", 120)]:
        assert text_faults(results.figure(name, width_mm=width_mm)) == []
    assert text_faults(draw_trial(results, 1, 20)) == []

    write_report({"small": results}, lab.folder / "report.html", "study")
    page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
    page.goto((lab.folder / "report.html").as_uri())
    page.get_by_role("link", name="Figure 4").first.click()
    picture = page.get_by_alt_text("Figure 4 of the CHOMP paper").bounding_box()
    assert picture["y"] >= 0 and 700 < picture["y"] + picture["height"] <= 720
    page.close()


@pytest.mark.parametrize(
    ("task", "sweep", "figures"),
    [
        ("deconvolve", {"scene": {"n_frames": 300}, "methods": ["inverse_filtering"]}, ["methods"]),
        ("chain", {"scene": {"field_shape": [64], "n_frames": 200, "n_sources": 3}}, ["chain"]),
        (
            "compressed",
            {"scene": SMALL_STATES, "axes": {"scene.noise_std": [0.001, 0.01, 0.1]}},
            ["states", "transition", "noise", "reconstruction"],
        ),
    ],
)
def test_the_talks_figures_are_legible_beside_a_method_that_fails(
    lab, text_faults, task, sweep, figures
):
    first = {"chain": ["refit"], "compressed": ["fcss"]}.get(task) or sweep["methods"]
    sweep = sweep | {"methods": ["mine:broken", *first], "top": {"style": {"formats": "svg"}}}
    results = drawn(lab.code(MISSING), task=task, n_trials=1, figures=figures, **sweep)
    for figure in [*map(results.figure, figures), draw_trial(results, 0, 0)]:
        assert text_faults(figure) == []
        assert "failed" in " ".join(text.get_text() for text in figure.texts)
    assert all(len(lab.table(name)) for name in figures)


def test_a_new_style_reruns_no_trial_and_a_misspelling_starts_no_job(lab):
    sweep = {"methods": ["mine:loudest", "mine:fussy"], "figures": [{"name": "f", "y": "aurc"}]}
    lab.write(top={"style": {"formats": "svg"}}, **sweep).run()
    sweep["figures"].append({"name": "g", "kind": "difference", "y": "recall"})
    assert lab.write(top={"style": {"width_mm": 85}}, **sweep).run() == {}
    sweep["figures"].append({"name": "h", "y": "recal"})
    with pytest.raises(ValueError, match="figure h: unknown metric 'recal'; did you mean 'recall'"):
        lab.write(**sweep).plan()

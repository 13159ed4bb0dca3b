"""The default figures, the style, and the files that a sweep's figures make."""

import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_hex

from chomp.plots.style import new_figure

SEVEN = [10, 32, 100, 316, 1000, 3162, 10000]
OWN = """
from matplotlib.figure import Figure

def draw(results, colours, y=1):
    figure = Figure(figsize=(10, 5))
    axes = figure.subplots()
    axes.plot([1, 2], [3, y], label="=line", color=colours["refit"])
    axes.bar([5], [-2], bottom=1)
    axes.axhline(0)
    return figure

def forget(results):
    pass
"""


def series_lines(axes):
    return [line for line in axes.lines if line.get_marker() != "x"]


@pytest.mark.parametrize(
    ("axes", "n_methods", "is_heatmap"),
    [
        ({}, 2, False),
        ({"n_frames": SEVEN, "mixture": ["none", "uniform"]}, 1, False),
        ({"n_frames": SEVEN, "n_atoms": list(range(7))}, 2, True),
        ({"a": [1, 2, 3], "b": [1, 2, 3], "c": [1, 2, 3], "d": [1, 2], "e": [1]}, 2, True),
        ({"n_frames": SEVEN}, 30, True),
    ],
)
def test_the_default_figure_shows_every_condition(made_up, axes, n_methods, is_heatmap):
    sweep = made_up(axes, [f"m{k}" for k in range(n_methods)], n_trials=2)
    panels = [axes for axes in sweep.figure().axes if axes.get_label() != "<colorbar>"]
    if is_heatmap:
        drawn = [panel.collections[0].get_array().compressed() for panel in panels]
    else:
        drawn = [line.get_ydata() for panel in panels for line in series_lines(panel)]
    assert np.sort(np.concatenate(drawn)) == pytest.approx(np.sort(sweep.table("summary")["mean"]))


def test_metrics_that_say_nothing_are_left_out(made_up):
    metrics = ["aurc", "recall", "precision", "n_found", "coverage", "f1"]
    sweep = made_up({"n_frames": SEVEN}, metrics=metrics, uninformative=["n_found"])
    trials = sweep.table("trials")
    sweep.store(trials.assign(precision=trials["recall"], coverage=np.nan, f1=1))
    assert [axes.get_ylabel() for axes in sweep.figure().axes] == ["AURC", "Recall"]


def test_a_logarithmic_axis_has_a_few_round_ticks(made_up):
    values = [float(f"{value:.12g}") for value in np.geomspace(1e-4, 1e-1, 7)]
    (axes,) = made_up({"noise_std": values}).figure().axes
    assert axes.get_xscale() == "log"
    assert [tick.get_text() for tick in axes.get_xticklabels()] == [
        "0.0001",
        "0.001",
        "0.01",
        "0.1",
    ]


def test_equal_lines_do_not_hide_each_other(made_up):
    sweep = made_up({"n_frames": SEVEN}, ["a", "b", "c"])
    trials = sweep.table("trials")
    same = trials.groupby(["condition", "trial"])["aurc"].transform("first")
    sweep.store(trials.assign(aurc=same.mask(trials["label"] == "c", same / 2)))
    first, second, third = series_lines(sweep.figure().axes[0])
    assert [line.get_linestyle() for line in (first, second, third)] == ["-", "--", "-"]
    assert first.get_marker() != second.get_marker()
    assert (first.get_xdata() < second.get_xdata()).all()


def test_files_have_the_stated_width_and_keep_their_text(made_up):
    sweep = made_up({"n_frames": SEVEN}, ["refit", "$5 or $6"])
    sheet = sweep.folder / "journal.mplstyle"
    sheet.write_text("font.size: 6\nsavefig.bbox: tight\nsvg.fonttype: path\npdf.fonttype: 3\n")
    style = {"formats": ["pdf", "png", "svg"], "width_mm": 85, "mplstyle": sheet}
    style |= {"labels": {"aurc": "Area", "refit": "Ours"}, "colours": {"refit": "navy"}}
    figure = {"name": "curves", "x": "n_frames", "y": "aurc"}
    before = dict(matplotlib.rcParams.copy().find_all("font|fonttype"))
    sweep.draw(figure, **style)
    assert dict(matplotlib.rcParams.find_all("font|fonttype")) == before

    files = sweep.plan(figure, **style).files
    tables = {"trials.csv", "summary.csv", "differences.csv", sheet.name}
    assert {path.name for path in sweep.folder.iterdir()} == {*files, *tables}
    svg = ElementTree.parse(sweep.folder / "curves.svg").getroot()
    assert float(svg.get("width").removesuffix("pt")) == pytest.approx(85 / 25.4 * 72, abs=1e-3)
    assert {"Area", "Ours", "$5 or $6", "Frames"} <= {
        text.text for text in svg.findall(".//{*}text")
    }
    pdf = (sweep.folder / "curves.pdf").read_bytes()
    width = float(re.search(rb"MediaBox \[ 0 0 ([\d.]+)", pdf)[1])
    assert width == pytest.approx(85 / 25.4 * 72, abs=1e-3)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf

    (axes,) = sweep.figure("curves").axes  # from Python, in the style that was stored
    assert axes.yaxis.label.get_fontsize() == 6
    assert to_hex(axes.lines[0].get_color()) == to_hex("navy")
    expected = sweep.table("curves").query("method == 'refit'")["mean"]
    assert list(axes.lines[0].get_ydata()) == pytest.approx(list(expected))


def test_a_users_function_gets_the_width_and_a_table_of_its_values(made_up, monkeypatch):
    sweep = made_up()
    (sweep.folder / "own_figures.py").write_text(OWN)
    monkeypatch.syspath_prepend(sweep.folder)
    sweep.draw({"name": "mine", "kind": "own_figures:draw", "y": 4}, width_mm=127)
    assert sweep.figure("mine").axes[0].lines[0].get_color() == sweep.plan().colours["refit"]
    assert list(sweep.figure("mine").get_size_inches()) == [5, 2.5]
    assert sweep.table("mine").values.tolist() == [
        [0, "'=line", 1, 3],
        [0, "'=line", 2, 4],
        [0, "1", 5, -2],
    ]
    with pytest.raises(ValueError, match="forget must return a matplotlib figure"):
        sweep.draw({"name": "mine", "kind": "own_figures:forget"})


def test_python_refuses_misspellings_too(made_up):
    with pytest.raises(ValueError, match="unknown figure 'sumary'; did you mean 'summary'"):
        made_up().figure("sumary")
    with pytest.raises(ValueError, match="unknown metric"):
        made_up().figure(y="arc")


def test_the_check_of_text_finds_each_fault(text_faults):
    figure = new_figure(2)
    figure.subplots().set_axis_off()
    for x, words in ((0.5, "one"), (0.51, "two"), (0.99, "three")):
        figure.text(x, 0.5, words)
    faults = text_faults(figure)
    assert {"'three' is clipped", "'one' overlaps 'two'", "'one' lies on a panel"} <= set(faults)


def test_methods_are_named_when_only_the_colours_stand_for_them(made_up):
    (axes,) = made_up().figure(kind="distribution", y="aurc", hue="method").axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["refit", "other"]

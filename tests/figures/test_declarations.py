"""What is refused before any job starts, and how methods are named and coloured."""

import subprocess
import sys

import pytest

from chomp.studies.design import Design, find_method, label_methods
from chomp.studies.figures.colours import method_colours
from chomp.studies.figures.declarations import Declaration, Style
from chomp.studies.figures.planning import SweepRequest, plan_figures

DEFAULTS = {"order": 2, "whiten": False, "correct_motion": True, "threshold": 1.0}


def methods(*variants):
    return label_methods(
        [(name, given.pop("label", None), DEFAULTS | given, DEFAULTS) for name, given in variants]
    )


def plan(tmp_path, *figures, own_source="", **style):
    design = Design(
        settings={
            "density": [0.01, 0.0316227766017],
            "n_frames": list(range(200)),
            "shape": ["8x8"],
        },
        axes=[["density"], ["n_frames"], ["shape"]],
        methods=methods(("refit", {}), ("chomp", {})),
        metrics=["aurc", "recall"],
        reference="refit",
    )
    declarations = [Declaration.model_validate(figure) for figure in figures]
    request = SweepRequest("localise", design, declarations, is_timed=True, own_source=own_source)
    style = Style.model_validate(style, context={"folder": tmp_path})
    return plan_figures(style, {"grid": request}, tmp_path)["grid"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"x": "densty"}, "sweep grid: figure f: unknown column 'densty'; did you mean 'density'"),
        ({"y": "arc"}, "unknown metric 'arc'; did you mean 'aurc'"),
        ({"kind": "heatmp"}, "unknown kind 'heatmp'; did you mean 'heatmap'"),
        ({"kind": "states"}, "unknown kind 'states'"),
        ({"heu": "method"}, "unknown key 'heu'; did you mean 'hue'"),
        ({"value": "aurc"}, "'value' does not apply to a line figure"),
        ({"kind": "heatmap", "x": "density"}, "needs the key 'value'"),
        ({"x": "recall"}, "'recall' is a metric"),
        ({"y": "density"}, "'density' is a setting"),
        ({"y": ["aurc", "seconds"]}, "a figure of their own"),
        ({"x": "density", "col": "density"}, "named twice"),
        ({"where": {"density": 0.5}}, "density is never 0.5; its values are 0.01, 0.0316"),
        ({"where": {"dense": 0.01}}, "unknown column 'dense'"),
        ({"where": {"method": "refti"}}, "unknown method 'refti'; did you mean 'refit'"),
        ({"kind": "difference", "reference": "lasso"}, "unknown method 'lasso'"),
        ({"kind": "difference", "where": {"method": "refit"}}, "besides the reference"),
        ({"x": "n_frames", "xscale": "log"}, "does not suit"),
        ({"col": "n_frames"}, "200 panels"),
        ({"limits": [1, 0]}, "least, greatest"),
        ({"name": "../up"}, "cannot name a file"),
        ({"title": r"$\frac{$"}, "not valid mathematics"),
        ({"kind": "nowhere:draw"}, "cannot import nowhere:draw"),
        ({"kind": "statistics:mean", "colour": 1}, "unexpected keyword argument"),
    ],
)
def test_a_faulty_figure_is_refused(tmp_path, keys, message):
    with pytest.raises(ValueError, match=message):
        plan(tmp_path, {"name": "f", "y": "aurc"} | keys)


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"colours": {"refit": "blakc"}}, "unknown colour 'blakc'; did you mean 'black'"),
        ({"colours": {"refti": "black"}}, "style.colours: unknown name 'refti'"),
        ({"labels": {"arc": "AURC"}}, "style.labels: unknown name 'arc'"),
        ({"formats": ["jpg"]}, "'pdf', 'png' or 'svg'"),
        ({"mplstyle": "absent.mplstyle"}, "does not exist"),
        ({"mplstyle": "key.mplstyle"}, "did you mean 'font.size'"),
        ({"mplstyle": "value.mplstyle"}, "font.size"),
    ],
)
def test_a_faulty_style_is_refused(tmp_path, style, message):
    (tmp_path / "key.mplstyle").write_text("font.sise: 7\n")
    (tmp_path / "value.mplstyle").write_text("font.size: tiny\n")
    with pytest.raises(ValueError, match=message):
        plan(tmp_path, **style)


def test_no_figure_replaces_a_table_or_another_figure(tmp_path):
    files = plan(tmp_path, {"name": "trials", "y": "aurc"}, formats="svg").files
    stems = ["trials", "summary", "timing"]
    assert files == [
        *(f"{s}.svg" for s in stems),
        *(f"{s}_values.csv" for s in stems),
        "figures.json",
    ]
    for names in (["a", "A"], ["summary_values"], ["recall_grid"]):
        with pytest.raises(ValueError, match="two figures would write"):
            plan(tmp_path, "from_equations", *({"name": name, "y": "aurc"} for name in names))


def test_values_are_named_as_people_write_them(tmp_path):
    where = {"density": 0.0316, "shape": [8, 8], "n_frames": [1, 2.0]}
    assert plan(tmp_path, {"name": "f", "y": "aurc", "col": "n_frames", "where": where}).names[0]


def test_columns_of_users_functions_are_known_from_their_source(tmp_path):
    source = "def score(truth, found): return {'distance': 1, f'top_{3}': 2}"
    figure = {"name": "f", "y": ["distance", "top_3"]}
    assert plan(tmp_path, figure, own_source=source, labels={"top_3": "Top three"}).declarations
    with pytest.raises(ValueError, match="unknown metric 'distanse'"):
        plan(tmp_path, figure | {"y": "distanse"}, own_source=source)


def test_a_label_says_how_a_method_differs_from_its_defaults():
    labelled = methods(
        ("chomp", {}),
        ("chomp", {"correct_motion": False}),
        ("cells", {"threshold": 0.7, "whiten": True}),
        ("cells", {}),
        ("refit", {"order": 4, "label": "Ours"}),
    )
    assert [method.label for method in labelled] == [
        "chomp",
        "chomp, no motion correction",
        "cells, threshold 0.7, whiten",
        "cells, threshold 1",
        "Ours",
    ]
    assert [find_method(labelled, name) for name in (None, "refit", "Ours")] == [
        "chomp",
        *["Ours"] * 2,
    ]
    with pytest.raises(ValueError, match="2 methods are labelled 'x'"):
        methods(("chomp", {"label": "x"}), ("refit", {"label": "x"}))


def test_a_method_keeps_its_colour_and_its_neighbours_differ():
    many = [(f"mine:m{k}", {}) for k in range(10)]
    sweeps = {
        "a": methods(*many, ("refit", {}), ("refit", {"whiten": True})),
        "b": methods(("refit", {}), many[7], ("mine:new", {})),
        "c": methods(("refit", {"threshold": 2.0})),
    }
    colours = method_colours(sweeps, {"mine:m0": "black"})
    assert len(set(colours["a"].values()) - {"#000000"}) == 12
    assert len(set(colours["b"].values())) == 3
    assert colours["a"]["mine:m7"] == colours["b"]["mine:m7"]
    assert colours["a"]["refit"] == colours["b"]["refit"] == colours["c"]["refit, threshold 2"]


def test_planning_loads_no_heavy_library():
    code = "import sys, chomp.studies.figures.planning; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "numpy", "pandas"} & set(loaded)

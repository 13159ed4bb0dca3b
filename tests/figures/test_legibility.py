"""No text overlaps or is clipped, whatever a sweep holds."""

import pytest

pytestmark = pytest.mark.filterwarnings("error")  # matplotlib only warns when a layout collapses

LONG = "a_rather_long_name_for_the_width_of_the_point_spread_function"
AXES = {
    "noise_std": [float(f"{1e-4 * 10 ** (k / 2):.12g}") for k in range(7)],
    "mixture": ["none", "a mixture with a name of many words", "uniform"],
    LONG: [0.5, 12345.678],
    "n_frames": [100, 100_000],
}
TWELVE = [f"my_laboratory.methods:localise_with_a_long_name_{k}" for k in range(12)]
CASES = {
    "twelve methods": {"methods": TWELVE, "n_trials": 3},
    "one trial": {"n_trials": 1, "metrics": ["aurc", f"{LONG}_error"]},
    "failures": {
        "methods": TWELVE[:3],
        "fails": lambda t: (t["label"] == TWELVE[1]) & ((t["trial"] < 2) | (t["condition"] == 1)),
    },
}


def declaration(kind, axes, metric):
    if kind == "default":
        return {"name": "summary"}
    if kind == "heatmap":
        y = axes[1:2] or "method"
        return {"kind": kind, "x": [*axes[2:], axes[0]], "y": y, "value": metric}
    keys = {"kind": kind, "x": axes[0], "y": metric, "col": axes[1:2] + axes[3:], "row": axes[2:3]}
    return keys | {"title": "A title that goes on " * 6}


@pytest.mark.parametrize("kind", ["default", "line", "difference", "distribution", "heatmap"])
@pytest.mark.parametrize("n_axes", [1, 2, 3, 4])
def test_every_kind_is_legible(made_up, text_faults, kind, n_axes):
    """The cases and the widths take turns, so that each kind meets each of them."""
    axes = dict(list(AXES.items())[:n_axes])
    case = ["twelve methods", "failures", "twelve methods", "one trial"][n_axes - 1]
    sweep = made_up(axes, **CASES[case])
    keys = declaration(kind, list(axes), sweep.design.metrics[-1])
    figure = sweep.figure(**keys, width_mm=85 if n_axes <= 2 else 183)
    assert text_faults(figure) == []


@pytest.mark.parametrize("case", CASES)
def test_methods_with_no_axis_are_legible(made_up, text_faults, case):
    assert text_faults(made_up(**CASES[case]).figure("summary", width_mm=85)) == []

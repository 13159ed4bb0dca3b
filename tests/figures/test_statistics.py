import numpy as np
import pytest
from scipy import stats

from chomp.studies import statistics


def scores(sweep, condition, label):
    trials = sweep.table("trials").query("condition == @condition and label == @label")
    return trials.set_index("trial")["aurc"].dropna()


def test_tables_agree_with_scipy_on_the_trials_that_finished(made_up):
    sweep = made_up(
        {"n_frames": [10, 100]},
        n_trials=30,
        fails=lambda t: t["trial"] == t["label"].map({"refit": 3, "other": 7}),
    )
    summary, differences = sweep.table("summary"), sweep.table("differences")
    released = ["condition", "method", "n_frames", "metric", "mean", "lower", "upper", "n"]
    assert list(summary) == list(differences) == [*released, "n_failed", "label"]
    assert list(differences["label"]) == ["other", "other"]
    for row in summary.itertuples():
        own = scores(sweep, row.condition, row.label)
        expected = own.mean(), *stats.ttest_1samp(own, 0).confidence_interval(), 29, 1
        assert (row.mean, row.lower, row.upper, row.n, row.n_failed) == pytest.approx(expected)
    for row in differences.itertuples():
        both = scores(sweep, row.condition, "other").align(
            scores(sweep, row.condition, "refit"), join="inner"
        )
        expected = *stats.ttest_rel(*both).confidence_interval(), 28, 2
        assert (row.lower, row.upper, row.n, row.n_failed) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "ranges", "limits"),
    [("precision", {}, (0, 1)), ("mine", {"mine": (0, 1)}, (0, 1)), ("mine", {}, None)],
)
def test_intervals_stay_within_a_metrics_range(made_up, metric, ranges, limits):
    sweep = made_up(n_trials=2, metrics=[metric], ranges=ranges)
    sweep.store(sweep.table("trials").assign(**{metric: [0.6, 0.9, 0.9, 0.5]}))
    found = [tuple(sweep.table(t).loc[0, ["lower", "upper"]]) for t in ("summary", "differences")]
    if limits:
        assert found == [limits, (-1, 1)]
    else:
        assert found[0] == pytest.approx((0.75 - 1.9059, 0.75 + 1.9059), abs=1e-4)


def test_a_percentage_under_a_built_in_name_keeps_its_interval(made_up):
    sweep = made_up(n_trials=2, metrics=["f1"])
    sweep.store(sweep.table("trials").assign(f1=[60, 62, 70, 72]))
    assert sweep.table("summary")["upper"][0] == pytest.approx(61 + 12.706, abs=1e-3)


def test_infinite_and_textual_values_are_left_out(made_up):
    sweep = made_up(n_trials=4, methods=["refit"])
    sweep.store(sweep.table("trials").assign(aurc=[0.2, np.inf, "high", 0.4]))
    assert tuple(sweep.table("summary").loc[0, ["mean", "n"]]) == pytest.approx((0.3, 2))
    assert sweep.table("differences").empty


@pytest.mark.parametrize("rows_at_once", [5, 16, 23])
def test_blocks_change_nothing(made_up, monkeypatch, rows_at_once):
    sweep = made_up({"shape": ["64x64", "007", "NA"]})
    whole = [(sweep.folder / f"{name}.csv").read_text() for name in ("summary", "differences")]
    assert ",007," in whole[0] and ",NA," in whole[0]
    monkeypatch.setattr(statistics, "_ROWS_AT_ONCE", rows_at_once)
    statistics.write_statistics(sweep.folder, sweep.design)
    assert whole == [(sweep.folder / f"{n}.csv").read_text() for n in ("summary", "differences")]


def test_a_method_with_more_trials_than_the_reference_is_paired_on_the_first(made_up):
    sweep = made_up()
    trials = sweep.table("trials").query("label == 'other' or trial < 3")
    row = statistics.differences(trials, sweep.design).iloc[0]
    expected = (scores(sweep, 0, "other") - scores(sweep, 0, "refit"))[:3].mean()
    assert (row["mean"], row["n"]) == pytest.approx((expected, 3))

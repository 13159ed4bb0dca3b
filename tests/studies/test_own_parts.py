"""Users' scenes, methods and metrics, in each of the five tasks."""

import re
import shutil

import h5py
import numpy as np
import pytest

import chomp

SPOT = """
import numpy as np

def spot(rng, height=5.0, n_frames=200):
    with open("calls", "a") as calls:
        calls.write(".")
    centre = rng.uniform(8, 22)
    shape = lambda x: np.exp(-(x**2) / 2)
    rates = 1 + height * rng.exponential(size=(n_frames, 1)) * shape(np.arange(30) - centre)
    basis = shape(np.arange(-2, 3))[None]
    return {"frames": rng.poisson(rates), "basis": basis, "locations": [centre], "note": {1: 2}}

def centroid(frames, basis):
    power = np.sqrt(np.maximum(frames.var(axis=0) - 2, 0))
    return {"locations": [np.average(np.arange(30), weights=power)], "peak": power.max()}

def strongest(cumulants, basis, *, order=2):
    assert cumulants.order == order
    return [cumulants.tensor(order).argmax() + 2]

def error(truth, found):
    return abs(truth["locations"] - found["locations"]).min()

def several(truth, found):
    truth["locations"][:] = found["locations"][:] = 0
    return {"total": truth["frames"].sum(), "note": truth["note"][1], "seed": 1, "absent": None}
"""


def n_calls(lab):
    return len((lab.folder / "calls").read_text())


def test_spots_between_pixels_are_scored_by_distance_and_made_once(lab):
    axes = {"scene.height": [10, 30], "scene.n_frames": {"log": [100, 400, 3]}}
    methods = [{"name": "mine:centroid", "label": "Centroid"}]
    lab.code(SPOT).write(
        scene="mine:spot", axes=axes, methods=methods, metrics=["mine:error"], hit_radius=0.1
    ).run()
    trials = lab.table()
    assert n_calls(lab) == len(trials) == 24
    assert (trials["recall"] == (trials["error"] <= 0.1)).all() and trials["recall"].mean() > 0.5
    assert set(trials["label"]) == {"Centroid"} and trials["peak"].min() > 3
    assert set(lab.table("summary")["metric"]) >= {"error", "peak"}


def test_a_metric_sees_all_of_the_truth_and_harms_no_other(lab):
    sweep = {"scene": "mine:spot", "methods": ["mine:centroid"]}
    lab.code(SPOT).write(**sweep, metrics=["mine:error"]).run()
    errors = list(lab.table()["error"])
    assert lab.write(**sweep, metrics=["mine:several", "mine:error"]).run().keys() == {
        "score",
        "tables",
    }
    trials, results = lab.table(), chomp.load(lab.results)
    assert list(trials["error"]) == errors and "absent" not in trials
    assert list(trials["total"]) == [results.trial(0, t).truth["frames"].sum() for t in range(4)]
    assert set(trials["note"]) == {2} and set(trials["own_seed"]) == {1}


def test_a_method_on_the_stored_cumulants_renders_no_frame_again(lab):
    lab.code(SPOT).write(scene="mine:spot", methods=[{"name": "chomp", "order": 3}]).run()
    methods = [{"name": "chomp", "order": 3}, {"name": "mine:strongest", "order": [1, 2]}]
    done = lab.write(scene="mine:spot", methods=methods, metrics=["mine:error"]).run()
    assert done.keys() == {"own_method", "score", "tables"} and n_calls(lab) == 4
    assert lab.table()["error"].max() < 1


def test_a_stored_scene_runs_once_for_all_rules(lab):
    sweep = {"methods": ["chomp", "mine:centroid"], "n_timed_trials": 1}
    lab.code(SPOT).write(scene={"name": "mine:spot", "store": True}, **sweep).run()
    assert n_calls(lab) == 4
    stored = lab.tables()
    lab.write(scene="mine:spot", **sweep).run()
    assert lab.tables() == stored


def test_a_random_method_repeats_and_differs_from_trial_to_trial(lab):
    lab.write(methods=["mine:guess"], axes={"scene.density": [0.05, 0.1]}).run()
    expected = lab.tables()
    assert lab.table()["drawn"].nunique() == 8
    shutil.rmtree(lab.results)
    lab.run()
    assert lab.tables() == expected


def test_a_method_that_spoils_its_input_harms_no_other(lab):
    lab.write(methods=["mine.vandal", "mine.loudest"]).run()
    beside = lab.table().query("method == 'mine.loudest'")["aurc"]
    shutil.rmtree(lab.results)
    lab.write(methods=["mine.loudest"]).run()
    assert list(lab.table()["aurc"]) == list(beside)


def test_a_scene_that_ignores_its_generator_is_caught(lab):
    lab.code(SPOT.replace("    centre =", "    rng = np.random.default_rng()\n    centre ="))
    lab.write(scene="mine:spot", methods=["chomp", "mine:centroid"]).run()
    assert lab.table()["reason"].str.contains("gave other data for the same trial").all()


def test_a_function_gets_just_the_settings_that_the_study_gives(lab):
    lab.code(
        "def shown(frames, basis, label, shape=(1, 2), copy=len, **others):\n"
        "    raise RuntimeError([label, shape, copy, sorted(others)])"
    )
    lab.write(n_trials=1, methods=[{"name": "mine:shown", "label": "=A", "copy": 3, "x": 1}]).run()
    row = chomp.load(lab.results).trials.iloc[0]
    assert row["reason"] == "RuntimeError: ['=A', (1, 2), 3, ['n_sources', 'noise_std', 'x']]"
    assert (row["label"], lab.table()["label"][0]) == ("=A", "'=A")


OTHER_TASKS = """
import numpy as np
from scipy.signal import lfilter

def trace(rng):
    frames = np.arange(20, 580, 40)
    spikes = np.isin(np.arange(600), frames)
    calcium = lfilter([1], [1, -0.9], spikes)
    return {"traces": calcium + rng.normal(0, 0.02, 600), "frame_rate": 25,
            "spike_times": (frames - 0.5) / 25, "calcium": calcium}

def difference(traces, frame_rate):
    return lfilter([1, -0.9], [1], traces, axis=0)

def source(rng):
    truth, basis = trace(rng), np.array([[1, 2, 1.0]])
    frames = rng.normal(0, 0.05, (600, 20))
    frames[:, 6:9] += truth["calcium"][:, None] * basis
    return {"frames": frames, "basis": basis, "locations": [7], "frame_rate": 25,
            "spike_times": [truth["spike_times"]]}

def twice(frames, basis):
    return [frames.var(axis=0).argmax() + 0.2, 19]

def states(rng):
    states, matrices = np.cumsum(np.eye(8, 5), axis=0), rng.normal(size=(8, 7, 5))
    noise = rng.normal(0, 1e-3, (8, 7))
    return {"measurements": np.einsum("tnp,tp->tn", matrices, states) + noise,
            "matrices": matrices, "states": states}

def least_squares(measurements, matrices):
    return np.array([np.linalg.lstsq(a, y)[0] for y, a in zip(measurements, matrices)])

def blink(rng):
    movie = rng.poisson(5, (60, 20, 20))
    movie[::5, 4:8, 11:15] += 20
    return {"movie": movie, "frame_rate": 10, "diameter": 4, "locations": [[5.5, 12.5]]}

def flickering(movie, *, frame_rate, diameter):
    return [np.unravel_index(movie.std(axis=0).argmax(), movie.shape[1:])]
"""


@pytest.mark.parametrize(
    ("task", "scene", "methods", "check"),
    [
        ("deconvolve", "trace", ["mine:difference", "fcss"], "correlation_200ms > 0.8"),
        ("chain", "source", ["mine:twice"], "event_recall == 1 and precision == 0.5"),
        ("compressed", "states", ["mine:least_squares", "fcss"], "relative_error < 0.05"),
        ("recording", "blink", ["mine:flickering"], "f1 == 1"),
    ],
)
def test_each_task_takes_a_scene_and_a_method(lab, task, scene, methods, check):
    lab.code(OTHER_TASKS).write(task=task, n_trials=1, scene=f"mine:{scene}", methods=methods).run()
    trials = lab.table()
    assert len(trials.query(check)) == len(methods), trials.T
    assert len(chomp.load(lab.results).trial(0, 0).found) == len(methods)


GOOD = {"frames": "np.ones((9, 30))", "basis": "np.ones((1, 3))", "locations": "[9]"}


@pytest.mark.parametrize(
    ("scene", "method", "metric", "message"),
    [
        ({"basis": None}, "[1]", "1", "scene mine:scene returned no 'basis'; expected a dict with"),
        ({"basis": "np.ones(3)"}, "[1]", "1", "'basis' of shape (3,); expected (n_atoms, *patch"),
        ({"frames": "'a.npy'"}, "[1]", "1", "'frames' as a str; expected (n_frames, *field_shape)"),
        ({"locations": "[30]"}, "[1]", "1", "expected centres within the field of shape (30,)"),
        ({"frames": "1 / 0"}, "[1]", "1", "the scene mine:scene: ZeroDivisionError"),
        ({}, "[[1, 2]]", "1", "method mine:method returned 'locations' of shape (1, 2); expected"),
        ({}, "{'picks': [1]}", "1", "returned the keys ['picks']; expected 'locations' among them"),
        ({}, "None", "1", "'locations' as a NoneType; expected finite numbers of shape (n, 1)"),
        ({}, "[np.nan]", "1", "expected finite numbers"),
        ({}, "[1]", "[1, 2]", "metric mine:metric returned 'metric' as a list; expected a number"),
        ({}, "[1]", "found['x']", "the metric mine:metric: KeyError: 'x'"),
    ],
)
def test_a_broken_contract_names_the_part_and_the_key(lab, scene, method, metric, message):
    values = ", ".join(f"{key}={value}" for key, value in (GOOD | scene).items() if value)
    lab.code(
        f"import numpy as np\ndef scene(rng): return dict({values})\n"
        f"def method(frames, basis): return {method}\ndef metric(truth, found): return {metric}"
    )
    lab.write(
        n_trials=1, scene="mine:scene", methods=["mine:method"], metrics=["mine:metric"]
    ).run()
    assert message in lab.table()["reason"][0]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"scene": "mine:absent"}, "scene: cannot import it: AttributeError"),
        ({"scene": "broken:scene"}, "cannot import it: SyntaxError"),
        ({"methods": ["mine:late"]}, "broken.py: line 1: invalid syntax"),
        ({"scene": "mine:nothing"}, "its signature () cannot take (rng)"),
        ({"scene": "mine:two"}, "scene: second: this key is required"),
        ({"scene": {"name": "mine:one", "with": 1}}, "unknown key 'with'; did you mean 'width'?"),
        ({"scene": "file"}, "unknown scene 'file'; did you mean 'files'?"),
        (
            {"methods": ["mine:nothing"]},
            "method mine:nothing: its signature () cannot take (frames,",
        ),
        ({"methods": ["mine:three"]}, "method mine:three: third: this key is required"),
        ({"methods": ["mine:NUMBER"]}, "it is a int, not a function"),
        (
            {"metrics": ["mine:nothing"]},
            "metric mine:nothing: its signature () cannot take (truth,",
        ),
        ({"metrics": ["mine:recall"]}, "there is a column 'recall' already"),
        ({"depends_on": ["absent.npy"]}, "absent.npy does not exist"),
        ({"task": "deconvolve", "scene": {}, "hit_radius": 1}, "hit_radius has no effect"),
    ],
)
def test_a_part_that_cannot_be_called_is_refused_before_any_job(lab, sweep, message):
    lab.code("def (", "broken.py").code(
        "NUMBER = 1\ndef nothing(): ...\ndef one(rng, width=1): ...\ndef two(first, second): ...\n"
        "def three(first, second, third): ...\nrecall = two\n"
        "def late(frames, basis): import broken"
    )
    with pytest.raises(ValueError, match=re.escape(message)):
        lab.write(**sweep).plan()


@pytest.mark.parametrize("text", ["5,9\n14,3\n", "score;X;Y\n1;9;5\n2;3;14\n\n", None])
def test_settings_are_swept_over_stored_frames(lab, rng, text):
    frames = rng.normal(size=(80, 20, 14))
    atom = np.outer([1, 2, 1], [1, 2, 1.0])
    for row, column in (5, 9), (14, 3):
        frames[:, row - 1 : row + 2, column - 1 : column + 2] += rng.normal(size=(80, 1, 1)) * atom
    np.save("frames.npy", frames)
    np.save("basis.npy", atom[None])
    np.save("true.npy", [[5, 9], [14, 3]])
    lab.code(text or "", "true.csv")
    paths = {
        "frames": "frames.npy",
        "basis": "basis.npy",
        "locations": f"true.{'csv' if text else 'npy'}",
    }
    lab.write(n_trials=None, scene={"name": "files", **paths}, axes={"method.order": [2, 4]}).run()
    assert list(lab.table()["recall"]) == [1, 1]


def test_the_simulated_scene_takes_a_basis_or_gaussian_spots(lab):
    basis = np.array([[1, -2, 0, 2, -1.0]])
    np.save("basis.npy", basis)
    scenes = [{"basis": "basis.npy"}, {"spot_width": 1.5, "between_pixels": True, "label": "spots"}]
    lab.write(n_trials=1, axes={"scene": scenes}, hit_radius=1).run()
    results = chomp.load(lab.results)
    assert list(results.trials["scene"]) == ["basis basis.npy", "spots"]
    assert np.array_equal(results.trial(0, 0).truth["basis"], basis)
    assert (results.trial(1, 0).truth["locations"] % 1).all()


def test_recorded_neurons_are_a_trial_each_and_scored_over_their_recordings(lab, rng):
    from chomp.deconvolution.scores import correlate_spikes

    recordings = []
    with h5py.File("set.h5", "w") as file:
        for index, (neuron, rate) in enumerate([(7, 30.0), (2, 30.0), (7, 15.0)]):
            truth = chomp.simulate_calcium(rng, n_frames=900, frame_rate=rate, noise_std=0.1)
            times = (np.flatnonzero(truth.spikes) - 0.5) / rate
            group = file.create_group(f"rec{index}")
            group["dff"], group["spike_times"] = truth.traces[:, 0], times
            group.attrs.update(neuron=neuron, frame_rate=rate)
            recordings.append(
                (chomp.deconvolve(truth.traces[:, 0], frame_rate=rate).spikes, times, rate)
            )
    scene = {"name": "files", "path": "set.h5"}
    lab.write(task="deconvolve", n_trials=None, scene=scene, methods=["fcss", "nonnegative"]).run()
    ours, told = (rows for _, rows in lab.table().groupby("method"))
    expected = [correlate_spikes(recordings[::2])[0], correlate_spikes(recordings[1:2])[0]]
    assert list(ours["correlation_40ms"]) == pytest.approx(expected)
    assert ours[["event_precision", "event_recall"]].min(axis=None) > 0.85
    assert told["reason"].str.contains("told decay_time_s, which the scene lacks").all()

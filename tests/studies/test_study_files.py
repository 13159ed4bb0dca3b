import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import yaml
from pydantic import Field

from chomp.studies.axes import axis_values
from chomp.studies.reference import with_reference
from chomp.studies.schema import Sweep, read_study
from chomp.studies.settings import Settings, arguments_of
from chomp.studies.sweeps import cell_value, column_names, expand
from chomp.studies.task import load_task

LOCALISE = load_task("localise")


def conditions_of(**keys):
    return expand(Sweep(**keys), LOCALISE, Path())


def test_ranges_have_exact_ends_and_share_values_with_finer_ones():
    assert axis_values({"linear": [0, 0.3, 4]}) == [0, 0.1, 0.2, 0.3]
    assert axis_values({"log": [1e-3, 10, 5]}) == [0.001, 0.01, 0.1, 1, 10]
    assert set(axis_values({"log": [2, 7, 4]})) < set(axis_values({"log": [2, 7, 10]}))


def test_a_range_is_rounded_only_for_whole_numbers():
    axes = {"scene.n_frames": {"log": [100, 1000, 3]}, "scene.noise_std": {"log": [1, 10, 3]}}
    middle = conditions_of(axes=axes)[4]
    assert middle.scene.settings["n_frames"] == middle.values["scene.n_frames"] == 316
    assert middle.scene.settings["noise_std"] == pytest.approx(10**0.5)


def test_values_that_round_alike_are_one_condition():
    conditions = conditions_of(axes={"method.order": {"linear": [1, 2, 5]}})
    assert [condition.values["method.order"] for condition in conditions] == [1, 2]


def test_paired_axes_advance_together_within_the_product():
    axes = {
        "scene.field_shape": [[64], [16, 16]],
        "scene.density": [0.01, 0.02],
        "scene.patch_shape": [[5], [3, 3]],
    }
    conditions = conditions_of(axes=axes, paired=[["scene.field_shape", "scene.patch_shape"]])
    assert [[cell_value(value) for value in c.values.values()] for c in conditions] == [
        ["64", 0.01, "5"],
        ["64", 0.02, "5"],
        ["16x16", 0.01, "3x3"],
        ["16x16", 0.02, "3x3"],
    ]


def test_method_settings_expand_and_get_columns_where_they_vary():
    sweep = Sweep(
        n_trials=9,
        axes={"scene.mixture": ["none"]},
        methods=[
            {"name": "chomp", "order": [1, 2], "order_weights": [[1, 0.5]]},
            {"name": "chomp", "order_weights": [[1, 0.5]], "whiten": True},
            {"name": "refit", "n_trials": 2},
        ],
    )
    conditions = expand(sweep, LOCALISE, Path())
    methods = [(v.name, v.settings.get("order"), n) for v, n in conditions[0].methods]
    assert methods == [
        ("chomp", 1, None),
        ("chomp", 2, None),
        ("chomp", 2, None),
        ("refit", None, 2),
    ]
    assert list(column_names(sweep, LOCALISE, conditions).values()) == [
        "order",
        "whiten",
        "mixture",
    ]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = "sweeps:\n  2024:\n    scene: {density: 1e-3}\n    axes: {scene.n_frames: [1E3]}\n"
    path = tmp_path / "my study.yaml"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    study = read_study(path)
    assert study.study == "my_study"
    assert study.sweeps["2024"].scene == {"density": 0.001}
    assert expand(study.sweeps["2024"], LOCALISE, tmp_path)[0].scene.settings["n_frames"] == 1000


def test_snakemakes_reading_of_a_file_gives_way_to_ours_unless_it_was_changed(tmp_path):
    path = tmp_path / "study.yaml"
    path.write_text("sweeps: {a: {scene: {n_frames: 0100, density: 1e-3}}}")
    config = yaml.safe_load(path.read_text())
    assert read_study(path, config).sweeps["a"].scene == {"n_frames": 100, "density": 0.001}
    config["sweeps"]["a"]["scene"]["n_frames"] = 7
    assert read_study(path, config).sweeps["a"].scene == {"n_frames": 7, "density": 0.001}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a study is a mapping"),
        ("sweeps: {a: {}", "line 1"),
        ("sweep: {a: {}}", "unknown key 'sweep'; did you mean 'sweeps'?"),
        ("sweeps:\n  a: {}\n  a: {}", "line 3: the key 'a' is duplicated"),
        ("sweeps: {../up: {}}", "'../up' cannot name a folder"),
        ("sweeps: {'..': {}}", "'..' cannot name a folder"),
        ("{study: /tmp, sweeps: {a: {}}}", "'/tmp' cannot name a folder"),
        ("sweeps: {a: {}, A: {}}", "differ only in case"),
        (
            "sweeps: {a: {n_trails: 2}}",
            "sweeps.a: unknown key 'n_trails'; did you mean 'n_trials'?",
        ),
        ("sweeps: {a: {n_trials: 0}}", "sweeps.a.n_trials: Input should be greater"),
        ("sweeps: {a: {task: localize}}", "did you mean 'localise'?"),
        ("sweeps: {a: {scene: {densty: 1}}}", "sweep a: scene: unknown key 'densty'; did you mean"),
        ("sweeps: {a: {scene: {density: [0.1]}}}", "density: Input should be a valid number"),
        ("sweeps: {a: {scene: {n_frames: 1.5}}}", "n_frames: Input should be a valid integer"),
        ("sweeps: {a: {scene: {n_frames: 1:40}}}", "n_frames: Input should be a valid integer"),
        ("sweeps: {a: {scene: {n_frames: true}}}", "n_frames takes a number, not true"),
        ("{data: $NO_SUCH_FOLDER, sweeps: {a: {}}}", "$NO_SUCH_FOLDER is not set"),
        ("sweeps: {a: {scene: {field_shape: [9, 9]}}}", "patch_shape [11] needs one odd side"),
        ("sweeps: {a: {axes: {density: [0.1]}}}", "did you mean 'scene.density'?"),
        ("sweeps: {a: {axes: {method.ordr: [1]}}}", "did you mean 'method.order'?"),
        ("sweeps: {a: {axes: {scene.density: []}}}", "axis scene.density: give a list"),
        ("sweeps: {a: {axes: {scene.density: {log: [0, 1, 3]}}}}", "needs positive ends"),
        ("sweeps: {a: {axes: {scene.density: {linear: [0, 1]}}}}", "a range is [first, last"),
        ("sweeps: {a: {paired: [[scene.density]]}}", "unknown paired axis 'scene.density'"),
        (
            "sweeps: {a: {axes: {scene.n_atoms: [1], scene.n_frames: [5, 6]},"
            " paired: [[scene.n_atoms, scene.n_frames]]}}",
            "scene.n_atoms has 1, scene.n_frames has 2",
        ),
        ("sweeps: {a: {methods: [grouplasso]}}", "did you mean 'group_lasso'?"),
        ("sweeps: {a: {methods: [{name: chomp, order: 5}]}}", "method chomp: order: Input should"),
        ("sweeps: {a: {methods: [mine.absent]}}", "method mine.absent: cannot import it"),
        ("sweeps: {a: {methods: [{name: mine.loudest, paws: 1}]}}", "did you mean 'pause'?"),
        (
            "sweeps: {a: {axes: {method.order: [1]}, methods: [{name: chomp, order: 2}]}}",
            "'order' is set both here and by the axis",
        ),
        ("sweeps: {a: {figures: [comparisons]}}", "did you mean 'comparison'?"),
        (
            "sweeps: {a: {axes: {scene.density: {log: [0.01, 0.1, 9999]},"
            " scene.noise_std: {log: [1, 2, 9999]}}}}",
            "99,980,001 or more combinations",
        ),
        ("sweeps: {a: {scene: {n_frames: 1e12}}}", "GB of memory, and the limit is"),
        ("{max_disk_gb: 1, sweeps: {a: {n_trials: 1e6}}}", "GB of disk, and the limit is 1.00 GB"),
        (
            "sweeps: {a: {n_trials: 2e5, batch_size: 1, scene: {field_shape: [20]}}}",
            "200,000 jobs; the limit is 100,000",
        ),
        ("sweeps: {a: {n_trials: 1e9, scene: {field_shape: [99999]}}}", "the limit is 100,000"),
    ],
)
def test_a_bad_study_is_refused_by_name_before_anything_is_written(lab, text, message):
    lab.file.write_text(text)
    with pytest.raises(ValueError, match=re.escape(message)):
        lab.plan()
    assert not (lab.folder / "results").exists()


def test_the_reference_matches_the_schema(checkout):
    page = (checkout / "config/README.md").read_text("utf-8")
    assert page == with_reference(page), "run `make reference`"


def test_the_shipped_studies_are_valid(lab, checkout):
    for lab.file in (checkout / "config").glob("*.yaml"):
        memory_gb = 2 if lab.file.stem == "paper" else 4  # others measure large fields
        assert lab.plan(max_disk_gb=5, max_memory_gb=memory_gb).jobs()


def test_a_new_argument_of_ours_is_a_setting_at_once():
    def simulate(seed, *, n_frames: int = 5, flicker: float = 0.5, basis: np.ndarray | None = None):
        """Draw.

        Parameters
        ----------
        flicker, basis
            Of the ``lamp``.
        """

    class Declared(Settings):
        n_frames: int = Field(ge=1)

    with mock.patch("chomp.studies.settings.resolve_name", return_value=simulate):
        model = arguments_of("simulate", hidden=["basis"])(Declared)
    assert dict(model()) == {"n_frames": 5, "flicker": 0.5}
    assert model.model_fields["flicker"].description == "Of the `lamp`."
    with pytest.raises(ValueError, match="greater than or equal to 1"):
        model(n_frames=0)

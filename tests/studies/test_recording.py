import shutil

import numpy as np
import pytest
import tifffile

import chomp
from chomp.io.cells_file import CellsFile
from chomp.io.regions import write_regions
from chomp.simulation.movies import simulate_movie

STAGES = ["register", "find_cells", "extract_traces", "deconvolve_cells"]
SMALL = {"field_shape": [40, 56], "n_frames": 300, "n_cells": 5, "photons": 10}


@pytest.fixture
def mouse(lab):
    truth = simulate_movie(**SMALL)
    tifffile.imwrite(lab.folder / "a.tif", truth[:])
    write_regions(lab.folder / "a.json", np.rint(truth.locations).astype(int)[:, None])
    return {"name": "mouse", "parts": "a.tif", "frame_rate": 10, "diameter": 10}


def run(lab, recordings, **method):
    axes, methods = {"scene.recording": recordings}, [{"name": "chomp", **method}]
    done = lab.write(task="recording", n_trials=1, scene={}, axes=axes, methods=methods).run()
    return [stage for stage in STAGES if stage in done]


def test_named_recordings_are_scored_where_there_are_labels(lab, mouse):
    (lab.folder / "cut.tif").write_bytes((lab.folder / "a.tif").read_bytes()[:50_000])
    others = {"name": "fast", "frame_rate": 20, "exclude": 3}, {"name": "cut", "parts": "cut.tif"}
    run(lab, [mouse | {"labels": "a.json"}, *(mouse | other for other in others)])
    trials = lab.table("trials").set_index("recording")
    assert trials.f1["mouse"] > 0.8
    assert np.isnan(trials.f1["fast"])
    assert "cut.tif is truncated" in trials.reason["cut"]
    assert (
        len(chomp.load(lab.results).trial(1, 0).found["chomp"]["dff"].T) == trials.n_found["fast"]
    )


def test_a_setting_reruns_only_the_stages_after_it(lab, mouse):
    assert run(lab, [mouse]) == STAGES
    assert run(lab, [mouse | {"labels": "a.json"}]) == []
    assert run(lab, [mouse | {"name": "renamed"}], nwb=True) == []
    assert run(lab, [mouse], confidence=0.5) == STAGES[3:]
    assert run(lab, [mouse | {"diameter": 9}]) == STAGES[1:]
    assert run(lab, [mouse], threshold=2) == STAGES[1:]
    assert run(lab, [mouse], max_shift=3) == STAGES


def test_outputs_are_current_and_what_people_changed_there_is_kept(lab, mouse):
    def write(*recordings, **method):
        axes, methods = {"scene.recording": list(recordings)}, [{"name": "chomp", **method}]
        return lab.write(task="recording", n_trials=1, scene={}, axes=axes, methods=methods)

    def confidence():
        with CellsFile(outputs / "mouse/cells.h5") as results:
            assert results.name == "mouse"
            return results.settings["confidence"]

    outputs, twin = lab.results / "outputs", mouse | {"name": "twin"}
    for settings in {"confidence": 0.5}, {}:
        write(mouse, twin, **settings).run()  # the stages, more quickly than Snakemake would
    overview = "results/study/small/recordings.html"
    assert write(mouse, twin).rules_run(overview) == ["export_cells", "overview"]
    assert "twin/report.html" in (lab.folder / overview).read_text()
    for name in "mouse", "twin":
        (outputs / name / "suite2p/plane0/iscell.npy").write_text("curated")
        (outputs / name / "notes.txt").write_text("notes")

    wanted = [f"results/study/small/{name}" for name in ("outputs/mouse/cells.h5", "trials.csv")]
    shutil.rmtree(".snakemake")
    output = write(mouse, confidence=0.5).chomp_run("study.yaml", *wanted)
    assert confidence() == 0.5 and output.count("Set aside in") == 2
    assert not (outputs / "twin/cells.h5").exists()
    for name in "mouse", "twin":
        assert (outputs / name / "set-aside-1/suite2p/plane0/iscell.npy").read_text() == "curated"
        assert (outputs / name / "notes.txt").read_text() == "notes"
    assert lab.rules_run(*wanted) == []


def test_simulated_movies_are_scored_against_their_truth(lab):
    methods = [{"name": "chomp", "export": False}]
    lab.write(task="recording", n_trials=2, scene={"simulation": SMALL}, methods=methods).run()
    trials = lab.table("trials")
    assert trials.f1.mean() > 0.8
    assert trials.trace_correlation.min() > 0.8
    assert trials.trace_correlation.nunique() == 2


def test_a_scene_needs_one_movie(lab):
    with pytest.raises(ValueError, match="either a recording or a simulation"):
        lab.write(task="recording", scene={}).plan()

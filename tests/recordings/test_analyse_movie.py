import warnings

import numpy as np
import pandas as pd
import pytest

import chomp
from chomp.imaging.scores import score_cells

SCENE = {"field_shape": (80, 96), "n_frames": 500, "n_cells": 16, "photons": 4, "seed": 1}
SMALL = {"field_shape": (48, 64), "n_frames": 240, "n_cells": 6, "photons": 10}


def analyse(movie, **settings):
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        found = chomp.analyse_movie(movie, frame_rate=10, diameter=10, **settings)
    assert [str(each.message) for each in issued] == found.warnings
    return found


def figures(**flaws):
    """Return F1, and the medians of each trace's correlation, scale and number of events."""
    truth = chomp.simulate_movie(**SCENE, **flaws)
    found = analyse(truth[:])
    scores, kept = score_cells(truth.locations, found.cells.locations), ~found.cells.motion.outlying
    pairs = [
        (truth.calcium[kept, true], found.traces.dff[kept, cell])
        for true, cell in scores.matches
        if truth.spikes[:, true].any()
    ]
    correlation = np.median([np.corrcoef(*pair)[0, 1] for pair in pairs])
    scale = np.median([np.polyfit(*pair, 1)[0] for pair in pairs])
    return scores.f1, correlation, scale, np.median(found.to_frame()["n_events"])


@pytest.fixture(scope="module")
def flawless():
    return figures()


@pytest.mark.parametrize(
    "flaws",
    [
        {"local_motion": 2, "max_shift": 3},
        {"scan_offset": 4},
        {"flash_interval": 100, "saturated_frames": 1},
        {"gain_step": 1.4, "dark_level": 8000},
        {"missing_border": 3},
    ],
    ids=str,
)
def test_flaws_cost_little(flawless, flaws):
    f1, correlation, scale, n_events = figures(**flaws)
    assert f1 > flawless[0] - 0.05
    assert correlation > flawless[1] - 0.06
    assert scale == pytest.approx(flawless[2], rel=0.15)
    assert n_events <= 1.25 * flawless[3] + 1


def test_trials_are_named_and_their_joins_hold_no_events(tmp_path):
    movie = chomp.simulate_movie(**SCENE | {"n_frames": 800})[:]
    trials = [movie[start : start + 40] for start in range(0, 800, 80)]
    named, unnamed = analyse(trials, trials=True, out=tmp_path), analyse(trials)
    events = pd.read_csv(tmp_path / "events.csv")
    np.testing.assert_array_equal(events["trial"], events["frame"] // 40)
    np.testing.assert_allclose(events["time_in_trial_s"], events["frame"] % 40 / 10)
    counts = np.bincount(events["frame"] % 40, minlength=40)
    assert counts[[0, -1]].max() <= counts[1:-1].max()
    np.testing.assert_array_equal(unnamed.spikes.spikes, named.spikes.spikes)
    assert any("parts join" in message for message in unnamed.warnings)


def test_the_parts_of_a_continuous_recording_are_as_one():
    movie = chomp.simulate_movie(**SMALL)[:]
    whole, parts = analyse(movie), analyse(np.split(movie, 8))
    np.testing.assert_array_equal(parts.spikes.spikes, whole.spikes.spikes)
    assert not parts.warnings


def test_every_plane_of_a_volume_is_analysed_as_it_would_be_alone(tmp_path):
    planes = [chomp.simulate_movie(**SMALL, seed=seed)[:] for seed in (1, 2)]
    planes[1][100] = 5000
    volume = analyse(np.stack(planes, axis=1), axes="TZYX", out=tmp_path / "out")
    np.testing.assert_array_equal(volume.planes[1].traces.dff, analyse(planes[1]).traces.dff)
    assert volume.warnings[0].startswith("Plane 1: Left out 1 outlying frame")
    table = pd.read_csv(tmp_path / "out/cells.csv")
    assert table["plane"].tolist() == volume.to_frame()["plane"].tolist()
    assert set(table["plane"]) == {0, 1}
    volume.save(tmp_path / "copy.h5")
    assert chomp.load(tmp_path / "copy.h5").to_frame().equals(volume.to_frame())
    with (
        chomp.CellsFile(tmp_path / "copy.h5") as results,
        pytest.raises(ValueError, match="planes"),
    ):
        results["dff"]


def test_one_channel_aligns_and_all_give_traces():
    green, red = (chomp.simulate_movie(**SMALL, max_shift=3, resting_light=n) for n in (1, 3))
    movie = np.stack([green[:], 500 + red[:]], axis=1)
    movie[60, 0] = 3000
    found = analyse(movie, axes="TCYX", channel=0, align_channel=1, exclude="0-4")
    np.testing.assert_array_equal(found.cells.shifts[5:], chomp.register(movie[5:, 1]).shifts)
    assert np.flatnonzero(np.isnan(found.traces.dff[:, 0])).tolist() == [0, 1, 2, 3, 4, 60]
    assert found.channels[1].dark_level == pytest.approx(500, abs=1.5)
    assert (
        np.corrcoef(found.channels[1].dff[61:].ravel(), found.traces.dff[61:].ravel())[0, 1] > 0.5
    )


def test_outlines_may_be_cells_or_a_label_image():
    movie = chomp.simulate_movie(**SMALL)[:]
    cells = analyse(movie).cells[[2, 0]]
    np.testing.assert_array_equal(analyse(movie, rois=cells).cells.locations, cells.locations)
    labels = np.zeros(movie.shape[1:], int)
    labels[10:18, 20:28] = 7
    assert analyse(movie, rois=labels).cells.names.tolist() == ["7"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"treshold": 2}, "no setting `treshold`"),
        ({"dark_level": np.nan}, "`dark_level` should be a finite number"),
        ({"nwb": True}, "as `out`"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        analyse(np.zeros((50, 40, 40)), **settings)

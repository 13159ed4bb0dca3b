"""What the results draw of themselves."""

import io

import numpy as np
import pytest

import chomp


@pytest.fixture(scope="module")
def analysis(known, tmp_path_factory):
    return chomp.load(known.write(tmp_path_factory.mktemp("plots")))


def test_cells_are_outlined_where_they_lie(known, analysis):
    active, silent = analysis.cells.plot().axes[0].collections
    assert (len(active.get_paths()), len(silent.get_paths())) == (15, 5)
    top, left = known.corners[19] - 0.5
    assert silent.get_paths()[-1].get_extents().bounds == (left, top, 3, 3)


def test_traces_are_stacked_against_time(known, analysis):
    axes = analysis.traces.plot().axes[0]
    times, values = axes.lines[3].get_data()
    np.testing.assert_allclose(times, np.arange(known.n_frames) / known.rate)
    np.testing.assert_allclose(values - axes.get_yticks()[3], analysis.traces.dff[:, 3], atol=1e-5)


def test_an_analysis_marks_each_cells_events(known, analysis):
    marks = [line for line in analysis.plot().axes[1].lines if line.get_marker() == "|"]
    assert set(known.spike_frames[4] / known.rate) <= set(marks[4].get_xdata())


def test_no_cells_can_be_drawn(known, tmp_path):
    empty = chomp.load(known.write(tmp_path, (0,)))
    for result in (empty, empty.cells, empty.traces):
        picture = io.BytesIO()
        result.plot().savefig(picture, format="png", dpi=30)
        assert picture.getvalue().startswith(b"\x89PNG")

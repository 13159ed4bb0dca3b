from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import chomp
from chomp.imaging.scores import score_cells
from chomp.simulation.movies import simulate_movie

FIELD = (64, 90)
NO_PIXELS = np.empty((0, 2), int)


def find(movie, **settings):
    return chomp.find_cells(movie, frame_rate=10, shifts=np.zeros((len(movie), 2)), **settings)


def correlations(truth, movie, cells):
    """Return the correlation with the true calcium of each cell that fires often enough."""
    traces = chomp.extract_traces(movie, cells).fluorescence
    matches = score_cells(truth.locations, cells.locations).matches
    busy = [(true, found) for true, found in matches if truth.spikes[:, true].sum() >= 3]
    return np.array([np.corrcoef(truth.calcium[:, a], traces[:, b])[0, 1] for a, b in busy])


def disc(name, centre, radius):
    return chomp.Roi(name, np.argwhere(np.hypot(*(np.indices(FIELD).T - centre).T) <= radius))


@pytest.fixture(scope="module")
def truth():
    return simulate_movie(field_shape=FIELD, n_frames=800, n_cells=18, photons=50, seed=4)


@pytest.fixture(scope="module")
def movie(truth):
    return truth[:]


@pytest.fixture(scope="module")
def cells(movie):
    return find(movie)


@pytest.mark.parametrize(("radius", "typical"), [(3, 0.8), (5, 0.93), (6.5, 0.93)])
def test_outlines_keep_their_order_names_and_pixels_and_are_demixed(truth, movie, radius, typical):
    rois = [disc(f"cell {n}", centre, radius) for n, centre in enumerate(truth.locations)]
    cells = find(movie, rois=rois)
    assert cells.names.tolist() == [roi.name for roi in rois]
    for given, kept in zip(rois, cells.rois(), strict=True):
        np.testing.assert_array_equal(kept.pixels, given.pixels)
    assert np.median(correlations(truth, movie, cells)) > typical


def test_rejecting_a_cell_changes_nothing_about_the_others(movie, cells):
    kept = np.arange(len(cells)) != 1
    expected = chomp.extract_traces(movie, cells).dff[:, kept]
    for fewer in cells[kept], find(movie, rois=cells[kept].rois()), find(movie, rois=cells[kept]):
        for name in "names", "locations", "scores", "active":
            np.testing.assert_array_equal(getattr(fewer, name), getattr(cells, name)[kept])
        assert (fewer.masks != cells.masks[kept]).nnz == 0
        np.testing.assert_allclose(chomp.extract_traces(movie, fewer).dff, expected, atol=1e-4)


def test_a_click_outlines_the_source_under_it_or_else_the_mean(movie, cells):
    distances = np.linalg.norm(np.indices(FIELD).T[:, :, None] - cells.locations, axis=3).min(2).T
    empty = np.array(np.unravel_index(distances[8:-8, 8:-8].argmax(), (48, 74))) + 8
    clicks = [
        chomp.Roi("on a cell", NO_PIXELS, location=cells.locations[0] + (1, -1)),
        chomp.Roi("on nothing", NO_PIXELS, location=empty),
        chomp.Roi("in a corner", NO_PIXELS, location=np.subtract(FIELD, 0.6)),
    ]
    more = find(movie, rois=cells[1:].rois() + clicks)
    assert (more.masks[:-3] != cells.masks[1:]).nnz == 0
    assert (more[-3].masks != cells[0].masks).nnz == 0
    np.testing.assert_allclose(more.locations[-2], empty, atol=0.5)
    assert more.active[-3:-1].tolist() == [True, False]
    assert np.isfinite(chomp.extract_traces(movie, more).dff).all()


def test_outlines_on_an_image_and_no_outlines(movie, cells):
    flat = chomp.find_cells(np.zeros(FIELD), rois=[disc("only", (20, 30), 7)])
    assert flat.diameter == pytest.approx(14, abs=0.5)
    assert flat.to_frame()[["name", "row", "column"]].to_numpy().tolist() == [["only", 20, 30]]
    assert len(find(movie, rois=[])) == 0


def test_cells_are_selected_like_an_array(cells):
    assert cells[[3, 0]].names.tolist() == ["3", "0"]
    assert cells[-1].names.tolist() == [str(len(cells) - 1)]
    assert cells[cells.active].active.all()
    assert cells[:0].unreported.shape[0] == cells.unreported.shape[0] + len(cells)
    assert len(cells[[]]) == 0
    assert len(repr(cells)) < 500
    with pytest.raises(IndexError):
        cells[len(cells)]


@pytest.mark.parametrize(
    ("rois", "message"),
    [
        ([chomp.Roi("a", [[0, 90]])], "'a' reaches outside the field of 64 × 90"),
        ([chomp.Roi("a", [[0, 0.5]])], "whole"),
        ([chomp.Roi("a", [[1, 1], [1, 1]])], "twice"),
        ([chomp.Roi("a", [[1, 1]], weights=[0])], "positive weight"),
        ([chomp.Roi("a", [])], "neither pixels nor a location"),
        ([chomp.Roi("a", [], location=(np.nan, 1))], "outside"),
        ([chomp.Roi("a", [[1, 1]]), chomp.Roi("a", [[2, 2]])], "2 outlines are named 'a'"),
        (np.ones(FIELD, int), "list of chomp.Roi"),
    ],
)
def test_a_bad_outline_is_named(movie, rois, message):
    with pytest.raises(ValueError, match=message):
        find(movie, rois=rois)


def test_an_active_process_across_a_cell_is_demixed_but_not_reported(truth, movie, rng):
    cell = truth.spikes.sum(axis=0).argmax()
    rows, columns = np.indices(FIELD) - truth.locations[cell][:, None, None]
    process = np.exp(-((rows - 4) ** 2) / 2 - (columns - 3) ** 4 / 5000)
    course = np.convolve(rng.random(800) < 0.02, 0.85 ** np.arange(40))[:800]
    crossed = movie + 150 * course[:, None, None] * process
    cells = find(crossed, diameter=10)
    assert score_cells(truth.locations, cells.locations).precision == 1
    nearest = np.hypot(*(cells.locations - truth.locations[cell]).T).argmin()
    bare = replace(cells, unreported=cells.masks[:0], surrounds=0 * cells.surrounds)
    leak, bare_leak = (
        np.corrcoef(course, trace - np.polyval(np.polyfit(own, trace, 1), own))[0, 1]
        for each in (cells, bare)
        for trace, own in [
            (chomp.extract_traces(crossed, each).dff[:, nearest], truth.calcium[:, cell])
        ]
    )
    assert abs(leak) < 0.4 < abs(bare_leak)


def test_surrounds_take_out_halos_and_leave_clean_movies_alone(truth, movie, cells):
    assert cells.surrounds.any(axis=(1, 2)).mean() < 0.4
    light = (truth.calcium @ truth.masks).reshape(movie.shape)
    hazy = movie + 3 * ndimage.gaussian_filter(light, (0, 5, 5))
    found = find(hazy, rois=cells)
    with_them, without = (
        1 - correlations(truth, hazy, each) ** 2
        for each in (found, replace(found, surrounds=0 * found.surrounds))
    )
    assert with_them.mean() < 0.9 * without.mean()

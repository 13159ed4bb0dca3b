import numpy as np
import pytest
from scipy import sparse

import chomp
from chomp.imaging.background import Background
from chomp.imaging.demixing import Demixer
from chomp.imaging.motion import Registration
from chomp.imaging.results import Cells
from chomp.simulation.movies import simulate_movie

FIELD = (48, 70)


def true_cells(truth, movie):
    n_cells = len(truth.locations)
    return Cells(
        locations=truth.locations,
        masks=sparse.csr_array(truth.masks / truth.masks.max(axis=1).toarray()[:, None]),
        scores=np.ones(n_cells),
        active=truth.active,
        motion=Registration.rigid(truth.shifts),
        frame_rate=10,
        diameter=10,
        mean_image=movie.mean(axis=0),
        score_images=np.zeros((3, *FIELD)),
        basis=np.ones((1, 3, 3)),
    )


def test_demixing_is_least_squares(rng):
    masks = simulate_movie(field_shape=FIELD, n_frames=10, n_cells=20).masks
    image = rng.normal(size=FIELD).astype(np.float32)
    design = sparse.vstack([masks, Background(FIELD, 10).images()]).toarray().T
    demixer = Demixer(masks, FIELD, 10)
    amplitudes, _ = demixer.solve(demixer.project(image)[None].astype(float))
    np.testing.assert_allclose(
        amplitudes[0], np.linalg.lstsq(design, image.ravel())[0][:20], atol=1e-5
    )


@pytest.mark.parametrize("changes", [{}, {"max_shift": 3}, {"bleaching": 0.3}], ids=str)
def test_traces_are_free_of_neighbours_and_neuropil(changes):
    truth = simulate_movie(field_shape=FIELD, n_frames=900, n_cells=20, photons=200, **changes)
    movie = truth[:]
    traces = chomp.extract_traces(movie, true_cells(truth, movie))
    fires = truth.spikes.sum(axis=0) >= 3
    correlations = np.corrcoef(truth.calcium.T[fires], traces.dff.T[fires]).diagonal(fires.sum())
    assert correlations.min() > 0.9
    assert np.median(correlations) > 0.96
    assert traces.dff[:, ~truth.active].std(axis=0).max() < 0.25 * np.median(
        traces.dff.std(axis=0)[fires]
    )


def test_traces_are_in_the_movies_units_and_dff_is_a_fraction(rng):
    truth = simulate_movie(field_shape=FIELD, n_frames=300, n_cells=1)
    disc = truth.masks.toarray().reshape(FIELD) > 0
    own = np.where(np.arange(300) // 10 == 12, 90.0, 30.0)
    movie = 10 + own[:, None, None] * disc + rng.normal(0, 0.01, (300, *FIELD))
    fields = vars(true_cells(truth, movie)) | {"masks": sparse.csr_array(1.0 * disc.reshape(1, -1))}
    traces = chomp.extract_traces(movie, Cells(**fields), dark_level=0)
    np.testing.assert_allclose(traces.fluorescence[:, 0], own, atol=0.02)
    np.testing.assert_allclose(traces.neuropil, 10, atol=0.02)
    np.testing.assert_allclose(traces.dff[:, 0], (own - 30) / 40, atol=0.002)
    with pytest.raises(ValueError, match="belong to a movie of shape"):
        chomp.extract_traces(movie[1:], Cells(**fields))


@pytest.fixture(scope="module")
def moving():
    truth = simulate_movie(field_shape=FIELD, n_frames=400, n_cells=10, photons=8, max_shift=3)
    movie = truth[:]
    return movie, true_cells(truth, movie)


@pytest.mark.parametrize(("gain", "offset"), [(1, 100), (25, 8000), (0.01, -3)])
def test_dff_does_not_depend_on_the_detector_or_channel(moving, gain, offset):
    movie, cells = moving
    plain, other = (chomp.extract_traces(m, cells) for m in (movie, offset + gain * (1.0 * movie)))
    assert plain.dark_level == pytest.approx(0, abs=0.6)  # of 8 photons
    assert (other.dark_level - offset) / gain == pytest.approx(plain.dark_level, abs=0.01)
    np.testing.assert_allclose(other.dff, plain.dff, atol=0.003)


def test_without_shot_noise_the_dark_level_is_the_darkest_and_the_user_is_told(moving, rng):
    cells = moving[1]
    movie = 50 + cells.mean_image + rng.normal(0, 0.1, moving[0].shape)
    with pytest.warns(UserWarning, match="darkest pixels"):
        traces = chomp.extract_traces(movie, cells)
    assert traces.dark_level == pytest.approx(50 + cells.mean_image.min(), abs=0.3)


def test_a_cell_where_the_movie_is_missing_has_no_trace(moving):
    movie, cells = moving[0].astype(float), moving[1]
    movie[:, cells.masks[[0]].toarray().reshape(FIELD) > 0] = np.nan
    with pytest.warns(UserWarning, match="no trace: 0."):
        traces = chomp.extract_traces(movie, cells)
    assert np.isnan(traces.dff).all(axis=0).tolist() == [True] + [False] * 9


def test_cells_with_one_outline_are_named(moving):
    with pytest.warns(UserWarning, match="same outline.*: 3 and 3"):
        chomp.extract_traces(moving[0], moving[1][[0, 3, 3]])

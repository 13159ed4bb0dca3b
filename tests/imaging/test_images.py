import numpy as np
import pytest
import tifffile
from scipy import ndimage, sparse

import chomp
from chomp.imaging import network
from chomp.imaging.footprints import Footprint
from chomp.imaging.grid import Grid
from chomp.imaging.scores import score_cells
from chomp.io.regions import read_centres
from chomp.simulation.movies import simulate_movie
from chomp.simulation.tissue import simulate_tissue


def resting(diameter=10, n_cells=None, field_shape=(120, 150)):
    """Return a mean image from the movies' simulator, which the network was not trained on."""
    if n_cells is None:
        n_cells = int(0.2 * np.prod(field_shape / np.broadcast_to(diameter, 2)))
    truth = simulate_movie(
        field_shape=field_shape, n_frames=10, n_cells=n_cells, diameter=diameter, photons=100
    )
    return truth[:].mean(axis=0), truth.locations


@pytest.mark.parametrize("diameter", [6, 10, 20, (5, 10), (18, 9)], ids=str)
def test_an_image_gives_its_cells_and_their_size(diameter):
    image, locations = resting(diameter)
    cells = chomp.find_cells(image)
    np.testing.assert_allclose(cells.cell_size, np.broadcast_to(diameter, 2), rtol=0.12)
    assert score_cells(locations, cells.locations, max_distance=3).f1 >= 0.95
    assert not cells.active.any()
    assert cells.warnings == ()


@pytest.mark.parametrize("diameter", [5, 7, 10, (5, 10)], ids=str)
def test_oblong_pixels_are_noticed_whichever_width_is_given(diameter):
    image, _ = resting((5, 10))
    cells = chomp.find_cells(image, diameter=diameter)
    np.testing.assert_allclose(cells.cell_size, (5, 10), rtol=0.12)


@pytest.mark.parametrize("diameter", [6, 24])
def test_a_diameter_that_is_far_off_is_used_with_a_warning(diameter):
    image, _ = resting(12)
    with pytest.warns(UserWarning, match=rf"look about 1[12].* but `diameter` is {diameter};"):
        cells = chomp.find_cells(image, diameter=diameter)
    assert cells.diameter == diameter
    assert len(cells.warnings) == 1


def test_a_few_cells_far_from_the_middle_are_measured():
    image, locations = resting(7, n_cells=4, field_shape=(50, 50))
    background, _ = resting(7, n_cells=0, field_shape=(50, 600))
    background[:, :50] = image
    cells = chomp.find_cells(background)
    assert cells.diameter == pytest.approx(7, rel=0.15)
    assert score_cells(locations, cells.locations).recall == 1


@pytest.mark.parametrize("grain", [0, 1, 2, 4])
def test_a_texture_holds_no_cells(rng, grain):
    image = ndimage.gaussian_filter(rng.normal(size=(256, 256)), grain)
    assert len(chomp.find_cells(image, diameter=10)) <= 2


@pytest.mark.parametrize("shape", [(3, 3), (4, 90), (64, 64)], ids=str)
def test_a_flat_image_has_no_cells_and_says_that_it_has_no_diameter(shape):
    with pytest.warns(UserWarning, match="give `diameter`"):
        assert len(chomp.find_cells(np.full(shape, 9, np.uint8))) == 0


@pytest.mark.parametrize("level", [0, 1000, np.nan])
def test_blank_borders_hold_no_cells_and_hide_none(rng, level):
    image, locations = resting()
    padded = level + rng.normal(0, 0.01, np.add(image.shape, (30, 45)))
    padded[30:, 20:-25] = image
    found = chomp.find_cells(padded).locations - (30, 20)
    assert np.all((found >= 0) & (found < image.shape))
    assert score_cells(locations, found).f1 >= 0.97


def test_a_higher_threshold_keeps_the_best_cells():
    image = simulate_tissue(np.random.default_rng(2), 200, (9, 9)).image
    usual, strict = (chomp.find_cells(image, diameter=9, threshold=value) for value in (1, 4))
    assert 0 < len(strict) < len(usual)
    np.testing.assert_array_equal(strict.locations, usual.locations[: len(strict)])
    assert min(usual.scores.min(), strict.scores.min()) >= 1


@pytest.mark.parametrize(("side", "stride", "dilation"), [(6, 2, 1), (3, 1, 3), (1, 1, 1)])
def test_a_layer_is_a_correlation(rng, side, stride, dilation):
    image, weights = rng.normal(size=(40, 22, 3)), rng.normal(size=(side, side, 3, 2))
    spread = np.zeros((dilation * (side - 1) + 1,) * 2 + (3, 2))
    spread[::dilation, ::dilation] = weights
    expected = [
        sum(
            ndimage.correlate(image[..., n], spread[..., n, out], mode="constant") for n in range(3)
        )
        for out in range(2)
    ]
    expected = np.stack(expected, axis=-1)[stride - 1 :: stride, stride - 1 :: stride] + 1
    actual = network._convolve(image, weights, np.ones(2), stride, dilation)
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_a_grid_keeps_light_and_places(rng):
    grid = Grid.for_cells((50, 61), np.array([16, 32]), block=2)
    image = rng.random((50, 61)).astype(np.float32)
    expected = image[:, :60].reshape(25, 2, 15, 4).mean(axis=(1, 3))
    np.testing.assert_allclose(grid.shrink(image), expected, rtol=1e-5)
    as_mask = grid.shrink_masks(sparse.csr_array(image.reshape(1, -1)))
    np.testing.assert_allclose(as_mask.toarray().reshape(25, 15), expected, rtol=1e-5)
    blocks = image[:, :60].reshape(1, 25, 2, 30, 2).mean(axis=(2, 4))
    np.testing.assert_allclose(grid.shrink_bins(blocks, 2)[0], expected, rtol=1e-5)

    core = np.pad(np.ones((3, 3), bool), 2)
    footprint = Footprint(np.s_[4:11, 5:12], core.astype(np.float32), core)
    pixels = np.argwhere(grid.enlarge_masks([footprint]).toarray().reshape(50, 61))
    np.testing.assert_allclose(grid.from_field(pixels.mean(axis=0)), footprint.centre)


def test_other_laboratories_fields(real_data):
    scores = []
    for path in sorted(real_data.glob("fields/*.tif")):
        labels = read_centres(path.with_suffix(".regions.json"), (512, 512))
        scores.append(score_cells(labels, chomp.find_cells(tifffile.imread(path)).locations).f1)
    assert len(scores) == 8
    assert min(scores) >= 0.45
    assert np.mean(scores) >= 0.58

import numpy as np
import pytest

import chomp
from chomp.deconvolution.scores import coverage, relative_error
from chomp.simulation.compressive import random_projections, simulate_compressive

TOLD = {"transition": 0.95, "noise_std": 0.01}


@pytest.fixture
def small(rng):
    sizes = {"first_sparsity": 5, "sparsity": 1, "n_first_measurements": 25, "n_measurements": 15}
    return simulate_compressive(rng, n_frames=50, n_states=30, **sizes)


@pytest.mark.parametrize("told", [TOLD, {}])
def test_thirty_measurements_recover_the_example_of_the_talk(rng, told):
    scene = simulate_compressive(rng, n_measurements=30)
    found = chomp.deconvolve_compressed(scene.measurements, scene.matrices, **told)
    assert relative_error(found.denoised, scene.states) <= 0.05
    assert coverage(found.denoised_lower, found.denoised_upper, scene.states) >= 0.8
    assert found.transition == pytest.approx(0.95, abs=0.005)
    assert found.noise_std == pytest.approx(0.01, rel=0.15)
    events = found.events
    true = scene.innovations[events["frame"], events["trace"]]
    assert coverage(events["amplitude_lower"], events["amplitude_upper"], true) >= 0.8


def test_each_state_can_have_its_own_transition(rng, calcium):
    parts = [
        calcium(400, 6, transition, seed, noise_std=0.05)
        for seed, transition in enumerate([0.8, 0.95])
    ]
    measured = random_projections(rng, np.hstack([part.traces for part in parts]), 8)
    found = chomp.deconvolve_compressed(*measured, transition="diagonal", signed=False)
    assert found.transition == pytest.approx(np.repeat([0.8, 0.95], 6), abs=0.03)


@pytest.mark.parametrize(("gain", "scale"), [(1, 1e4), (1e-3, 1), (50, 1e-6)])
def test_results_follow_the_units(small, gain, scale):
    plain = chomp.deconvolve_compressed(small.measurements, small.matrices)
    found = chomp.deconvolve_compressed(
        [gain * scale * y for y in small.measurements], [gain * a for a in small.matrices]
    )
    np.testing.assert_allclose(found.denoised / scale, plain.denoised, atol=1e-5)


def test_nan_is_a_missing_measurement(small):
    ys, matrices = [y.copy() for y in small.measurements], list(small.matrices)
    ys[3][:4], ys[20][:] = np.nan, np.nan
    found = chomp.deconvolve_compressed(ys, matrices, **TOLD)
    ys[3], matrices[3], ys[20], matrices[20] = ys[3][4:], matrices[3][4:], [], np.empty((0, 30))
    np.testing.assert_array_equal(
        found.denoised, chomp.deconvolve_compressed(ys, matrices, **TOLD).denoised
    )
    assert relative_error(found.denoised, small.states) < 0.15


def test_zeros_give_zeros(small):
    found = chomp.deconvolve_compressed([0 * y for y in small.measurements], small.matrices)
    assert not found.denoised.any()
    assert found.events.empty


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"matrices": []}, "one matrix for each frame"),
        (
            {"measurements": [np.ones(3)] * 50},
            r"measurements\[0\] and matrices\[0\] must be shaped",
        ),
        ({"transition": 1.2}, "must not grow"),
        ({"transition": np.ones(3)}, r"shaped \(30,\)"),
        ({"transition": "full"}, "'diagonal'"),
        ({"sparsity": [1, 2]}, "a number or 50 numbers"),
        ({"noise_std": -1}, "`noise_std` must be positive"),
    ],
)
def test_bad_arguments_are_named(small, change, message):
    arguments = {"measurements": small.measurements, "matrices": small.matrices} | change
    with pytest.raises(ValueError, match=message):
        chomp.deconvolve_compressed(**arguments)


@pytest.mark.parametrize(
    ("shape", "message"), [((3, 10, 6000), "limit is 5,000"), ((500, 1000, 4000), "fewer frames")]
)
def test_too_large_a_problem_is_refused_before_its_matrices_are_read(shape, message):
    with pytest.raises(ValueError, match=message):
        chomp.deconvolve_compressed(np.zeros(shape[:2]), np.broadcast_to(np.nan, shape))


def test_many_states_are_learnt_without_the_help_of_rough_solutions(rng):
    sizes = {"first_sparsity": 50, "sparsity": 10, "n_first_measurements": 200}
    scene = simulate_compressive(rng, n_frames=10, n_states=500, n_measurements=80, **sizes)
    found = chomp.deconvolve_compressed(scene.measurements, scene.matrices)
    assert relative_error(found.denoised, scene.states) < 0.1
    assert found.noise_std == pytest.approx(0.01, rel=0.2)
    assert found.transition == pytest.approx(0.95, abs=0.005)

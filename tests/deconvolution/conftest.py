import numpy as np
import pytest

from chomp.deconvolution.response import time_constant
from chomp.simulation.calcium import simulate_calcium


@pytest.fixture(scope="session")
def calcium():
    """Simulate traces at 30 Hz, with spikes of height 1 at 0.02 a frame."""

    def simulate(n_frames=3000, n_traces=1, transition=0.95, seed=0, **settings):
        return simulate_calcium(
            np.random.default_rng(seed),
            n_frames=n_frames,
            n_traces=n_traces,
            decay_time_s=time_constant(transition, 30),
            **settings,
        )

    return simulate

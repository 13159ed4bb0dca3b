import numpy as np
import pytest
from scipy.signal import lfilter


@pytest.fixture(scope="session")
def calcium():
    """Make traces with spikes of height 1 at 0.02 a frame, shaped (frames, traces)."""

    def simulate(n_frames, n_traces, noise_std=0.2, seed=0):
        rng = np.random.default_rng(seed)
        spikes = rng.random((n_frames, n_traces)) < 0.02
        return lfilter([1], [1, -0.95], spikes, axis=0) + rng.normal(0, noise_std, spikes.shape)

    return simulate

"""Simulate the two sources of the CHOMP paper's Figure 2."""

from dataclasses import replace

import numpy as np

from chomp.localisation.pursuit.cumulants import cumulants
from chomp.plots.papers.figure2 import draw_figure2
from chomp.plots.values import plotted_values
from chomp.simulation.scenes import simulate
from chomp.studies.figures.declared import Drawn
from chomp.studies.figures.looks import Looks
from chomp.studies.results import SweepResults

_N_PIXELS, _N_FRAMES, _CENTRES = 41, 20_000, np.array([10, 30])
_ORDERS = (1, 2, 3, 4)


def figure2(results: SweepResults, looks: Looks) -> Drawn:
    """Draw the two sources from the study's seed; the sweep's own trials play no part."""
    skewness = np.array([2.0, 0.0])
    scene = replace(
        simulate(seed=results.seed, field_shape=(_N_PIXELS,), n_sources=2, n_frames=_N_FRAMES),
        locations=_CENTRES[:, None],
        signal_mean=np.array([3.0, 0.0]),
        signal_variance=np.array([1.0, 3.0]),
        signal_skewness=skewness,
        signal_excess_kurtosis=1.5 * skewness**2,  # that of a gamma distribution
        noise_map=np.full(_N_PIXELS, 0.2),
    )
    frames, radius = scene.frames(), scene.basis.shape[1] // 2
    taken = cumulants(frames, scene.basis, order=max(_ORDERS), keep_covariance=False)
    tensors = [taken.tensor(order)[_CENTRES - radius] for order in _ORDERS]
    figure = draw_figure2(frames, list(_CENTRES), radius, tensors)
    return Drawn(figure, plotted_values(figure))

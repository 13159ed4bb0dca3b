"""Judge how far the background is from flat, and so how little a source's mean can be trusted."""

import numpy as np

from chomp.localisation.levels import MAD_TO_STD, densest_value
from chomp.localisation.patches import PatchOperator

_FEWEST_PIXELS = 32
_CLUSTER_RADIUS = 6.0
_LEAST_CLUSTER_SHARE = 0.1
_LEAST_EXCESS = 2.5  # sources too weak to find can pass for this much
_MOST_EXCESS = 10.0  # beyond it, the cluster fills its radius
_N_PROBES = 1024


def texture(means: np.ndarray, operator: PatchOperator) -> float:
    """Return how many times more the background varies along the atoms than noise would make it.

    ``means`` are the pixels', in standard errors, or NaN. On a flat background they cluster
    sharply, and sources only add outliers.
    """
    known = means[~np.isnan(means)]
    if len(known) < _FEWEST_PIXELS:
        return 1.0
    deviations = np.nan_to_num(means - densest_value(known, 1.0))
    distances = np.abs(deviations[~np.isnan(means)])
    near = distances[distances < _CLUSTER_RADIUS]
    is_cluster = len(near) > _LEAST_CLUSTER_SHARE * len(known)
    excess = (MAD_TO_STD * np.median(near)) ** 2 if is_cluster else np.inf
    if excess < _LEAST_EXCESS:
        return 1.0
    variance = np.mean(distances**2)
    if excess > _MOST_EXCESS:
        # No flat part is left to go by, so allow for the worst: texture shaped like an atom.
        return float(variance * len(operator.taps))
    corners = operator.corners[:: -(-operator.n_positions // _N_PROBES)]
    along_atoms = deviations[corners[:, None] + operator.taps] @ operator.atoms.T
    return float(excess * max(np.mean(along_atoms**2, axis=0).max() / variance, 1))

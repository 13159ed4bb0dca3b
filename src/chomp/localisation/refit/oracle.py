"""The bound on refit: its score, told the truth about all other sources. For scoring only."""

import numpy as np
from numpy.typing import ArrayLike

from chomp.chunks import Frames, as_frames
from chomp.localisation.covariance import LaggedProducts
from chomp.localisation.patches import PatchOperator
from chomp.localisation.refit.calibration import Calibration
from chomp.localisation.refit.detection import Detection
from chomp.localisation.refit.false_alarms import score_threshold
from chomp.localisation.refit.localise_refit import check_noise_map, ranked
from chomp.localisation.refit.search import Search
from chomp.localisation.screening import screen
from chomp.localisation.sources import Sources

_FALSE_ALARM_RATE = 0.05  # refit's default


def localise_oracle(
    frames: Frames | ArrayLike, basis: ArrayLike, true_locations: ArrayLike, *, noise_std: ArrayLike
) -> Sources:
    """Score each position given the true sources other than itself, and keep as many as those."""
    frames = as_frames(frames)
    operator = PatchOperator(basis, frames.shape[1:])
    true_positions = operator.positions(true_locations)
    read = screen(frames, operator, lambda: (LaggedProducts(operator, frames.shape[0]),))
    moments = read.sums[0].moments(read.seen, read.background.flatten(read.seen.mean))
    search = Search(moments, operator, np.arange(operator.n_positions))
    calibration = Calibration(moments, operator, check_noise_map(noise_std, operator.field_shape))
    search.choose(true_positions)
    calibration.refine(search)
    calibration.apply(search)
    threshold = score_threshold(operator, moments.n_samples, _FALSE_ALARM_RATE)
    n_clear = np.count_nonzero(search.scores()[true_positions] > threshold)
    if len(true_positions) > 2 * n_clear:  # as in `Detection.resize`
        calibration.apply_to_faint(search, len(true_positions) * operator.n_atoms)
    best = np.argsort(-search.scores(), kind="stable")[: len(true_positions)]
    found = Detection(moments, operator, search, calibration)
    return ranked(best, found, read.background.level.mean(), read.allowances)

"""Find the significant sources, in turn with the background and the noise that they leave."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chomp.chunks import progress_listener
from chomp.localisation.covariance import LocalMoments
from chomp.localisation.patches import PatchOperator
from chomp.localisation.positions import peaks, stencils
from chomp.localisation.refit.calibration import Calibration
from chomp.localisation.refit.false_alarms import score_threshold
from chomp.localisation.refit.search import Search
from chomp.localisation.sources import Allowances

FirstPicks = Callable[[int], tuple[np.ndarray, np.ndarray]]

_MAX_CALIBRATIONS = 6
_HOPELESS = 0.2  # of the threshold
_SPARE_PICKS = 16


@dataclass(frozen=True, eq=False)
class Detection:
    """A search, with the calibration that it was last scored under."""

    moments: LocalMoments
    operator: PatchOperator
    search: Search
    calibration: Calibration

    def resize(self, n_sources: int) -> None:
        """Make the sources so many. If most of them fail the test, rank them as faint ones."""
        if n_sources > 2 * len(self.search.chosen()):
            self.calibration.apply_to_faint(self.search, n_sources * self.operator.n_atoms)
        self.search.resize(n_sources)

    def centres(self, positions: np.ndarray) -> np.ndarray:
        """Return these sources' centres between pixels, or on them if the atoms are rough."""
        if not self.operator.is_smooth:
            return self.operator.locations(positions).astype(float)
        energies = self.search.energies(positions, stencils(self.operator, positions))
        return peaks(self.operator, positions, energies)

    def extend(self, allowances: Allowances) -> Allowances:
        """Add what the test allowed for to what screening did."""
        return replace(
            allowances,
            uneven_background=allowances.uneven_background or self.calibration.texture > 1,
            correlated_pixels=bool(self.calibration.correlation.size),
            frames_per_sample=self.moments.slowness[0],
        )


def detect(
    moments: LocalMoments,
    operator: PatchOperator,
    noise_std: float | np.ndarray | None,
    false_alarm_rate: float,
    n_expected: int | None = None,
    search: Search | None = None,
) -> Detection:
    """Search until the sources and the calibration agree."""
    threshold = score_threshold(operator, moments.n_samples, false_alarm_rate)
    search = search or Search(moments, operator)
    calibration = Calibration(moments, operator, noise_std)
    if n_expected and calibration.texture > 1:
        # Sources that cover the field look like texture, and a count makes it cheap to find out.
        search.assume(calibration.background, 1.0, calibration.variance, calibration.correlation)
        search.rescore()
        search.resize(n_expected)
        calibration.refine(search)
    for done in range(_MAX_CALIBRATIONS):
        if listener := progress_listener.get():
            listener(done, _MAX_CALIBRATIONS)
        before = search.chosen()
        # Under plain noise a better calibration lifts no hopeless position over the threshold.
        is_plain = calibration.texture == 1 and not calibration.correlation.size
        least = _HOPELESS * threshold if done and is_plain and not n_expected else 0.0
        if done and not calibration.refine(search):
            break
        calibration.apply(search, least)
        search.settle(threshold)
        if done != 1 and np.array_equal(before, search.chosen()):
            break
    return Detection(moments, operator, search, calibration)


def detect_among(
    first_picks: FirstPicks,
    moments: LocalMoments,
    operator: PatchOperator,
    noise_std: float | np.ndarray | None,
    false_alarm_rate: float,
    n_expected: int | None = None,
    may_move: bool = False,
) -> tuple[Detection, np.ndarray, np.ndarray]:
    """Test another method's picks; also return those that pass, in its order, with its scores.

    ``first_picks(n)`` gives its first n positions and their scores. The list is made longer
    until its last quarter holds next to none of the sources.
    """
    n_picks = 2 * max(math.ceil(operator.n_positions / len(operator.taps)), n_expected or 0)
    n_picks += _SPARE_PICKS
    while True:
        positions, scores = first_picks(min(n_picks, operator.n_positions))
        search = Search(moments, operator, positions, may_move)
        found = detect(moments, operator, noise_std, false_alarm_rate, n_expected, search)
        passed = np.isin(positions, search.chosen())
        if len(positions) < n_picks or 100 * passed[n_picks * 3 // 4 :].sum() <= passed.sum():
            return found, positions[passed], scores[passed]
        n_picks *= 2

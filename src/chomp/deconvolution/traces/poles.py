"""Learn the kernel's two poles by Gauss-Newton steps, from the events of a trace."""

import math
from collections.abc import Sequence

from chomp.deconvolution import tuning
from chomp.deconvolution.response import Response

_GUESS_PRECISION = 10.0  # of the logarithm of the guessed decay time
_FASTEST_DECAY = 0.2
_SETTLED = 0.05  # a step that changes the time constants by less than this share of the decay time


def clip(value: float, low: float, high: float) -> float:
    """Like `numpy.clip`, which takes twenty times as long for one number."""
    return low if value < low else high if value > high else value


class PoleFit:
    """Moves the poles that are unknown from their first guess, but not past the ``slowest``."""

    def __init__(
        self, guess: Response, slowest: Response, *, fit_decay: bool, fit_rise: bool
    ) -> None:
        self.response = self._guess = guess
        self._slowest, self._fit_decay, self._fit_rise = slowest, fit_decay, fit_rise
        self.has_unknowns, self.has_settled = fit_decay or fit_rise, False
        self._rise_error = self._decay_by_rise = 0.0

    def step(self, equations: Sequence[float], noise_variance: float) -> None:
        """Take a step, given `Smoother.pole_equations`."""
        (decay, rise), (d, r, dd, dr, rr) = self.response, (x / noise_variance for x in equations)
        # A trace without events keeps its guess.
        d += _GUESS_PRECISION * math.log((1 - decay) / (1 - self._guess.decay)) / (1 - decay)
        dd, rr = dd + _GUESS_PRECISION / (1 - decay) ** 2, rr + 1 / (1 - rise) ** 2
        if self._fit_decay:
            self._decay_by_rise = -dr / dd
            r, rr = r - d * dr / dd, max(rr - dr * dr / dd, 1.0)
        new_rise = rise
        if self._fit_rise:
            new_rise = clip(_stepped(rise, r / rr), 0.0, min(decay**2, self._slowest.rise))
            self._rise_error = rr**-0.5
        if self._fit_decay:
            decay = _stepped(decay, d / dd + self._decay_by_rise * (new_rise - rise))
        before = self.response.time_constants
        self._set(decay, new_rise)
        (slow, fast), (was_slow, was_fast) = self.response.time_constants, before
        self.has_settled = abs(slow - was_slow) + abs(fast - was_fast) < _SETTLED * slow

    def conclude(self, crowding: float, signal_variance: float) -> None:
        """Drop a rise that the last step did not confirm, and distrust a crowded trace's decay.

        Sustained firing holds a trace up, which a few events mimic best with a long decay. That is
        likely if they leave much unexplained, and the signal is little above the noise.
        """
        decay, rise = self.response
        if rise < tuning.RISE_Z * self._rise_error * max(crowding, 1):
            decay, rise = _stepped(decay, -self._decay_by_rise * rise), 0.0
        if crowding > 1:
            shrinking = math.exp(-tuning.LENGTHENING * signal_variance / (crowding - 1) ** 2)
            decay = min(decay, 1 - (1 - self._guess.decay) * shrinking)
        self._set(decay, rise)

    def _set(self, decay: float, rise: float) -> None:
        decay = clip(decay, _FASTEST_DECAY, self._slowest.decay)
        self.response = Response(max(decay if self._fit_decay else self._guess.decay, rise), rise)


def _stepped(pole: float, step: float) -> float:
    """Take the step, but let it change the time constant by no more than a factor of about 2."""
    return pole + clip(step, pole - 1, 0.4 * (1 - pole))

"""Scenes from CHOMP's generative model (Bohner & Sahani 2016, Eq. 2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chomp.localisation.patches import PatchOperator, check_patch_fits
from chomp.results import Result, counted
from chomp.simulation import layout
from chomp.simulation.flaws import Flaws
from chomp.simulation.noise import draw_noise, draw_noise_map
from chomp.simulation.signals import Mixture, Signal, draw_signals, draw_standardised

# Each part has its own random stream, so that changing one setting leaves the others' draws.
_BASIS, _LOCATIONS, _SIGNALS, _NOISE_MAP, _COEFFICIENTS, _NOISE, _SHAPES, _FLAWS = range(8)

_SIGNED = {"signal_mean", "signal_skewness", "noise_unevenness", "background", "background_ramp"}
_SHARES = {"bleaching", "noise_time_correlation", "spot_width_spread"}
_POSITIVE = {"n_frames", "spot_width", "running_mean", "enlargement"}


def _stream(seed: int, part: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(part,))))


@dataclass(frozen=True, eq=False, repr=False)
class Scene(Result):
    """The truth about a simulated field, from which its frames can be drawn again.

    ``positions``, ``(n_sources, n_dims)``, are the sources' centres, and ``locations`` the nearest
    pixels. Each ``signal_*`` is ``(n_sources,)``, as is ``spot_widths`` unless it is None.
    ``field_signal`` is the grid cell that the field drew. ``noise_map`` is each pixel's
    noise standard deviation, and ``noise_std`` their nominal level.
    """

    seed: int
    field_shape: tuple[int, ...]
    n_frames: int
    basis: np.ndarray
    locations: np.ndarray
    positions: np.ndarray
    spot_widths: np.ndarray | None
    field_signal: Signal
    signal_mean: np.ndarray
    signal_variance: np.ndarray
    signal_skewness: np.ndarray
    signal_excess_kurtosis: np.ndarray
    noise_std: float
    noise_map: np.ndarray
    noise_correlation_length: float
    noise_excess_kurtosis: float
    noise_time_correlation: float
    flaws: Flaws

    def _headline(self) -> str:
        return f"{counted(len(self.locations), 'source')} in {counted(self.n_frames, 'frame')}"

    def coefficients(self) -> np.ndarray:
        """Draw the sources' coefficients, ``(n_frames, n_sources, n_atoms)``."""
        n_atoms = len(self.basis)
        values = draw_standardised(
            _stream(self.seed, _COEFFICIENTS),
            self.signal_skewness,
            self.signal_excess_kurtosis,
            self.n_frames * n_atoms,
        )
        values *= np.sqrt(self.signal_variance)[:, None]
        values += (self.signal_mean - values.mean(axis=1))[:, None]
        return values.reshape(len(self.locations), self.n_frames, n_atoms).swapaxes(0, 1)

    def frames(self, coefficients: np.ndarray | None = None) -> np.ndarray:
        """Draw the float32 frames, ``(n_frames, *field_shape)``, the same on every call.

        ``coefficients`` replaces the scene's own, to give the sources other dynamics.
        """
        if coefficients is None:
            coefficients = self.coefficients()
        noise = draw_noise(
            _stream(self.seed, _NOISE),
            (len(coefficients), *self.field_shape),
            self.noise_correlation_length,
            self.noise_excess_kurtosis,
            self.noise_time_correlation,
        )
        noise *= self.noise_map.astype(np.float32)
        if self.flaws == Flaws():
            return self._add_sources(noise, coefficients)
        light = self._add_sources(np.zeros_like(noise), coefficients)
        return self.flaws.spoil(_stream(self.seed, _FLAWS), light, noise, self.noise_std)

    def _add_sources(self, frames: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        shifts = self.positions - self.locations
        for source, centre in enumerate(self.locations.tolist()):
            if self.spot_widths is None:
                atoms = layout.shifted(self.basis, shifts[source])
            else:
                atoms = layout.spot(self.spot_widths[source], shifts[source])
            corner = [c - side // 2 for c, side in zip(centre, atoms.shape[1:], strict=True)]
            sides = zip(corner, atoms.shape[1:], strict=True)
            patch = frames[:, *(slice(max(first, 0), first + side) for first, side in sides)]
            sides = zip(corner, patch.shape[1:], strict=True)
            inside = atoms[:, *(slice(max(-first, 0), max(-first, 0) + n) for first, n in sides)]
            light = coefficients[:, source] @ inside.reshape(len(atoms), -1)
            patch += light.astype(np.float32).reshape(patch.shape)
        return frames


def simulate(
    *,
    seed: int = 0,
    field_shape: Sequence[int] = (512,),
    patch_shape: Sequence[int] = (11,),
    n_atoms: int = 2,
    n_frames: int = 1000,
    density: float = 0.05,
    n_sources: int | None = None,
    margin: Sequence[int] = (0, 0),
    mixture: Mixture = "realistic",
    signal_mean: float | None = None,
    signal_variance: float | None = None,
    signal_excess_kurtosis: float | None = None,
    signal_skewness: float = 0.0,
    noise_std: float = 1.0,
    noise_unevenness: float = 0.0,
    noise_correlation_length: float = 0.0,
    noise_excess_kurtosis: float = 0.0,
    noise_time_correlation: float = 0.0,
    basis: ArrayLike | None = None,
    spot_width: float | None = None,
    spot_width_spread: float = 0.0,
    between_pixels: bool = False,
    min_distance: float = 0.0,
    background: float = 0.0,
    background_ramp: float = 0.0,
    shot_noise: float = 0.0,
    bleaching: float = 0.0,
    flicker: float = 0.0,
    running_mean: int = 1,
    enlargement: int = 1,
    n_hot_pixels: int = 0,
    n_flashes: int = 0,
    n_dropped_frames: int = 0,
) -> Scene:
    """Draw a field of sources. With ``margin=(10, 12)``, the defaults are the paper's protocol.

    Parameters
    ----------
    field_shape, patch_shape, n_atoms
        The basis is ``n_atoms`` patches of white noise, each made zero-mean and unit-norm.
    density, n_sources
        Sources per pixel, unless their number is given.
    margin
        Pixels at the start and at the end of each axis that hold no centre. Patches lie
        wholly inside the field in any case.
    mixture
        Whether the sources share one cell of the paper's grid of means, variances and
        kurtoses (``none``), scatter around it (``realistic``) or each draw one (``uniform``).
    signal_mean, signal_variance, signal_excess_kurtosis
        A value for all sources, in place of the grid's.
    signal_skewness
        Makes the coefficients gamma variables, of excess kurtosis ``1.5 · skewness²``.
    noise_std, noise_unevenness
        The noise level, and the standard deviation of its logarithm over the field.
    noise_correlation_length
        The σ, in pixels, of a Gaussian blur of the noise.
    noise_excess_kurtosis
        Makes the noise Student's t.
    noise_time_correlation
        The correlation of the noise from one frame to the next.
    basis
        Atoms of your own, ``(n_atoms, *patch_shape)``, in place of those two settings.
    spot_width, spot_width_spread
        Makes the sources Gaussian spots of this σ, in pixels, and the basis one such atom of unit
        norm. Their widths differ from it by up to this share.
    between_pixels
        Moves each source by up to half a pixel along each axis.
    min_distance
        The least distance between two sources' locations.
    background, background_ramp
        The light in every pixel, and how much it rises over the second half of the last axis.
    shot_noise
        The value of one photon: the light is counted, so its noise grows with it.
    bleaching, flicker
        The share of the light that is lost by the last frame, and the relative standard deviation
        of the light from frame to frame.
    running_mean, enlargement
        Averages this many frames, or blocks of this many pixels a side, which are then repeated.
    n_hot_pixels, n_flashes, n_dropped_frames
        Pixels that are 100 to 500 times the noise level too high, frames that are 50 times too
        high, and frames of zeros.
    """
    _check_numbers(**locals())
    flaws = Flaws(
        background=background,
        background_ramp=background_ramp,
        shot_noise=shot_noise,
        bleaching=bleaching,
        flicker=flicker,
        running_mean=running_mean,
        enlargement=enlargement,
        n_hot_pixels=n_hot_pixels,
        n_flashes=n_flashes,
        n_dropped_frames=n_dropped_frames,
    )
    if n_flashes + n_dropped_frames > n_frames:
        raise ValueError(f"`n_flashes` and `n_dropped_frames` exceed the {n_frames} frames")
    field_shape = tuple(field_shape)
    atoms = _basis(seed, field_shape, tuple(patch_shape), n_atoms, basis, spot_width)
    if spot_width_spread and spot_width is None:
        raise ValueError("`spot_width_spread` needs a `spot_width`")
    if signal_skewness:
        if signal_excess_kurtosis:
            raise ValueError(
                "`signal_skewness` sets the kurtosis: give no `signal_excess_kurtosis`"
            )
        signal_excess_kurtosis = 1.5 * signal_skewness**2
    if n_sources is None:
        n_sources = round(density * math.prod(field_shape))

    field_signal, moments = draw_signals(_stream(seed, _SIGNALS), mixture, n_sources)
    fixed = (signal_mean, signal_variance, signal_excess_kurtosis)
    for name, values, value in zip(Signal._fields, moments, fixed, strict=True):
        if value is not None:
            values[:] = value
            field_signal = field_signal._replace(**{name: value})
    noise_map = draw_noise_map(_stream(seed, _NOISE_MAP), field_shape, noise_unevenness)
    locations = layout.draw_locations(
        _stream(seed, _LOCATIONS), n_sources, field_shape, atoms.shape[1:], margin, min_distance
    )
    jitter = _stream(seed, _SHAPES).uniform(-1, 1, (n_sources, 1 + len(field_shape)))
    widths = None if spot_width is None else spot_width * (1 + spot_width_spread * jitter[:, 0])
    return Scene(
        seed=seed,
        field_shape=field_shape,
        n_frames=n_frames,
        basis=atoms,
        locations=locations,
        positions=locations + between_pixels * jitter[:, 1:] / 2,
        spot_widths=widths,
        field_signal=field_signal,
        signal_mean=moments[0],
        signal_variance=moments[1],
        signal_skewness=np.full(n_sources, float(signal_skewness)),
        signal_excess_kurtosis=moments[2],
        noise_std=noise_std,
        noise_map=noise_std * noise_map,
        noise_correlation_length=noise_correlation_length,
        noise_excess_kurtosis=noise_excess_kurtosis,
        noise_time_correlation=noise_time_correlation,
        flaws=flaws,
    )


def _basis(
    seed: int,
    field_shape: tuple[int, ...],
    patch_shape: tuple[int, ...],
    n_atoms: int,
    given: ArrayLike | None,
    spot_width: float | None,
) -> np.ndarray:
    if given is not None:
        if spot_width is not None:
            raise ValueError("give `basis` or `spot_width`, not both")
        return PatchOperator(given, field_shape).basis
    check_patch_fits(patch_shape, field_shape)
    if spot_width is None:
        return layout.draw_basis(_stream(seed, _BASIS), n_atoms, patch_shape)
    return layout.spot(spot_width, np.zeros(len(patch_shape)), patch_shape)


def _check_numbers(**settings: object) -> None:
    """Refuse any setting that is a number outside its range."""
    for name, setting in settings.items():
        if isinstance(setting, int | float | np.number):
            value = float(setting)
            if name in _SIGNED:
                is_valid, wanted = abs(value) < math.inf, "finite"
            elif name in _SHARES:
                is_valid, wanted = 0 <= value < 1, "at least 0 and less than 1"
            elif name in _POSITIVE:
                is_valid, wanted = 0 < value < math.inf, "positive and finite"
            else:
                is_valid, wanted = 0 <= value < math.inf, "finite and not negative"
            if not is_valid:
                raise ValueError(f"`{name}` must be {wanted}, not {setting}")

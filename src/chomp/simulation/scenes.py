"""Scenes from CHOMP's generative model (Bohner & Sahani 2016, Eq. 2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chomp.localisation.patches import check_patch_fits
from chomp.simulation.noise import draw_noise, draw_noise_map
from chomp.simulation.signals import Mixture, Signal, draw_signals, draw_standardised

# Each part has its own random stream, so that changing one setting leaves the others' draws.
_BASIS, _LOCATIONS, _SIGNALS, _NOISE_MAP, _COEFFICIENTS, _NOISE = range(6)


def _stream(seed: int, part: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(part,))))


@dataclass(frozen=True, eq=False)
class Scene:
    """The truth about a simulated field, from which its frames can be drawn again.

    ``locations`` is ``(n_sources, n_dims)`` and each ``signal_*`` is ``(n_sources,)``.
    ``field_signal`` is the grid cell that the field drew. ``noise_map`` is each pixel's
    noise standard deviation, and ``noise_std`` their nominal level.
    """

    seed: int
    field_shape: tuple[int, ...]
    n_frames: int
    basis: np.ndarray
    locations: np.ndarray
    field_signal: Signal
    signal_mean: np.ndarray
    signal_variance: np.ndarray
    signal_skewness: np.ndarray
    signal_excess_kurtosis: np.ndarray
    noise_std: float
    noise_map: np.ndarray
    noise_correlation_length: float
    noise_excess_kurtosis: float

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
        n_frames, patch_shape = len(coefficients), self.basis.shape[1:]
        frames = draw_noise(
            _stream(self.seed, _NOISE),
            (n_frames, *self.field_shape),
            self.noise_correlation_length,
            self.noise_excess_kurtosis,
        )
        frames *= self.noise_map.astype(np.float32)
        atoms = self.basis.reshape(len(self.basis), -1)
        for source, centre in enumerate(self.locations.tolist()):
            sides = zip(centre, patch_shape, strict=True)
            patch = frames[:, *(slice(c - side // 2, c + side // 2 + 1) for c, side in sides)]
            patch += (coefficients[:, source] @ atoms).astype(np.float32).reshape(patch.shape)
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
) -> Scene:
    """Draw a field of sources. With ``margin=(10, 12)``, the defaults are the paper's protocol.

    Parameters
    ----------
    field_shape, patch_shape, n_atoms
        The basis is ``n_atoms`` Gaussian patches, each made zero-mean and unit-norm.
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
    """
    field_shape, patch_shape = tuple(field_shape), tuple(patch_shape)
    _check_shapes(field_shape, patch_shape, n_atoms, n_frames)
    _check_not_negative(
        density=density,
        n_sources=n_sources,
        signal_variance=signal_variance,
        signal_excess_kurtosis=signal_excess_kurtosis,
        noise_std=noise_std,
        noise_correlation_length=noise_correlation_length,
        noise_excess_kurtosis=noise_excess_kurtosis,
    )
    if signal_skewness:
        if signal_excess_kurtosis:
            raise ValueError("signal_skewness sets the kurtosis: leave out signal_excess_kurtosis")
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
    return Scene(
        seed=seed,
        field_shape=field_shape,
        n_frames=n_frames,
        basis=_draw_basis(_stream(seed, _BASIS), n_atoms, patch_shape),
        locations=_draw_locations(
            _stream(seed, _LOCATIONS), n_sources, field_shape, patch_shape, margin
        ),
        field_signal=field_signal,
        signal_mean=moments[0],
        signal_variance=moments[1],
        signal_skewness=np.full(n_sources, float(signal_skewness)),
        signal_excess_kurtosis=moments[2],
        noise_std=noise_std,
        noise_map=noise_std * noise_map,
        noise_correlation_length=noise_correlation_length,
        noise_excess_kurtosis=noise_excess_kurtosis,
    )


def _draw_basis(rng: np.random.Generator, n_atoms: int, patch_shape: tuple[int, ...]) -> np.ndarray:
    atoms = rng.standard_normal((n_atoms, math.prod(patch_shape)))
    atoms -= atoms.mean(axis=1, keepdims=True)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    return atoms.reshape(n_atoms, *patch_shape)


def _draw_locations(
    rng: np.random.Generator,
    n_sources: int,
    field_shape: tuple[int, ...],
    patch_shape: tuple[int, ...],
    margin: Sequence[int],
) -> np.ndarray:
    first, last = (np.maximum(np.array(patch_shape) // 2, pixels) for pixels in margin)
    extent = np.maximum(np.array(field_shape) - first - last, 0)
    if n_sources > extent.prod():
        raise ValueError(f"{n_sources} sources do not fit in {extent.prod()} positions")
    chosen = np.sort(rng.choice(extent.prod(), n_sources, replace=False))
    return np.stack(np.unravel_index(chosen, extent), axis=1) + first


def _check_shapes(
    field_shape: tuple[int, ...], patch_shape: tuple[int, ...], n_atoms: int, n_frames: int
) -> None:
    check_patch_fits(patch_shape, field_shape)
    if not 1 <= n_atoms < math.prod(patch_shape):
        raise ValueError(f"n_atoms must be from 1 to {math.prod(patch_shape) - 1}, not {n_atoms}")
    if n_frames < 1:
        raise ValueError(f"n_frames must be at least 1, not {n_frames}")


def _check_not_negative(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not 0 <= value < math.inf:
            raise ValueError(f"{name} must be finite and not negative, not {value}")

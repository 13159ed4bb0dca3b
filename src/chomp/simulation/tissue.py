"""Mean images of brain tissue with known cells, on which the finder of resting cells is trained.

Every setting is drawn from a wide range, so that any one laboratory's images lie somewhere
inside it: the numbers here are those ranges. They were judged by eye against real two-photon
means, and a few variations of them scored alike on labelled ones. Lengths are in cell diameters
unless they are said to be in pixels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

_EDGE_PIXELS = 0.25  # the softness of a drawn edge, before the microscope's blur


@dataclass(frozen=True)
class Tissue:
    """An image, and the ``(n_cells, 2)`` centres and sizes of its cells, along rows and columns."""

    image: np.ndarray
    locations: np.ndarray
    sizes: np.ndarray


def simulate_tissue(rng: np.random.Generator, side: int, diameter: tuple[float, float]) -> Tissue:
    """Draw cells in a neuropil with processes and blood vessels, as a microscope would see them.

    Parameters
    ----------
    rng
        The source of the layout, and of all the settings.
    side, diameter
        The image's side, and the typical cell's height and width, in pixels.
    """
    canvas = _Canvas(rng, side, np.array(diameter))
    plain = rng.random() < 0.2  # a culture, sparse labelling, or an image of activity
    canvas.add_neuropil(roughness=canvas.between(0.01, 0.1) if plain else canvas.between(0.04, 0.3))
    clutter = rng.uniform(0, 0.3 if plain else 1)
    if plain and rng.random() < 0.3:  # a one-photon microscope
        canvas.blur = rng.uniform(0.15, 0.25)
    canvas.add_processes(clutter)
    locations, sizes = canvas.add_cells(plain)
    canvas.add_vessels(clutter)
    return Tissue(canvas.photograph(), locations, sizes)


class _Canvas:
    """The light of the focal plane, in which the neuropil's is about 1."""

    def __init__(self, rng: np.random.Generator, side: int, diameter: np.ndarray) -> None:
        self.rng, self.diameter = rng, diameter
        self.light = np.ones((side, side))
        self.extent = side / diameter
        self.area = float(self.extent.prod())
        self.blur = rng.uniform(0.04, 0.17)

    def between(self, low: float, high: float) -> float:
        """Draw a number whose logarithm is uniform."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def add_neuropil(self, roughness: float) -> None:
        for grain, share in (0.04, 0.8), (0.12, 0.9), (0.35, 0.5):
            self.light *= np.exp(
                roughness
                * share
                * self.between(0.15, 1.2)
                * self._texture(grain * self.between(0.7, 1.4))
            )

    def add_processes(self, clutter: float) -> None:
        """Add dendrites and axons, seen end on as spots and side on as lines."""
        rng, brightness = self.rng, self.between(0.3, 2)
        for width in (0.05, 0.1, 0.16):
            n_spots = rng.poisson(
                clutter * self.area * self.between(0.1, 1.5) * (0.05 / width) ** 2
            )
            spots = self._stamp(self._places(n_spots), rng.lognormal(0, 0.7, n_spots), width)
            self.light += brightness * spots
        for _ in range(rng.poisson(clutter * self.area * self.between(0.003, 0.08))):
            line = self._line(rng.uniform(1, 6), rng.uniform(0.04, 0.1))
            self.light += brightness * rng.lognormal(-1, 0.6) * line

    def add_cells(self, plain: bool) -> tuple[np.ndarray, np.ndarray]:
        """Add cell bodies, most with a dark nucleus. Return their centres and sizes in pixels."""
        rng = self.rng
        density = rng.uniform(0.15, 0.85) ** 2 * (rng.random() > 0.05)
        centres = self._apart(
            self._places(rng.poisson(density * self.area)), 0.7 if plain else 0.85
        )
        glow = self.between(0.3, 4) if plain else self.between(0.15, 1.2)
        if glow > 0.6 and rng.random() < 0.08:
            centres = self._packed()
        spread = rng.uniform(0.3, 0.9)
        filled_share = (
            rng.uniform(0, 1.3) if plain or rng.random() < 0.03 else self.between(0.02, 0.3)
        )
        nucleus, darkness = rng.uniform(0.47, 0.75), rng.uniform(0.3, 0.9)
        sizes = rng.lognormal(0, 0.1, len(centres))
        for centre, size in zip(centres, sizes, strict=True):
            window, body, inner = self._cell(centre, size, nucleus + rng.normal(0, 0.05))
            excess = glow * rng.lognormal(0, spread)
            if rng.random() < filled_share:
                excess = excess if plain else 0.5 + 2 * excess
                light = (1 + excess) * (1 - rng.uniform(-0.1, 0.2) * inner)
            else:
                patchy = np.exp(rng.uniform(0, 0.5) * self._texture(0.15, body.shape))
                middle = 1 - darkness * rng.uniform(0.6, 1.1) + rng.uniform(0.05, 0.4) * excess
                light = (1 + excess * patchy) * (1 - inner) + middle * inner
            if plain:  # cells that overlap add their light
                self.light[window] += body * np.maximum(light - 1, 0.1 * excess)
            else:
                self.light[window] += body * rng.uniform(0.7, 1) * (light - self.light[window])
        # Cells above and below the plane leave a glow or a shadow, and do not count.
        n_hidden = rng.poisson(density * self.area * (not plain))
        weights = glow * rng.lognormal(-1.8, 0.7, n_hidden) - rng.uniform(0, 0.2, n_hidden)
        self.light *= np.exp(np.tanh(self._stamp(self._places(n_hidden), weights, 0.4)))
        return centres * self.diameter, sizes[:, None] * self.diameter

    def add_vessels(self, clutter: float) -> None:
        """Add dark blood vessels: capillaries in the plane and across it, and a few wide ones."""
        rng = self.rng
        for _ in range(rng.poisson(clutter * self.area * 0.018)):
            line = self._line(rng.uniform(0.5, 5), rng.uniform(0.1, 0.2))
            self.light *= 1 - rng.uniform(0.3, 0.9) * np.minimum(1.3 * line, 1)
        for _ in range(rng.poisson(clutter * self.area * 0.04)):
            window, body, _ = self._cell(self._places(1)[0], self.between(0.25, 2), 1)
            self.light[window] *= 1 - rng.uniform(0.5, 1) * body

    def photograph(self) -> np.ndarray:
        """Blur the light, shade it and add noise."""
        rng = self.rng
        image = ndimage.gaussian_filter(self.light, self.blur * self.diameter)
        haze = rng.uniform(0.1, 0.7)
        image += haze * (
            ndimage.gaussian_filter(image, rng.uniform(0.3, 0.7) * self.diameter) - image
        )
        image *= np.exp(rng.uniform(0, 0.6) * self._texture(rng.uniform(1.5, 5)))
        if rng.random() < 0.15:  # the light fades towards an edge
            fade = expit((np.arange(len(image)) - rng.uniform(-2, 4)) / rng.uniform(0.5, 4))
            image *= np.rot90(np.broadcast_to(fade, image.shape), int(rng.integers(4)))
        grain = self._texture(rng.uniform(0, 0.9) / self.diameter.mean())
        image += self.between(0.002, 0.06) * np.sqrt(np.maximum(image, 0)) * grain
        return image.astype(np.float32)

    def _cell(
        self, centre: np.ndarray, size: float, nucleus: float
    ) -> tuple[tuple[slice, ...], np.ndarray, np.ndarray]:
        """Return a window, and in it a lumpy ellipse and its nucleus, each from 0 to 1."""
        rng = self.rng
        corners = np.add.outer([-0.8 * size, 0.8 * size], centre) * self.diameter
        first, last = np.clip(corners + np.array([[0], [2]]), 0, len(self.light)).astype(int)
        window = tuple(map(slice, first, last))
        rows, columns = np.ogrid[window]
        offset = rows / self.diameter[0] - centre[0] + 1j * (columns / self.diameter[1] - centre[1])
        offset *= np.exp(2j * np.pi * rng.random()) * 2 / size
        stretch = np.exp(rng.normal(0, 0.12))
        offset = offset.real * stretch + 1j * offset.imag / stretch
        lumps = 1 + rng.normal(0, 0.06) * np.cos(3 * np.angle(offset) + rng.uniform(0, 2 * np.pi))
        softness = 2 * _EDGE_PIXELS / (size * self.diameter.mean())
        body = expit((lumps - abs(offset)) / softness)
        inner = expit((nucleus - abs(offset - complex(*rng.normal(0, 0.1, 2)))) / softness)
        return window, body, inner

    def _line(self, length: float, width: float) -> np.ndarray:
        """Return a winding line with a peak of about 1, which fades as it leaves the plane."""
        step = 0.05
        n_steps = round(length / step)
        heading = self.rng.uniform(0, 2 * np.pi) + np.cumsum(self.rng.normal(0, 0.08, n_steps))
        steps = step * np.column_stack([np.cos(heading), np.sin(heading)])
        weights = np.sqrt(np.hanning(n_steps)) * step / (width * np.sqrt(2 * np.pi))
        return self._stamp(self._places(1) + np.cumsum(steps, axis=0), weights, width)

    def _stamp(self, places: np.ndarray, peaks: np.ndarray, width: float) -> np.ndarray:
        """Return the sum of Gaussian spots."""
        pixels = np.arange(len(self.light))
        rows, columns = (
            np.exp(-np.minimum(((pixels / size - at[:, None]) / width) ** 2 / 2, 30))
            for at, size in zip(places.T, self.diameter, strict=True)
        )
        return (rows.T * peaks) @ columns

    def _texture(self, grain: float, shape: tuple[int, ...] | None = None) -> np.ndarray:
        """Return smooth noise of unit variance."""
        shape = shape or self.light.shape
        spectrum = np.fft.rfft2(self.rng.standard_normal(shape))
        spectrum = ndimage.fourier_gaussian(spectrum, grain * self.diameter, shape[1])
        noise = np.fft.irfft2(spectrum, shape)
        return noise / np.sqrt(np.mean(noise**2))

    def _places(self, count: int) -> np.ndarray:
        return self.rng.uniform(0, self.extent - 1 / self.diameter, (count, 2))

    def _packed(self) -> np.ndarray:
        """Return places that nearly touch, as in the hippocampus: a shaken honeycomb with gaps."""
        rng, reach = self.rng, int(self.extent.max()) + 1
        across, along = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1)
        lattice = (across + along * np.exp(1j * np.pi / 3)) * np.exp(2j * np.pi * rng.random())
        places = rng.uniform(1, 1.25) * np.column_stack([lattice.real, lattice.imag])
        places += self.extent / 2 + rng.normal(0, 0.14, places.shape)
        inside = np.all((places >= 0) & (places < self.extent - 1 / self.diameter), axis=1)
        return self._apart(places[inside & (rng.random(len(places)) < rng.uniform(0.6, 1))], 0.7)

    @staticmethod
    def _apart(places: np.ndarray, spacing: float) -> np.ndarray:
        """Drop each place that is too near an earlier one."""
        near = np.linalg.norm(places[:, None] - places, axis=2) < spacing
        return places[~np.tril(near, -1).any(axis=1)]

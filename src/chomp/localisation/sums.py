"""One pass over the frames, adding up what the methods need in memory that does not grow."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from chomp.chunks import Frames, as_array, iter_chunks
from chomp.compiled import map_threads, thread_count
from chomp.localisation import _sum_kernels as kernels
from chomp.localisation.patches import PatchOperator
from chomp.localisation.symmetric import entries

_BLOCK_FRAMES = 256  # float32 sums this short lose next to nothing
_BLOCK_SAMPLES = 2**18  # to stay in cache, unless that leaves too few frames
_FEWEST_BLOCK_FRAMES = 16
_REFERENCE_FRAMES = 8
PRODUCTS_WORTH_A_THREAD = 2**24


class Accumulator(Protocol):
    """Something that adds up blocks of centred frames, which should be ``fewest_frames`` long."""

    fewest_frames: int

    def add(self, block: np.ndarray) -> None:
        """Take flattened frames, each followed by the kernels' padding of zeros."""


@dataclass(frozen=True)
class Scan:
    """Each flattened pixel's moments. Accumulators saw it in ``unit``, around ``centred_mean``.

    ``frame_totals`` holds each frame's sum and its sum of absolute values, as they saw it.
    """

    n_frames: int
    mean: np.ndarray
    variance: np.ndarray
    centred_mean: np.ndarray
    unit: float
    frame_totals: np.ndarray


def scan(
    frames: Frames,
    accumulators: Sequence[Accumulator | None] = (),
    pixel_std: np.ndarray | None = None,
) -> Scan:
    """Feed the frames to the accumulators, with each pixel divided by ``pixel_std`` if given.

    Camera offsets ruin raw fourth powers, and so would extreme units in float32, so the
    frames are first centred and scaled by the level and spread of the first few.
    """
    n_frames, n_pixels = frames.shape[0], math.prod(frames.shape[1:])
    if frames.dtype.kind not in "buif":
        raise ValueError(f"frames must hold real numbers, not {frames.dtype}")
    if n_frames == 0:
        raise ValueError("there are no frames")
    divisor = np.ones(n_pixels) if pixel_std is None else pixel_std
    reference, unit = _level_and_spread(_as_rows(as_array(frames[:_REFERENCE_FRAMES])), divisor)
    gain = (1 / (divisor * unit)).astype(reference.dtype)
    wanted = [each for each in accumulators if each is not None]
    fewest = max((each.fewest_frames for each in wanted), default=_FEWEST_BLOCK_FRAMES)
    step = min(_BLOCK_FRAMES, n_frames, max(_BLOCK_SAMPLES // n_pixels, fewest))
    block = np.zeros((step, n_pixels + kernels.PADDING), reference.dtype)
    totals, frame_totals = np.zeros((2, n_pixels)), np.empty((n_frames, 2), np.float32)
    for first, chunk in iter_chunks(frames, multiple_of=step):
        for start in range(0, len(chunk), step):
            rows = _as_rows(chunk[start : start + step])
            kernels.centre(rows, reference, gain, block, totals, frame_totals[first + start :])
            for accumulator in wanted:
                accumulator.add(block[: len(rows)])
        if not np.isfinite(totals).all():
            check_finite(chunk, first)
            raise ValueError("the frames span too many orders of magnitude: pass them as float64")
    shift = totals[0] / n_frames
    variance = np.maximum(totals[1] - totals[0] * shift, 0) / max(n_frames - 1, 1)
    mean = reference / divisor + shift * unit
    return Scan(n_frames, mean, variance * unit**2, shift, unit, frame_totals.T)


def check_finite(chunk: np.ndarray, first_frame: int) -> None:
    """Refuse NaN and infinity, naming the first frame that holds one."""
    finite = np.isfinite(chunk).reshape(len(chunk), -1).all(axis=1)
    if not finite.all():
        raise ValueError(f"frame {first_frame + finite.argmin()} holds NaN or infinite values")


def round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def over_lanes(
    block: np.ndarray, n_pixels: int, cost: int, work: Callable[[np.ndarray], None]
) -> None:
    """Call ``work`` on the first pixels of runs, on threads if ``cost`` a sample repays them."""
    starts = np.arange(0, n_pixels, kernels.LANE_BYTES // block.itemsize)
    if block.size * cost < PRODUCTS_WORTH_A_THREAD:
        work(starts)
    else:
        map_threads(work, np.array_split(starts, thread_count()))


def _as_rows(chunk: np.ndarray) -> np.ndarray:
    """Flatten frames, as one of the few types that the kernels are compiled for."""
    exact = np.float32 if np.can_cast(chunk.dtype, np.float32) else np.float64
    rows = np.ascontiguousarray(chunk, exact).reshape(len(chunk), -1)
    rows.flags.writeable = False
    return rows


def _level_and_spread(rows: np.ndarray, divisor: np.ndarray) -> tuple[np.ndarray, float]:
    check_finite(rows, 0)
    spread = float(((rows.max(axis=0) - rows.min(axis=0)) / divisor).max())
    unit = spread or float(np.abs(rows / divisor).max()) or 1.0
    # A power of two scales without rounding.
    return rows.mean(axis=0, dtype=float).astype(rows.dtype), 2.0 ** math.frexp(unit)[1]


class PowerSums:
    """``Σ_t p_a p_b ⋯`` for the projections p at each position, in the order of `entries`."""

    fewest_frames = _FEWEST_BLOCK_FRAMES

    def __init__(self, operator: PatchOperator, order: int) -> None:
        used = np.flatnonzero(operator.atoms.any(axis=0))
        self._corners = operator.corners
        self._n_atoms = operator.n_atoms
        self._taps = operator.taps[used]
        self._atoms = np.zeros((round_up(operator.n_atoms, 2), len(self._taps)))
        self._atoms[: operator.n_atoms] = operator.atoms[:, used]
        self._pairs, self._factors = _factorise(operator.n_atoms, order)
        self._totals = np.zeros((len(self._pairs) + len(self._factors), self._corners[-1] + 1))

    def add(self, block: np.ndarray) -> None:
        if not self._totals.size:
            return
        tables = self._taps, self._atoms.astype(block.dtype), self._pairs, self._factors
        over_lanes(
            block,
            self._totals.shape[1],
            self._atoms.size + len(self._totals),
            lambda starts: kernels.add_power_sums(block, *tables, starts, self._totals),
        )

    def totals(self, seen: Scan) -> np.ndarray:
        """Return the sums, ``(n_entries, n_positions)``. Order 1 is linear, so it needs no pass."""
        first = self.project(seen.n_frames * seen.centred_mean)
        return np.concatenate([first, self._totals.take(self._corners, axis=1)])

    def project(self, image: np.ndarray) -> np.ndarray:
        """Return one flattened image's projections, ``(n_atoms, n_positions)``."""
        out = np.zeros((self._n_atoms, self._totals.shape[1]))
        kernels.project(image, self._taps, self._atoms, out)
        return out.take(self._corners, axis=1)


@cache
def _factorise(n_atoms: int, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Split each product of projections into two rows of `add_power_sums`."""
    pairs = [indices for indices in entries(n_atoms, order) if len(indices) == 2]
    row: dict[tuple[int, ...], int] = {(atom,): atom for atom in range(n_atoms)}
    row |= {pair: round_up(n_atoms, 2) + i for i, pair in enumerate(pairs)}
    factors = [(row[e[:2]], row[e[2:]]) for e in entries(n_atoms, order) if len(e) > 2]
    return np.array(pairs, np.int64).reshape(-1, 2), np.array(factors, np.int64).reshape(-1, 2)

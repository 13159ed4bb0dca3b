"""Read a camera's frames as the model would have them, and say what that took.

The first pass assumes that nothing is amiss, so flawless frames are read only once.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from chomp.chunks import Frames, as_array
from chomp.localisation.background import Background, estimate_background, outlying_pixels
from chomp.localisation.patches import PatchOperator
from chomp.localisation.shared_light import SharedLight, find_shared_light, is_suspect
from chomp.localisation.sources import Allowances
from chomp.localisation.sums import Accumulator, Scan, scan

Sums = TypeVar("Sums", bound=tuple[Accumulator | None, ...])


@dataclass(frozen=True, eq=False)
class CleanFrames:
    """The kept frames, less their shared light, with the ``pixels`` held at ``levels``."""

    frames: Frames
    light: SharedLight
    pixels: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    levels: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.light.kept), *self.frames.shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self.frames.dtype, np.float32)

    def __getitem__(self, which: slice, /) -> np.ndarray:
        kept = self.light.kept[which]
        chunk = as_array(self.frames[int(kept[0]) : int(kept[-1]) + 1])[kept - kept[0]]
        rows = chunk.reshape(len(kept), -1).astype(self.dtype, copy=False)
        if self.light.courses.size:
            courses = self.light.courses[which].astype(self.dtype)
            rows -= np.dot(courses, self.light.patterns.astype(self.dtype))
        rows[:, self.pixels] = self.levels
        return rows.reshape(chunk.shape)


def without_frames(frames: Frames, set_aside: np.ndarray) -> Frames:
    """Return the other frames, still unread."""
    return CleanFrames(frames, SharedLight.none(np.delete(np.arange(frames.shape[0]), set_aside)))


@dataclass(frozen=True, eq=False)
class Screened(Generic[Sums]):
    """The clean frames, their moments and background, and the sums that were taken of them."""

    frames: Frames
    seen: Scan
    background: Background
    allowances: Allowances
    sums: Sums


def screen(frames: Frames, operator: PatchOperator, new_sums: Callable[[], Sums]) -> Screened[Sums]:
    """Feed clean frames to the accumulators that ``new_sums`` makes, of which any may be None."""
    n_frames, sums = frames.shape[0], new_sums()
    seen = scan(frames, sums)
    background = estimate_background(seen, operator)
    light = SharedLight.none(np.arange(n_frames))
    if is_suspect(seen, background.noise_std, len(operator.taps)):
        light = find_shared_light(frames, seen.mean)
    has_flawed_frames = light.courses.shape != (n_frames, 0)
    if has_flawed_frames:
        seen = scan(CleanFrames(frames, light))
        background = estimate_background(seen, operator)

    pixels = outlying_pixels(seen, background, operator)
    if has_flawed_frames or pixels.size:
        frames = CleanFrames(frames, light, pixels, background.level[pixels])
        del sums  # they can be most of the memory
        sums = new_sums()
        seen = scan(frames, sums)
    allowances = Allowances(
        frames_set_aside=np.flatnonzero(np.bincount(light.kept, minlength=n_frames) == 0),
        pixels_set_aside=np.column_stack(np.unravel_index(pixels, operator.field_shape)),
        shared_light=bool(light.courses.size),
        uneven_background=background.is_uneven or background.texture_trust < 1,
    )
    return Screened(frames, seen, background, allowances, sums)

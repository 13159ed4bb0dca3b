"""How the frames of a movie are to be read: where each had moved, and which to leave out."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from chomp.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

    from chomp.chunks import Frames
    from chomp.imaging.aligned_movie import AlignedMovie

_PER_FRAME = ("shifts", "correlations", "local_shifts", "outlying", "gain_steps")


@dataclass(frozen=True, repr=False)
class Registration(Result):
    """The motion of a movie, and the flaws of its frames.

    Attributes
    ----------
    shifts : (n_frames, 2)
        How far each frame's content has moved down and to the right, in pixels.
    correlations : (n_frames,)
        How well each aligned frame matches the reference, from -1 to 1. NaN if not measured.
    local_shifts : (n_frames, 2, n_knot_rows, n_knot_columns)
        The non-rigid motion, which adds to ``shifts``, on an even grid of knots from corner to
        corner of the field. Between knots it is linear. There are no knots if it is not needed.
    outlying : (n_frames,) of bool
        The frames that are left out, such as those flooded by photostimulation.
    gain_steps : (n_frames,) of bool
        The frames at which the whole picture becomes brighter or dimmer, and stays so.
    scan_offset : int
        How many pixels the odd rows of a bidirectional scan lie to the right of the even ones.
    warnings : tuple of str
        What to know before trusting the result.
    """

    shifts: np.ndarray
    correlations: np.ndarray
    local_shifts: np.ndarray
    outlying: np.ndarray
    gain_steps: np.ndarray
    scan_offset: int = 0
    warnings: tuple[str, ...] = ()

    @classmethod
    def rigid(cls, shifts: np.ndarray) -> Self:
        """Describe a movie that has these shifts and no other flaw."""
        n_frames = len(shifts)
        return cls(
            shifts=np.ascontiguousarray(shifts, float),
            correlations=np.full(n_frames, np.nan),
            local_shifts=np.zeros((n_frames, 2, 0, 0), np.float32),
            outlying=np.zeros(n_frames, bool),
            gain_steps=np.zeros(n_frames, bool),
        )

    @property
    def local_motion(self) -> np.ndarray:
        """``(n_frames,)``: the root mean square of each frame's non-rigid motion, in pixels."""
        n_knots = np.prod(self.local_shifts.shape[2:])
        return np.sqrt(np.einsum("tarc,tarc->t", *[self.local_shifts] * 2) / max(n_knots, 1))

    def aligned(self, movie: "Frames") -> "AlignedMovie":
        """Return the movie with this motion undone. Its frames are aligned as they are sliced."""
        from chomp.imaging.aligned_movie import AlignedMovie

        return AlignedMovie(movie, self)

    def of_movie(self, n_frames: int) -> Self:
        """Return this motion for a movie that has the excluded frames of stored results, or not.

        If it has them, they count as outlying.
        """
        excluded = np.isnan(self.shifts).any(axis=1)
        if n_frames == np.count_nonzero(~excluded):
            return self.select(~excluded) if excluded.any() else self
        if n_frames != len(excluded):
            raise ValueError(
                f"the motion is of {len(excluded)} frames, but the movie has {n_frames}"
            )
        shifts, local_shifts = np.nan_to_num(self.shifts), np.nan_to_num(self.local_shifts)
        outlying = self.outlying | excluded
        return replace(self, shifts=shifts, local_shifts=local_shifts, outlying=outlying)

    def stretches(self) -> list[np.ndarray]:
        """Return the numbers of the frames between steps in gain, less the outlying ones."""
        numbers = np.split(np.arange(len(self.shifts)), np.flatnonzero(self.gain_steps))
        return [kept for each in numbers if len(kept := each[~self.outlying[each]])]

    def select(self, frames: slice | np.ndarray) -> Self:
        """Return the motion of some of the frames."""
        return replace(self, **{name: getattr(self, name)[frames] for name in _PER_FRAME})

    def with_gaps(self, excluded: np.ndarray) -> Self:
        """Undo ``select(~excluded)``, with NaN for the frames that were not read."""
        spread = {name: with_gaps(getattr(self, name), excluded) for name in _PER_FRAME}
        return replace(self, **spread)  # type: ignore[arg-type]

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each frame."""
        import pandas as pd

        columns = {"down": self.shifts[:, 0], "right": self.shifts[:, 1]}
        columns |= {"local_motion": self.local_motion, "correlation": self.correlations}
        columns |= {"outlying": self.outlying, "gain_step": self.gain_steps}
        return pd.DataFrame(columns).rename_axis("frame")

    def _headline(self) -> str:
        largest = np.nanmax(np.hypot(*self.shifts.T), initial=0)
        kind = "rigid and non-rigid" if self.local_shifts.size else "rigid"
        return (
            f"{kind} motion of up to {largest:.1f} pixels in {counted(len(self.shifts), 'frame')}, "
            f"{self.outlying.sum():,} of them outlying"
        )


@dataclass(frozen=True)
class AlignmentQuality:
    """What lets a user judge the correction. Frames are numbered as in the recording.

    Attributes
    ----------
    frames : (n_checks,)
        Where each of some short runs of frames begins.
    motion_before, motion_after : (n_checks,)
        The motion in each run before and after correction, as a root mean square in pixels.
    clip_frames : (n_pictures,)
        The first frame of each picture of the clip.
    clip_before, clip_after : (n_pictures, n_rows, n_columns)
        A stretch that moves much, in blocks of pixels if the field is large. Each picture is
        the mean of a few frames if they are dim.
    warnings : tuple of str
    """

    frames: np.ndarray
    motion_before: np.ndarray
    motion_after: np.ndarray
    clip_frames: np.ndarray
    clip_before: np.ndarray
    clip_after: np.ndarray
    warnings: tuple[str, ...] = ()


def with_gaps(values: np.ndarray, excluded: np.ndarray) -> np.ndarray:
    """Put values back on the recording's own frames, with NaN or False at those excluded."""
    if not excluded.any():
        return values
    missing = False if values.dtype == bool else np.nan
    spread = np.full((len(excluded), *values.shape[1:]), missing, values.dtype)
    spread[~excluded] = values
    return spread

"""Estimate a movie's motion, and find the flaws of its frames."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from chomp.chunks import Frames, as_frames
from chomp.imaging.frames import MendedMovie, one_blas_thread
from chomp.imaging.motion import Registration
from chomp.imaging.registration.flaws import find_flaws
from chomp.imaging.registration.nonrigid import MIN_SIDE, FieldFitter, Fields, steadied_fields
from chomp.imaging.registration.rigid import Matcher, Matches, trusted_shifts
from chomp.imaging.registration.scan_offset import find_scan_offset
from chomp.imaging.registration.working_movie import WorkingMovie
from chomp.results import counted

_FIRST_SEARCH, _WIDEST_SEARCH = 0.1, 0.25  # as shares of the shorter side
_MIN_SEARCH = 8  # pixels
# The worst matches that are checked, the frames between them, and those that give the usual match.
_N_SUSPECTS, _SUSPECT_SPACING, _USUAL_FRAMES = 24, 7, 301


@one_blas_thread()
def register(
    movie: Frames,
    *,
    max_shift: float | None = None,
    nonrigid: bool = True,
    drop_outlying: bool = True,
) -> Registration:
    """Estimate each frame's motion, rigid and non-rigid, to a fraction of a pixel.

    Frames are matched with a reference built from a sample of them. A movement is kept only as far
    as it exceeds what noise and the cells' activity would invent, so a still movie stays still.
    The offset of a bidirectional scan, outlying frames and steps in gain are found too.

    Parameters
    ----------
    movie : (n_frames, n_rows, n_columns)
        An array, or anything that gives frames when sliced. It is read in chunks: once, or twice
        if its motion is non-rigid. NaN pixels count as missing.
    max_shift
        The largest rigid shift looked for, in pixels, up to a quarter of the shorter side. By
        default that is searched only if frames reach the limit of a search over a tenth.
    nonrigid
        Whether to look for non-rigid motion.
    drop_outlying
        Whether to mark flooded, saturated and dark frames, so that later stages leave them out.

    Returns
    -------
    Registration
        For `find_cells`. Shifts are from the typical position.
    """
    mended = MendedMovie.of(as_frames(movie))
    side = min(mended.dead.shape)
    if max_shift is not None and not max_shift > 0:
        raise ValueError(f"`max_shift` must be a positive number of pixels, not {max_shift}")
    offset = find_scan_offset(run.mean(axis=0) for _, run in mended.sample())
    working = WorkingMovie.of(replace(mended, scan_offset=offset))
    # A wider search is slower and more easily misled, so by default it comes only at need.
    widest = min(max_shift or np.inf, _WIDEST_SEARCH * side)
    first = widest if max_shift else min(widest, max(_FIRST_SEARCH * side, _MIN_SEARCH))
    search = _Search.within(first, working)
    if search.n_at_limit and widest > first:
        wider = _Search.within(widest, working)
        search = max(wider, search, key=lambda each: each.matches.confirmed.sum() - each.n_at_limit)
    matches, is_steady = search.matches, search.is_steady
    outlying, gain_steps = find_flaws(search.brightness, search.blank)
    shifts = trusted_shifts(matches, ~outlying, is_steady=is_steady)
    motion = replace(
        Registration.rigid(0 * matches.shifts if shifts is None else working.factor * shifts),
        correlations=matches.correlations,
        outlying=outlying,
        gain_steps=gain_steps,
        scan_offset=offset,
    )
    if nonrigid and side >= MIN_SIDE:
        motion = _with_nonrigid(working, motion, has_picture=is_steady)

    warnings = []
    if shifts is None and not motion.local_shifts.size:
        warnings.append(
            "No frame was moved: the frames are too dim, or too dark at rest, for their motion to "
            "be measured. If there is a steadier channel, give it as `align_channel`."
        )
    elif search.n_at_limit and np.abs(motion.shifts).max() > search.reach * working.factor / 2:
        warnings.append(
            f"{counted(search.n_at_limit, 'frame')} may have moved further than the "
            f"{search.reach * working.factor} pixels that were searched."
        )
    return replace(motion, outlying=outlying & drop_outlying, warnings=tuple(warnings))


@dataclass(frozen=True)
class _Search:
    """One pass over the frames, for rigid shifts of up to ``reach`` working pixels."""

    reach: int
    is_steady: bool
    matches: Matches
    brightness: np.ndarray
    blank: np.ndarray

    @classmethod
    def within(cls, pixels: float, working: WorkingMovie) -> "_Search":
        matcher = Matcher.of_sample(working.sample, math.ceil(pixels / working.factor))
        brightness, blank, *matched = working.survey(matcher.match)
        return cls(matcher.reach, matcher.is_steady, Matches(*matched), brightness, blank)

    @property
    def n_at_limit(self) -> int:
        at_limit = (np.abs(self.matches.shifts) > self.reach).any(axis=1)
        return int(np.count_nonzero(at_limit & self.matches.confirmed))


def _with_nonrigid(working: WorkingMovie, motion: Registration, has_picture: bool) -> Registration:
    """Fit a field of shifts to every frame, if a sample or the worst matches show the need."""
    sample, shifts = working.sample, motion.shifts[working.sample_frames]
    fitter = FieldFitter(sample[::2], shifts[::2], working.factor)  # enough to tell the need
    needed = fitter.halves(sample[::4], shifts[::4]).local().agree()
    if has_picture and not needed and len(suspects := _worst_matches(motion)):
        frames = np.concatenate([working.read(slice(frame, frame + 1)) for frame in suspects])
        needed = fitter.halves(frames, motion.shifts[suspects]).local().agree()
    if not needed:
        return motion

    fit = FieldFitter(sample, shifts, working.factor).sharpened()
    fitted, errors = working.collect(lambda span, frames: fit(frames, motion.shifts[span]))
    kept = ~motion.outlying
    fields = np.zeros_like(fitted)
    fields[kept] = steadied_fields(Fields(fitted[kept], errors[kept]))
    rigid = fields.mean(axis=(2, 3), keepdims=True)
    return replace(motion, shifts=rigid[:, :, 0, 0].astype(float), local_shifts=fields - rigid)


def _worst_matches(motion: Registration) -> np.ndarray:
    """Pick the frames that fall furthest below their usual match: a sample can miss a short run."""
    kept = np.flatnonzero(~motion.outlying)
    matches = motion.correlations[kept]
    shortfall = matches - ndimage.median_filter(matches, min(_USUAL_FRAMES, len(matches)))
    lows = np.flatnonzero(shortfall == ndimage.minimum_filter1d(shortfall, _SUSPECT_SPACING))
    worst = lows[np.argsort(shortfall[lows])[:_N_SUSPECTS]]
    return np.sort(kept[worst]) if len(worst) == _N_SUSPECTS else kept[:0]


@one_blas_thread()
def with_flaws(
    movie: Frames, motion: Registration | None, *, drop_outlying: bool = True
) -> Registration:
    """Give a known motion, or none, this movie's outlying frames and steps in gain."""
    outlying, gain_steps = find_flaws(*WorkingMovie.of(MendedMovie.of(movie)).survey())
    motion = motion or Registration.rigid(np.zeros((movie.shape[0], 2)))
    return replace(motion, outlying=outlying & drop_outlying, gain_steps=gain_steps)


def motion_of(
    movie: Frames, motion: Registration | None = None, shifts: ArrayLike | None = None
) -> Registration:
    """Return the motion that a caller gave, whole or as rigid shifts, or else estimate it."""
    if motion is not None and shifts is not None:
        raise ValueError("give `motion` or `shifts`, not both")
    if shifts is None:
        return register(movie) if motion is None else motion.of_movie(movie.shape[0])
    array = np.array(shifts, float)
    if array.shape != (movie.shape[0], 2) or not np.isfinite(array).all():
        raise ValueError(
            f"`shifts` must be finite and shaped ({movie.shape[0]}, 2), not {array.shape}"
        )
    return with_flaws(movie, Registration.rigid(array))

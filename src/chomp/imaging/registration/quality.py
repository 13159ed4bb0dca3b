"""Measure the motion that is left after correction, and cut a clip that shows it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from chomp.chunks import Frames
from chomp.imaging.aligned_movie import AlignedMovie
from chomp.imaging.alignment import mean_of
from chomp.imaging.frames import one_blas_thread, shrink
from chomp.imaging.missing import filled
from chomp.imaging.motion import AlignmentQuality, Registration
from chomp.imaging.registration.nonrigid import MIN_SIDE, FieldFitter, Halves
from chomp.imaging.registration.rigid import has_steady_picture

_SIDE = 192  # of the clip and of the frames that are measured, at most
_MAX_LEFT = 1.0  # pixels of motion, above which the user is warned
_FRAMES_OF_RUN = 4  # that are aligned, of which every other one is measured
_N_PICTURES, _MAX_POOLED = 40, 4  # of the clip, and the frames in each


@one_blas_thread()
def check_alignment(movie: Frames, motion: Registration, numbers: np.ndarray) -> AlignmentQuality:
    """Align a sample of the frames, and measure its motion afresh.

    ``numbers`` are those that the frames have in the recording.
    """
    aligned = motion.aligned(movie)
    mended = aligned.mended
    factor = -(-min(mended.dead.shape) // _SIDE)
    runs = []
    for span, run in mended.sample():
        if len(kept := np.flatnonzero(~motion.outlying[span])[:_FRAMES_OF_RUN]):
            at = span.start + kept
            runs.append((at, shrink(aligned.align(at, run[kept]), factor)))
    frames, sample = map(np.concatenate, zip(*runs, strict=True))
    level = mean_of(sample, np.full_like(sample[0], np.nanmean(sample[::_FRAMES_OF_RUN])))
    sample = filled(sample, level)

    left, warnings = np.full(len(frames), np.nan), []
    if min(mended.dead.shape) >= MIN_SIDE:
        still = np.zeros((len(sample), 2))
        halves = FieldFitter(sample, still, factor).halves(sample[::2], still[::2])
        if halves.agree() or has_steady_picture(sample):  # or else activity would pass for motion
            left[::2] = Halves(*(each - each.mean(axis=0) for each in halves)).shared_motion()
        if halves.agree() and (size := np.sqrt(np.nanmean(left))) > _MAX_LEFT:
            warnings.append(
                f"The frames still move by about {size:.1f} pixels, which can make false events."
            )
    undone = np.sum(motion.shifts**2, axis=1) + motion.local_motion**2
    run_of = np.repeat(np.arange(len(runs)), [len(run) for run, _ in runs])
    after = np.maximum(_means(left, run_of), 0)
    clip_frames, clips = _clip(aligned, factor, _frames_to_pool(sample, level))
    return AlignmentQuality(
        frames=numbers[[run[0] for run, _ in runs]],
        motion_before=np.sqrt(_means(undone[frames], run_of) + np.nan_to_num(after)),
        motion_after=np.sqrt(after),
        clip_frames=numbers[clip_frames],
        clip_before=clips[0],
        clip_after=clips[1],
        warnings=tuple(warnings),
    )


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(groups, np.nan_to_num(values)) / np.bincount(groups, known)


def _frames_to_pool(sample: np.ndarray, level: np.ndarray) -> int:
    """Return how many frames it takes for the picture's contrast to reach their noise."""
    noise_variance = np.mean(np.diff(sample[:_N_PICTURES], axis=0) ** 2) / 2
    return int(np.clip(np.ceil(noise_variance / (level.var() or np.inf)), 1, _MAX_POOLED))


def _clip(aligned: AlignedMovie, factor: int, n_pooled: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first frame of each picture, and the pictures before and after, about 0 to 1."""
    mended, motion, n_frames = aligned.mended, aligned.motion, len(aligned)
    length = min(_N_PICTURES, n_frames // n_pooled) * n_pooled
    jitter = np.hypot(*np.diff(motion.shifts, axis=0, prepend=motion.shifts[:1]).T)
    busiest = ndimage.uniform_filter1d(jitter + motion.local_motion, length).argmax()
    starts = np.clip(busiest - length // 2, 0, n_frames - length) + np.arange(0, length, n_pooled)
    raw, pictures = replace(mended, scan_offset=0), []
    for start in starts:
        span = slice(start, start + n_pooled)
        before = raw.read(span)
        after = aligned.align(span, mended.read(span) if mended.scan_offset else before)
        pictures.append([shrink(frames.mean(axis=0), factor) for frames in (before, after)])
    clips = np.swapaxes(pictures, 0, 1)
    low, high = np.nanpercentile(clips[0, ::4], [1, 99])
    # Half precision halves the size of the file, and a flooded frame must not overflow it.
    return starts, np.clip((clips - low) / (high - low or 1), -1, 2).astype(np.float16)

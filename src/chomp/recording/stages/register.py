"""The first stage: from a movie to its motion."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from chomp import __version__
from chomp.imaging.motion import Registration
from chomp.imaging.registration import register as registration
from chomp.imaging.registration.flaws import describe_flaws
from chomp.imaging.registration.quality import check_alignment
from chomp.io.cells_file import CellsFile
from chomp.io.cells_writer import start_cells_file
from chomp.recording.recording import Recording
from chomp.recording.settings import MotionSettings, ReadingSettings


def register(
    recording: Recording, settings: MotionSettings, out: Path, *, earlier: Path | None = None
) -> None:
    """Start the file ``out`` with what was read, each plane's motion, and how well it is undone.

    The motion is taken from the file ``earlier``, if `has_same_motion` says that it can be.
    """
    known = _motions(earlier) if earlier and has_same_motion(recording, settings, earlier) else {}
    with start_cells_file(
        out, name=recording.name, files=recording.files, planes=recording.planes
    ) as results:
        results.add_settings(
            **ReadingSettings.part_of(recording.settings), **MotionSettings.part_of(settings)
        )
        results.add_source(recording.paths, _motion_key(recording, settings))
        for plane in results.planes:
            movie = recording.movie(plane.plane)
            motion = known.get(plane.plane) or _estimate(recording, plane.plane, settings)
            plane.add_frames(movie.excluded, movie.part_starts)
            plane.add_motion(motion.with_gaps(movie.excluded))
            quality = check_alignment(movie, motion, movie.frame_numbers)
            plane.add_quality(quality)
            listed = describe_flaws(motion, movie.frame_numbers)
            plane.add_warnings([*motion.warnings, *listed, *quality.warnings])
        results.add_warnings(recording.warnings)


def has_same_motion(recording: Recording, settings: MotionSettings, earlier: Path) -> bool:
    """Say whether a file holds the motion of the same unchanged files, with the same settings."""
    try:
        with CellsFile(earlier) as results:
            return bool(recording.files) and results.motion_key == _motion_key(recording, settings)
    except (ValueError, OSError):  # missing or damaged: the motion is simply estimated again
        return False


def _estimate(recording: Recording, plane: int | None, settings: MotionSettings) -> Registration:
    movie = recording.movie(plane)
    if not settings.correct_motion:
        return registration.with_flaws(movie, None, drop_outlying=settings.drop_outlying)
    guide = recording.movie(plane, settings.align_channel)
    if guide.shape != movie.shape:
        raise ValueError(f"`align_channel` has the shape {guide.shape}, not {movie.shape}")
    motion = registration.register(
        guide,
        max_shift=settings.max_shift,
        nonrigid=settings.nonrigid,
        drop_outlying=settings.drop_outlying,
    )
    if guide is movie:
        return motion
    # A frame is of no use if it could not be aligned, or if it is flooded in the cells' channel.
    own = registration.with_flaws(movie, motion, drop_outlying=settings.drop_outlying)
    return replace(own, outlying=own.outlying | motion.outlying)


def _motions(path: Path) -> dict[int | None, Registration]:
    with CellsFile(path) as results:
        return {plane.plane: plane.motion.select(~plane.excluded) for plane in results.planes}


def _motion_key(recording: Recording, settings: MotionSettings) -> str:
    """Digest all that the motion depends on."""
    files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in recording.files]
    given = ReadingSettings.part_of(recording.settings), MotionSettings.part_of(settings)
    return hashlib.sha256(json.dumps([__version__, files, given]).encode()).hexdigest()

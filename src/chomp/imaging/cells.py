"""Find the cells of a calcium movie, active and silent, or those of a single image."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from chomp.chunks import Frames, as_array, as_frames
from chomp.imaging import shapes
from chomp.imaging.diameter import MIN_DIAMETER, describe
from chomp.imaging.frames import check_movie, one_blas_thread
from chomp.imaging.motion import Registration
from chomp.imaging.readout import read_out
from chomp.imaging.registration.register import motion_of
from chomp.imaging.results import Cells
from chomp.imaging.rois import Roi, checked_rois
from chomp.imaging.search import search
from chomp.imaging.selection import select_rois, select_somata
from chomp.imaging.survey import survey_image, survey_movie
from chomp.localisation.patches import PatchOperator

Diameter = float | Sequence[float] | None

_MIN_FRAMES = 10


@one_blas_thread()
def find_cells(
    movie: Frames,
    *,
    frame_rate: float | None = None,
    diameter: Diameter = None,
    rois: Sequence[Roi] | Cells | None = None,
    motion: Registration | None = None,
    shifts: ArrayLike | None = None,
    basis: ArrayLike | None = None,
    examples: ArrayLike | None = None,
    threshold: float = 1.0,
) -> Cells:
    """Find cell bodies from their activity and from the mean image, with no count given.

    Parameters
    ----------
    movie : (n_frames, n_rows, n_columns) or (n_rows, n_columns)
        An array, or anything that gives frames when sliced, which is read in chunks. A single
        image gives the cells that show at rest.
    frame_rate
        Frames per second. A single image needs none.
    diameter
        A typical cell's width in pixels, or its extent along rows and along columns if pixels
        are oblong. By default it is estimated. One that seems far off is used, with a warning.
    rois
        Your own outlines, or the cells of an earlier run, to report in place of those found.
        They keep their order and names. Other sources are still found and demixed.
    motion : Registration, optional
        From `register`, which is called if neither this nor ``shifts`` is given.
    shifts : (n_frames, 2), optional
        Rigid shifts, in place of ``motion``. Zeros leave the frames where they are.
    basis : (n_atoms, height, width), optional
        Atoms with odd sides for the search of activity, the first of them the typical cell,
        such as the ``basis`` of an earlier result. By default they are learnt from the movie.
    examples : (n, 2), optional
        The centres of some cells that you have labelled, to learn the basis from.
    threshold
        Scales the evidence that a cell needs: lower finds more.

    Returns
    -------
    Cells
        Best first, unless ``rois`` are given. There may be none.

    Raises
    ------
    ValueError
        If the movie has under 10 frames, or a setting does not suit it.
    """
    movie = as_frames(movie)
    check_settings(movie.shape, frame_rate=frame_rate, diameter=diameter)
    field_shape = tuple(movie.shape[-2:])
    if not 0 < threshold < np.inf:
        raise ValueError(f"`threshold` must be a positive number, not {threshold}")
    if basis is not None and examples is not None:
        raise ValueError("give `basis` or `examples` to learn one from, not both")
    basis = None if basis is None else PatchOperator(basis, field_shape).basis
    examples = None if examples is None else _checked_examples(examples, field_shape)
    outlines = None if rois is None else _outlines(rois, field_shape)
    areas = [len(roi.pixels) for roi in outlines or [] if len(roi.pixels)]
    given = None if diameter is None else np.array(diameter, float)

    if len(movie.shape) == 2:
        if any(setting is not None for setting in (motion, shifts, basis, examples)):
            raise ValueError("`motion`, `shifts`, `basis` and `examples` are for movies only")
        motion = Registration.rigid(np.zeros((1, 2)))
        survey = survey_image(as_array(movie[:]), given, areas)
    else:
        assert frame_rate is not None
        motion = motion_of(movie, motion, shifts)
        survey = survey_movie(movie, motion, frame_rate, given, areas)
    for message in survey.warnings:
        warnings.warn(message, stacklevel=3)

    grid, (height, width) = survey.grid, survey.size
    found = search(survey, threshold, basis, examples)
    chosen = (
        select_somata(found, grid) if outlines is None else select_rois(outlines, found, survey)
    )
    surrounds, active = read_out(chosen, survey)
    return Cells(
        **vars(chosen),
        surrounds=surrounds,
        active=active,
        motion=motion,
        frame_rate=float(frame_rate or np.nan),
        diameter=float(np.sqrt(height * width)),
        aspect=float(height / width),
        mean_image=survey.mean_image,
        max_image=survey.max_image,
        correlation_image=survey.correlation_image(),
        score_images=np.array(found.score_images, np.float32),
        basis=shapes.rescale(found.atoms, grid.scale) if basis is None else basis,
        warnings=survey.warnings,
    )


def check_settings(
    shape: tuple[int, ...], *, frame_rate: float | None, diameter: Diameter = None
) -> None:
    """Raise the ``ValueError`` that `find_cells` would, without reading a frame."""
    if len(shape) != 2:
        check_movie(shape)
        if shape[0] < _MIN_FRAMES:
            raise ValueError(f"too few frames: finding cells needs {_MIN_FRAMES}, not {shape[0]}")
        if frame_rate is None:
            raise ValueError("a movie needs its `frame_rate`")
    if frame_rate is not None and not 0 < frame_rate < np.inf:
        raise ValueError(f"`frame_rate` must be a positive number of hertz, not {frame_rate}")
    field = f"the field of {shape[-2]} × {shape[-1]} pixels"
    if min(shape[-2:]) < MIN_DIAMETER:
        raise ValueError(f"{field} is too small to hold a cell")
    if diameter is None:
        return
    size = np.array(diameter, float)
    if size.shape not in ((), (2,)):
        raise ValueError(f"`diameter` must be one number, or a height and a width, not {diameter}")
    if not np.all(size >= MIN_DIAMETER):
        raise ValueError(f"`diameter` must be at least {MIN_DIAMETER} pixels, not {describe(size)}")
    if np.any(size > shape[-2:]):
        raise ValueError(f"`diameter`, {describe(size)} pixels, is larger than {field}")


def _outlines(rois: Sequence[Roi] | Cells, field_shape: tuple[int, ...]) -> list[Roi]:
    if not isinstance(rois, Cells):
        return checked_rois(rois, field_shape)
    if rois.field_shape != field_shape:
        raise ValueError(f"`rois` come from a field of shape {rois.field_shape}, not {field_shape}")
    return rois.rois()


def _checked_examples(examples: ArrayLike, field_shape: tuple[int, ...]) -> np.ndarray:
    centres = np.asarray(examples, float)
    if centres.ndim != 2 or centres.shape[1] != 2 or not len(centres):
        raise ValueError(f"`examples` must be centres shaped (n, 2), not {centres.shape}")
    inside = ((centres >= 0) & (centres < field_shape)).all(axis=1)
    if not inside.all():
        outside = centres[inside.argmin()].tolist()
        raise ValueError(f"the example at {outside} lies outside the field {tuple(field_shape)}")
    return centres

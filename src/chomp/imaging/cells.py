"""Find the cells of a calcium movie, active and silent."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from chomp.chunks import Frames, as_frames
from chomp.imaging import shapes
from chomp.imaging.activity import ActivitySearch
from chomp.imaging.anatomy import find_bright, find_nuclei
from chomp.imaging.binning import bin_movie
from chomp.imaging.footprints import as_matrix
from chomp.imaging.frames import check_movie, enlarge, one_blas_thread, shrink
from chomp.imaging.motion import Registration
from chomp.imaging.registration import motion_of
from chomp.imaging.residual import Residual
from chomp.imaging.results import Cells
from chomp.imaging.somata import Soma, active_somata, light_of, new_somata
from chomp.localisation.patches import PatchOperator

_MIN_DIAMETER = 3
_MIN_FRAMES = 10
_WORKING_DIAMETER = 8  # pixels are pooled as long as a cell stays this wide
_ACTIVE_EVIDENCE = 0.5  # a known place needs less evidence of activity than a search does


@one_blas_thread()
def find_cells(
    movie: Frames,
    *,
    frame_rate: float,
    diameter: float,
    motion: Registration | None = None,
    shifts: ArrayLike | None = None,
    basis: ArrayLike | None = None,
    examples: ArrayLike | None = None,
    threshold: float = 1.0,
) -> Cells:
    """Find cell bodies from their activity and from the mean image, with no count given.

    Parameters
    ----------
    movie : (n_frames, n_rows, n_columns)
        An array, or anything that gives frames when sliced. It is read once, in chunks.
    frame_rate, diameter
        Frames per second, and a typical cell's width in pixels.
    motion : Registration, optional
        From `register`, which is called if neither this nor ``shifts`` is given.
    shifts : (n_frames, 2), optional
        Rigid shifts, in place of ``motion``. Zeros leave the frames where they are.
    basis : (n_atoms, side, side), optional
        Atoms with an odd side, the first of them the typical cell, such as the ``basis`` of
        an earlier result. By default they are learnt from the movie.
    examples : (n, 2), optional
        The centres of some cells that you have labelled, to learn the basis from.
    threshold
        Scales the evidence that a cell needs: lower finds more.

    Returns
    -------
    Cells
        Best first. There may be none.

    Raises
    ------
    ValueError
        If the movie is not finite or has under 10 frames, or a setting does not suit it.
    """
    movie = as_frames(movie)
    check_settings(movie.shape, frame_rate=frame_rate, diameter=diameter)
    field_shape = movie.shape[1:]
    if not 0 < threshold < np.inf:
        raise ValueError(f"threshold must be a positive number, not {threshold}")
    if basis is not None and examples is not None:
        raise ValueError("give a basis or examples to learn one from, not both")
    block = max(1, int(diameter // _WORKING_DIAMETER))
    width = diameter / block
    given = None if basis is None else PatchOperator(basis, field_shape).basis
    centres = (
        None if examples is None else (_checked_examples(examples, field_shape) + 0.5) / block - 0.5
    )
    motion = motion_of(movie, motion, shifts)

    binned = bin_movie(movie, motion, frame_rate=frame_rate, block=block)
    live = shrink(binned.live.astype(np.float32), block) == 1
    mean = shrink(binned.mean_image, block)

    search = ActivitySearch(Residual(binned, live, width), threshold)
    atoms = shapes.learn_basis([], width) if given is None else shapes.rescale(given, 1 / block)
    activity_images = search.grow(atoms)
    if given is None:
        atoms = _learn(active_somata(search.sources, width), mean, centres, width)
    search.finish(atoms)
    resting = mean - search.mean_activity()
    somata = active_somata(search.sources, width)
    n_active = len(somata)
    known = light_of(somata, resting, width)
    bright = find_bright(resting, known, live, atoms, width, threshold)
    somata += new_somata(bright, somata, width, resting - known)
    nuclei = find_nuclei(resting, light_of(somata, resting, width), live, width, threshold, centres)
    somata += new_somata(nuclei, somata, width)

    active = [
        index < n_active or search.evidence_at(soma.footprint) > _ACTIVE_EVIDENCE
        for index, soma in enumerate(somata)
    ]
    order = np.argsort([-soma.evidence for soma in somata], kind="stable")
    footprints = [somata[index].footprint.body(block) for index in order]
    images = [enlarge(np.maximum(bright.image, nuclei.image), block, field_shape)]
    images += [enlarge(image, block * search.pool, field_shape) for image in activity_images]
    return Cells(
        locations=np.reshape([footprint.centre for footprint in footprints], (-1, 2)),
        masks=as_matrix(footprints, field_shape),
        scores=np.array([somata[index].evidence for index in order], float),
        active=np.array(active, bool)[order],
        motion=motion,
        frame_rate=float(frame_rate),
        diameter=float(diameter),
        mean_image=binned.mean_image,
        score_images=np.array(images, np.float32),
        basis=shapes.rescale(atoms, block) if given is None else given,
    )


def check_settings(shape: tuple[int, ...], *, frame_rate: float, diameter: float) -> None:
    """Raise the ``ValueError`` that `find_cells` would, without reading a frame."""
    check_movie(shape)
    if not 0 < frame_rate < np.inf:
        raise ValueError(f"frame_rate must be a positive number of hertz, not {frame_rate}")
    if not diameter >= _MIN_DIAMETER:
        raise ValueError(f"diameter must be at least {_MIN_DIAMETER} pixels, not {diameter}")
    if diameter > min(shape[1:]):
        raise ValueError(
            f"the diameter, {diameter:g} pixels, is larger than the field of "
            f"{shape[1]} × {shape[2]} pixels"
        )
    if shape[0] < _MIN_FRAMES:
        raise ValueError(f"too few frames: finding cells needs {_MIN_FRAMES}, not {shape[0]}")


def _checked_examples(examples: ArrayLike, field_shape: tuple[int, ...]) -> np.ndarray:
    centres = np.asarray(examples, float)
    if centres.ndim != 2 or centres.shape[1] != 2 or not len(centres):
        raise ValueError(f"examples must be centres shaped (n, 2), not {centres.shape}")
    inside = ((centres >= 0) & (centres < field_shape)).all(axis=1)
    if not inside.all():
        outside = centres[inside.argmin()].tolist()
        raise ValueError(f"the example at {outside} lies outside the field {tuple(field_shape)}")
    return centres


def _learn(
    somata: list[Soma], mean: np.ndarray, examples: np.ndarray | None, diameter: float
) -> np.ndarray:
    """Learn the basis from the active cells' footprints, or from the examples' alone."""
    footprints = [soma.footprint for soma in somata]
    patches = []
    if examples is not None:
        footprints = [
            f for f in footprints if np.hypot(*(examples - f.centre).T).min() < diameter / 2
        ]
        light = np.maximum(mean - ndimage.gaussian_filter(mean, diameter), 0)
        patches += list(shapes.cut_patches(light, examples, diameter))
    patches += [shapes.cut_patches(f.weights, f.centre - f.corner, diameter)[0] for f in footprints]
    return shapes.learn_basis(patches, diameter)

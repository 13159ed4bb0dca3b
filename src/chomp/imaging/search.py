"""Search a field for cells: in its activity, at rest, and in the activity that it shares."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from chomp.imaging import shapes, tuning
from chomp.imaging.activity import ActivitySearch
from chomp.imaging.anatomy import evidence_of, pick_live_cells
from chomp.imaging.footprints import Footprint, as_matrix
from chomp.imaging.residual import Residual, Source
from chomp.imaging.resting import add_picks
from chomp.imaging.somata import Soma, active_somata, has_transients
from chomp.imaging.survey import Survey

_REST_PERCENTILE = 20  # of a trace


@dataclass(frozen=True)
class Findings:
    """What a search has found.

    Attributes
    ----------
    somata, others
        The cell bodies, and the sources that are none, on the grid.
    score_images
        The evidence at each pixel of the field, for each order of cumulant that was searched.
    atoms
        The basis, on the grid.
    """

    somata: list[Soma]
    others: list[Footprint]
    score_images: list[np.ndarray]
    atoms: np.ndarray


def search(
    survey: Survey, threshold: float, basis: np.ndarray | None, examples: np.ndarray | None
) -> Findings:
    """Find the cell bodies and other sources. The survey's bins lose their background."""
    grid = survey.grid
    if survey.bins is None:
        nothing = Findings([], [], [], shapes.learn_atoms([], grid.diameter))
        return _add_shown(nothing, survey.mean_image, survey, threshold)
    trusted = grid.shrink(~survey.live) == 0
    residual = Residual(survey.bins, survey.bin_seconds, trusted, grid.diameter)
    found, sources = _search_activity(residual, survey, threshold, basis, examples)
    resting = survey.mean_image - grid.enlarge(_mean_activity(sources, grid.shape))
    found = _add_shown(found, resting, survey, threshold)
    # Cells that fire only with all the others, and are dark at rest, show nowhere but here.
    course, shared = residual.synchrony([source.trace for source in sources])
    if not has_transients(course):
        return found
    more = _add_shown(found, grid.enlarge(shared), survey, threshold * tuning.SHARED_EVIDENCE)
    return replace(found, somata=more.somata)


def _search_activity(
    residual: Residual,
    survey: Survey,
    threshold: float,
    basis: np.ndarray | None,
    examples: np.ndarray | None,
) -> tuple[Findings, list[Source]]:
    """Find the sources that change, and then restore the residual."""
    grid, width = survey.grid, survey.grid.diameter
    activity = ActivitySearch(residual, threshold)
    atoms = (
        shapes.learn_atoms([], width) if basis is None else shapes.rescale(basis, 1 / grid.scale)
    )
    images = [grid.enlarge(image, activity.pool) for image in activity.grow(atoms)]
    if basis is None:
        centres = None if examples is None else grid.from_field(examples)
        mean = grid.shrink(survey.mean_image)
        atoms = _learn(active_somata(activity.sources, width), mean, centres, width)
    activity.finish(atoms)
    residual.restore(activity.sources)
    somata = active_somata(activity.sources, width)
    bodies = {id(soma.footprint) for soma in somata}
    others = [source.footprint for source in activity.sources if id(source.footprint) not in bodies]
    return Findings(somata, others, images, atoms), activity.sources


def _mean_activity(sources: list[Source], shape: tuple[int, ...]) -> np.ndarray:
    """Return the light that activity adds to the mean, where busy processes hide resting cells."""
    above_rest = np.array([-np.percentile(source.trace, _REST_PERCENTILE) for source in sources])
    return (above_rest @ as_matrix([source.footprint for source in sources], shape)).reshape(shape)


def _add_shown(found: Findings, image: np.ndarray, survey: Survey, threshold: float) -> Findings:
    """Add the cells that show in an image of the field, and the image of their evidence."""
    grid = survey.grid
    picks = pick_live_cells(image, survey.live, survey.size, threshold)
    somata = add_picks(found.somata, picks, grid.shrink(image), grid, threshold)
    evidence = evidence_of(picks.image, threshold)
    return replace(found, somata=somata, score_images=[evidence, *found.score_images])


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
    return shapes.learn_atoms(patches, diameter)

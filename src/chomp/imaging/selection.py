"""Decide which of the findings are reported: the cell bodies, or else the user's outlines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from chomp.imaging.grid import Grid
from chomp.imaging.resting import resting_footprint
from chomp.imaging.rois import Roi
from chomp.imaging.search import Findings
from chomp.imaging.survey import Survey

_SAME_SOURCE = 0.7  # the share of one's pixels in another, beyond which the two are one source
_CLICK_REACH = 0.3  # a click this near a source's centre means that source, in diameters


@dataclass(frozen=True)
class Selection:
    """The fields of `Cells` that say which cells there are."""

    locations: np.ndarray
    masks: sparse.csr_array
    scores: np.ndarray
    names: np.ndarray
    unreported: sparse.csr_array


def select_somata(found: Findings, grid: Grid) -> Selection:
    """Report the cell bodies, best first."""
    somata = sorted(found.somata, key=lambda soma: -soma.evidence)
    masks = grid.enlarge_masks([soma.footprint for soma in somata])
    return Selection(
        locations=_centres(masks, grid.field_shape),
        masks=masks,
        scores=np.array([soma.evidence for soma in somata], float),
        names=np.arange(len(somata)).astype(str),
        unreported=_unlike(grid.enlarge_masks(found.others), masks),
    )


def select_rois(rois: Sequence[Roi], found: Findings, survey: Survey) -> Selection:
    """Report the outlines. Whatever else was found stays in the demixing.

    So a cell that the user rejects goes on taking its light out of its neighbours' traces.
    """
    grid, mean = survey.grid, survey.grid.shrink(survey.mean_image)
    detected = select_somata(found, grid)
    sources = sparse.vstack([detected.unreported, detected.masks], "csr")
    drawn = [_mask_of(roi, grid.field_shape) for roi in rois]
    free = _unlike(sources, sparse.vstack([sources[:0], *drawn], "csr"))
    rows = [
        mask if mask.nnz else _clicked(np.asarray(roi.location), free, mean, grid)
        for roi, mask in zip(rois, drawn, strict=True)
    ]
    masks = sparse.vstack([sources[:0], *rows], "csr")
    locations = _centres(masks, grid.field_shape)
    scores = np.max(found.score_images, axis=0)[*np.rint(locations).astype(int).T].astype(float)
    for index, roi in enumerate(rois):
        if roi.location is not None and len(roi.pixels):
            locations[index] = roi.location
        if roi.score is not None:
            scores[index] = roi.score
    names = np.array([roi.name for roi in rois], str)
    return Selection(locations, masks, scores, names, _unlike(free, masks))


def _mask_of(roi: Roi, field_shape: tuple[int, ...]) -> sparse.csr_array:
    pixels = np.ravel_multi_index(tuple(roi.pixels.T), field_shape)
    weights = np.ones(len(pixels)) if roi.weights is None else roi.weights
    shape = 1, field_shape[0] * field_shape[1]
    return sparse.csr_array((weights, (0 * pixels, pixels)), shape, np.float32)


def _clicked(
    point: np.ndarray, free: sparse.csr_array, mean: np.ndarray, grid: Grid
) -> sparse.csr_array:
    """Return the mask of the unreported source at a point, or else one from the mean image."""
    distance = np.hypot(*((_centres(free, grid.field_shape) - point) / grid.scale).T)
    if distance.min(initial=np.inf) < _CLICK_REACH * grid.diameter:
        return free[[distance.argmin()]]
    return grid.enlarge_masks([resting_footprint(mean, grid.from_field(point), grid.diameter)])


def _centres(masks: sparse.csr_array, field_shape: tuple[int, ...]) -> np.ndarray:
    """Return the mean row and column of each mask's pixels."""
    pixels = np.column_stack(np.unravel_index(masks.indices, field_shape))
    return np.add.reduceat(pixels, masks.indptr[:-1]) / np.diff(masks.indptr)[:, None]


def _unlike(sources: sparse.csr_array, masks: sparse.csr_array) -> sparse.csr_array:
    """Drop the sources that would split the masks' light: those in them, and those around one."""
    regions, outlines = (sources > 0).astype(int), (masks > 0).astype(int)
    is_copy = regions @ (outlines.sum(axis=0) > 0) > _SAME_SOURCE * np.diff(regions.indptr)
    common = (regions @ outlines.T).tocoo()
    is_copy[common.row[common.data > _SAME_SOURCE * np.diff(outlines.indptr)[common.col]]] = True
    return sources[np.flatnonzero(~is_copy)]

"""Solve the ℓ1 problem of the traces in the lanes."""

import numpy as np

from chomp.deconvolution import irls, kalman
from chomp.deconvolution.lanes import LANES
from chomp.deconvolution.linking import linked_kernel


def minimise(
    planes: np.ndarray,
    model: np.ndarray,
    penalty: np.ndarray | float,
    limits: irls.Limits,
    *,
    signed: bool,
    size: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Leave the innovations in MEAN; return each lane's steps and relative duality gap."""
    pairs, control = irls.prepare(planes, penalty, limits, signed=signed, size=size)
    _iterate(planes, model, pairs, control, np.empty(LANES), False)
    return control[irls.N_STEPS], control[irls.RELATIVE_GAP]


@linked_kernel
def _iterate(
    planes: np.ndarray,
    model: np.ndarray,
    pairs: np.ndarray,
    control: np.ndarray,
    misfit: np.ndarray,
    one_problem: bool,
) -> None:
    irls.start(planes, pairs, control)
    moving = True
    while moving:
        kalman.smooth(planes, model, misfit)
        moving = irls.step(planes, pairs, control, misfit, one_problem)
    irls.finish(planes, pairs)

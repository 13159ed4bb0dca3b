"""Take a field's cumulants once, for all the methods that need nothing else."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from chomp.localisation.pursuit.cumulants import Cumulants, cumulants
from chomp.studies.contract import Spec
from chomp.studies.store import Record
from chomp.studies.trials import CUMULANTS, Batch, succeeded

_WHOLE = ("basis", "order", "n_frames", "covariance")
_HALVED = ("statistics", "mean", "variance")  # float32 rounds far below their sampling error


def from_frames(frames: np.ndarray, basis: np.ndarray, order: int) -> Cumulants:
    """Return the cumulants up to this order, without the covariance."""
    return cumulants(frames, basis, order=order, keep_covariance=False)


def take_cumulants(truth: Mapping[str, Any], order: int) -> Record:
    """Return the record of a field's cumulants, to this order or as far as its frames allow."""
    taken = from_frames(truth["frames"], truth["basis"], min(order, len(truth["frames"])))
    halved = {name: getattr(taken, name).astype(np.float32) for name in _HALVED}
    return {name: getattr(taken, name) for name in _WHOLE} | halved


def restored(record: Record, order: int) -> Cumulants:
    """Return the cumulants in a record up to this order, whatever other methods have asked for."""
    if order > record["order"]:
        raise ValueError(f"too few frames: order {order} needs as many, not {record['n_frames']}")
    n_entries = math.comb(len(record["basis"]) + order, order) - 1
    fields: Record = {name: record[name] for name in _WHOLE} | {"order": order}
    fields |= {name: record[name].astype(float) for name in _HALVED}
    fields["statistics"] = fields["statistics"][:n_entries]
    return Cumulants(**fields)


def write_cumulants(job: Spec, inputs: Iterable[str], output: str) -> None:
    """Write the cumulants of each trial of a batch."""

    def take(scene: str, _part: str, trial: int, truth: Any) -> Record:
        return take_cumulants(succeeded(truth), job["order"]) | {"seed": batch.seed(scene, trial)}

    batch = Batch(job, inputs)
    batch.run_each(output, take, [CUMULANTS])

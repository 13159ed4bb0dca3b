"""The scene ``files``: stored frames whose sources are known."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from chomp.io.arrays import open_array
from chomp.studies.contract import BrokenContractError, LazyDict
from chomp.studies.tasks.localise.contract import CONTRACT
from chomp.studies.tasks.localise.locations import read_locations


def files(rng: np.random.Generator, **settings: Any) -> LazyDict:
    """Return the same data in every trial."""
    return _read(**settings)


@lru_cache(maxsize=1)
def _read(
    frames: str, basis: str, locations: str, dataset: str | None, noise_std: float | None
) -> LazyDict:
    with open_array(Path(frames), dataset=dataset) as stored, open_array(Path(basis)) as atoms:
        truth = LazyDict({"frames": stored[:], "basis": atoms[:], "noise_std": noise_std})
    truth["locations"] = read_locations(Path(locations), truth["frames"].ndim - 1)
    try:
        CONTRACT.check_truth(truth)
    except BrokenContractError as error:
        raise BrokenContractError(f"the scene's files hold {error}") from None
    return truth

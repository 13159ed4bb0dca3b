"""Digests of settings, and the seeds that follow from them."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    """Return 20 hexadecimal digits that identify plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def trial_seed(condition_seed: str, trial: int) -> int:
    """Return a trial's seed, short enough to survive a spreadsheet."""
    return int.from_bytes(hashlib.sha256(f"{condition_seed}/{trial}".encode()).digest()[:6])


def plain(value: Any, path_as: Callable[[Path], Any] = str) -> Any:
    """Return ``value`` as JSON would hold it, with ``path_as`` applied to each path."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return path_as(value)
    if isinstance(value, list | tuple):
        return [plain(item, path_as) for item in value]
    if isinstance(value, Mapping) or hasattr(value, "model_dump"):
        return {key: plain(item, path_as) for key, item in dict(value).items()}
    return str(value)  # such as a date

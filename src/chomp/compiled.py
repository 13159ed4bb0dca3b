"""Compile kernels with numba and spread them over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough to vectorise sums, while NaN and infinity still propagate.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and run without the GIL."""
    compiled: Any = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process
        compiled.enable_caching()
    return compiled


def thread_count() -> int:
    """Return the threads we may use: numba's setting, capped by ``OMP_NUM_THREADS``."""
    allowed: int = numba.get_num_threads()
    granted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(allowed, int(granted))) if granted.isdigit() else allowed


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply ``function`` to each item on the allowed threads, keeping their order."""
    items = list(items)
    n_threads = min(thread_count(), len(items)) if len(items) > 1 else 1
    if n_threads == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))

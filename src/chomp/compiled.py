"""Compile kernels with numba and spread them over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_OPTIONS: dict[str, Any] = {
    # Enough to vectorise sums, while NaN and infinity still propagate.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and run without the GIL."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """Make a `kernel` that allocates and returns no array.

    It counts no references to its arrays, so it compiles and calls others much faster.
    """
    return _cached(function, _nrt=False)


def subroutine(function: Function) -> Function:
    """Let kernels of the same file call a function that allocates and returns no array."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def _cached(function: Function, **options: Any) -> Function:
    compiled: Any = numba.njit(nogil=True, **_OPTIONS, **options)(function)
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

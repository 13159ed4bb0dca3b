"""Compile kernels with numba and spread them over threads."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Output = TypeVar("Output")

_OPTIONS: dict[str, Any] = {
    # Enough to vectorise sums, while NaN and infinity still propagate.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_OWN_IMPORT = re.compile(r"^from (chomp[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and run without the GIL."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """Make a `kernel` that allocates and returns no array.

    It counts no references to its arrays, so it compiles and calls others much faster.
    """
    return _cached(function, _nrt=False)


def subroutine(function: Function) -> Function:
    """Let kernels call a function that allocates and returns no array."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def _cached(function: Function, **options: Any) -> Function:
    # Numba notices edits to a kernel's own file only, but names the cache after the kernel.
    function.__qualname__ += f"_{_digest_of_imports(function.__module__)}"
    compiled: Any = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process
        compiled.enable_caching()
    return compiled


@cache
def _digest_of_imports(module: str) -> str:
    """Identify the code of a module and of all ours that it takes names from, directly or not."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = _source(name)
            for package, names in _OWN_IMPORT.findall(sources[name]):
                waiting += [package, *(f"{package}.{each}" for each in re.findall(r"\w+", names))]
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()[:8]


@cache
def _source(module: str) -> str:
    """Return the text of one of our modules, or nothing if the name is not a module's."""
    stem = Path(__file__).parents[1].joinpath(*module.split("."))
    files = filter(Path.is_file, [stem.with_suffix(".py"), stem / "__init__.py"])
    return "".join(file.read_text(encoding="utf-8") for file in files)


class _CompilingNotice(event.Listener):
    """Explain the wait, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        if not self.given and compiling.data["dispatcher"].__module__.startswith("chomp."):
            self.given = True
            logging.getLogger("chomp").warning(
                "Compiling for this processor, which takes some seconds. Later runs skip this."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompilingNotice())


def thread_count() -> int:
    """Return the threads we may use: ``NUMBA_NUM_THREADS``, capped by ``OMP_NUM_THREADS``."""
    # `numba.get_num_threads` would start OpenMP, after which a caller's forked child dies.
    allowed: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    granted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(allowed, int(granted))) if granted.isdigit() else allowed


def map_threads(function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Apply ``function`` to each item on the allowed threads, keeping their order."""
    items = list(items)
    n_threads = min(thread_count(), len(items))
    if n_threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))

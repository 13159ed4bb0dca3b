"""Compile a kernel that calls those of other files, so that a whole fit runs without the GIL."""

import hashlib
from pathlib import Path

from chomp.compiled import Function, lean_kernel

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def linked_kernel(function: Function) -> Function:
    """Make a `lean_kernel` whose cache is renewed by an edit to any file of this package.

    Numba watches only the function's own file, but it names the cache after the function.
    """
    function.__qualname__ += f"_{_DIGEST}"
    return lean_kernel(function)

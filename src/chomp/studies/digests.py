"""Name results after all that they depend on: settings, input files and code."""

import ast
import dataclasses
import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

# Hashing a movie at every start would take minutes; past this, size and date stand in for it.
LARGEST_HASHED_BYTES = 2**24


def digest(value: Any) -> str:
    """Return 20 hexadecimal digits that identify plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def trial_seed(condition_seed: str, trial: int) -> int:
    """Return a trial's seed, short enough to survive a spreadsheet."""
    return int.from_bytes(hashlib.sha256(f"{condition_seed}/{trial}".encode()).digest()[:6])


def plain(value: Any, path_as: Any = str) -> Any:
    """Return ``value`` as JSON would hold it, with ``path_as`` applied to each path."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return path_as(value)
    if isinstance(value, list | tuple):
        return [plain(item, path_as) for item in value]
    items = vars(value) if dataclasses.is_dataclass(value) else dict(value)
    return {key: plain(item, path_as) for key, item in items.items()}


def file_digest(path: Path) -> str:
    """Identify the contents of a file or folder."""
    if path.is_dir():
        return digest({entry.name: file_digest(entry) for entry in path.iterdir()})
    status = path.stat()
    if status.st_size > LARGEST_HASHED_BYTES:
        return digest([path.name, status.st_size, status.st_mtime_ns])
    return hashlib.sha256(path.read_bytes()).hexdigest()[:20]


def source_file(module: str, folder: Path) -> Path | None:
    """Find a module of this package, or one in ``folder`` or on the path, without importing it."""
    is_ours = module.partition(".")[0] == "chomp"
    for root in [Path(__file__).parents[2]] if is_ours else [folder, *map(Path, sys.path)]:
        stem = root.joinpath(*module.split("."))
        for candidate in (stem / "__init__.py", stem.with_suffix(".py")):
            if candidate.is_file():
                return candidate
    return None


class Sources:
    """The digests of code and input files, each taken once.

    ``folder`` holds the study file, and perhaps the user's own modules.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = cache(file_digest)
        self.code = cache(self._code)
        self._source = cache(source_file)
        self._imports = cache(self._find_imports)

    def _code(self, *functions: str) -> Mapping[str, str]:
        """Return the digest of each module behind these functions, following imports."""
        found: dict[str, str] = {}
        waiting = [function.partition(":")[0] for function in functions]
        packages = {"chomp", *(module.partition(".")[0] for module in waiting)}
        while waiting:
            module = waiting.pop()
            top = module.partition(".")[0]
            is_local = (self.folder / top).is_dir() or (self.folder / f"{top}.py").is_file()
            if module in found or not (top in packages or is_local):
                continue
            if path := self._source(module, self.folder):
                found[module] = self.file(path)
                waiting += self._imports(module, path)
        return found

    @staticmethod
    def _find_imports(module: str, path: Path) -> list[str]:
        package = module.split(".") if path.stem == "__init__" else module.split(".")[:-1]
        return list(_imported_names(ast.parse(path.read_bytes()), package))


def _imported_names(tree: ast.AST, package: list[str]) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)

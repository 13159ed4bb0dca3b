"""Find the code behind a function, which Snakemake does not follow beyond a rule's script."""

import ast
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import chomp
from chomp.studies.digests import digest
from chomp.studies.inputs import file_digest, files_in

_PACKAGES_FOLDER = Path(chomp.__file__).parents[1]
_INSTALLED = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}
_LOOK_UP_BY_TEXT = {"globals", "eval", "exec", "vars", "__name__"}
_FOR_PEOPLE = ("plot", "save", "to_frame")  # a result's methods, which import what no trial runs


class Code:
    """The digests of the code and the input files of one run, each taken once."""

    def __init__(self) -> None:
        self.file = cache(file_digest)
        self.behind = cache(self._behind)
        self._imports = cache(_imports_of)
        self._data = cache(_data_named_by)

    def digest(self, *functions: str) -> str:
        """Identify all the code that these functions, given by import path, can reach."""
        return digest([self.behind(function)[0] for function in functions])

    def modules(self, *functions: str) -> dict[str, Path]:
        """Return the file of each module behind these functions."""
        return {k: v for function in functions for k, v in self.behind(function)[1].items()}

    def _behind(self, function: str) -> tuple[str, dict[str, Path]]:
        """Follow imports through this package and the user's code, but not into libraries.

        In the user's own module only what the function uses counts, so that a new metric there
        does not rerun the methods beside it.
        """
        start, _, name = function.partition(":")
        files: dict[str, Path] = {}
        digests: dict[str, str] = {}
        waiting = [start]
        while waiting:
            module = waiting.pop()
            if module in files or not (path := _source_file(module)):
                continue
            top = module.partition(".")[0]
            is_library = top not in ("chomp", start.partition(".")[0]) and _is_installed(path)
            if is_library and ("." in module or path.stem != "__init__"):
                continue  # a library's first file stands for its version
            files[module], digests[module] = path, self.file(path)
            if top == "chomp":
                waiting += [name for name in self._imports(module, path) if name[:6] == "chomp."]
                files |= (data := self._data(path))
                digests |= {name: self.file(file) for name, file in data.items()}
            elif not is_library and path.suffix == ".py":
                waiting.append(module.rpartition(".")[0] or module)  # its package's __init__.py
                if module == start:
                    used = _used_statements(ast.parse(path.read_bytes()), name.partition(".")[0])
                    digests[module] = digest(list(map(ast.unparse, used)))
                    waiting += _imported_names(used, _package_of(module, path))
                else:
                    waiting += self._imports(module, path)
        return digest(digests), files


@cache
def _package_data() -> dict[str, list[Path]]:
    """List our files that are not code, such as ``page.js``, by the names that code calls them.

    A template includes others, so naming one stands for all in its folder.
    """
    by_folder = defaultdict(list)
    for file in files_in(_PACKAGES_FOLDER / "chomp"):
        if file.suffix not in (".py", ".md", ".typed") and _is_in_subpackage(file):
            by_folder[file.parent].append(file)
    by_name: dict[str, list[Path]] = defaultdict(list)
    for folder, files in by_folder.items():
        is_package = (folder / "__init__.py").exists()
        for name in [file.name for file in files] if is_package else [folder.name]:
            by_name[name] += files
    return dict(by_name)


def _is_in_subpackage(file: Path) -> bool:
    """Leave out the workflow and the shipped studies, which a wheel has beside the subpackages."""
    top = file.relative_to(_PACKAGES_FOLDER / "chomp").parts[0]
    return (_PACKAGES_FOLDER / "chomp" / top / "__init__.py").exists()


def _data_named_by(module_file: Path) -> dict[str, Path]:
    text = module_file.read_text("utf-8")
    named = (files for name, files in _package_data().items() if f'"{name}"' in text)
    return {file.relative_to(_PACKAGES_FOLDER).as_posix(): file for some in named for file in some}


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts or not _INSTALLED.isdisjoint(path.parents)


def _source_file(module: str) -> Path | None:
    """Find a module's file without importing it."""
    top, *rest = module.split(".")
    if top == "chomp":
        roots = [_PACKAGES_FOLDER / top] if rest else []
    else:
        try:
            spec = find_spec(top)
        except (ImportError, ValueError):
            return None
        if spec and not rest:
            return Path(spec.origin) if spec.has_location and spec.origin else None
        roots = list(map(Path, spec.submodule_search_locations or ())) if spec else []
    stems = [root.joinpath(*rest) for root in roots]
    candidates = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return next(filter(Path.is_file, candidates), None)


def _package_of(module: str, path: Path) -> list[str]:
    return module.split(".") if path.stem == "__init__" else module.split(".")[:-1]


def _imports_of(module: str, path: Path) -> list[str]:
    try:
        statements = ast.parse(path.read_bytes()).body
    except SyntaxError as error:
        raise ValueError(f"cannot import {path}: line {error.lineno}: {error.msg}") from None
    skipped = _FOR_PEOPLE if module.startswith("chomp.") else ()
    return list(_imported_names(statements, _package_of(module, path), skipped))


def _imported_names(
    nodes: Iterable[ast.AST], package: list[str], skipped: Iterable[str] = ()
) -> Iterator[str]:
    """Yield whatever may be a module that these statements need when they run."""
    waiting = list(nodes)
    while waiting:
        match node := waiting.pop():
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                continue
            case ast.FunctionDef(name=name) if name in skipped:
                continue
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                parents = package[: len(package) - level + 1] if level else []
                base = ".".join(filter(None, [*parents, module]))
                yield base
                for alias in aliases:
                    yield _public_module(alias.name) if base == "chomp" else f"{base}.{alias.name}"
            case ast.Attribute(value=ast.Name(id="chomp"), attr=name):
                yield _public_module(name)
        waiting += ast.iter_child_nodes(node)


def _public_module(name: str) -> str:
    """Return the module behind a name such as ``chomp.localise``."""
    return getattr(chomp, name).__module__ if name in chomp.__all__ else f"chomp.{name}"


def _used_statements(module: ast.Module, function: str) -> list[ast.stmt]:
    """Return the statements that define a function, those they refer to, and any with effects."""
    statements = [s for s in module.body if not _is_inert(s)]
    defined = {statement: _defined_names(statement) for statement in statements}
    used: set[ast.stmt] = set()
    names = {function}
    while new := [
        s for s in statements if s not in used and (not defined[s] or defined[s] & names)
    ]:
        used.update(new)
        names |= {node.id for s in new for node in ast.walk(s) if isinstance(node, ast.Name)}
    return statements if names & _LOOK_UP_BY_TEXT else [s for s in statements if s in used]


def _is_inert(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant()):
            return True
        case ast.If(test=test, orelse=[]):
            return ast.unparse(test) == "__name__ == '__main__'"
    return False


def _defined_names(statement: ast.stmt) -> set[str]:
    """Return the names that a statement defines, or none if it may do more than that."""
    match statement:
        case ast.FunctionDef(name=name, decorator_list=[]) | ast.ClassDef(name=name, bases=[]):
            return {name}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
        case ast.Import(names=aliases) if all(_is_library(alias.name) for alias in aliases):
            return {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
        case ast.ImportFrom(module=str(module), names=aliases, level=0) if _is_library(module):
            return {alias.asname or alias.name for alias in aliases} - {"*"}
    return set()


def _is_library(module: str) -> bool:
    path = _source_file(module.partition(".")[0])
    return _is_installed(path) if path else not _source_file(module) or module.startswith("chomp.")

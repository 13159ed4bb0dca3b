"""Make a part of a user's function, or refuse it before any job starts."""

import inspect
import sys
from collections.abc import Collection
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import Field, create_model

from chomp.studies.settings import Settings
from chomp.studies.task import Part, Task

_Parameter = inspect.Parameter
_NAMED = (_Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY)


def is_import_path(name: str) -> bool:
    """Say whether a name stands for a user's function: ``mine:peaks`` or ``mine.peaks``."""
    return ":" in name or "." in name


def own_scene(name: str, folder: Path) -> Part:
    """Return the part for ``f(rng, **settings)``."""
    return _own_part(name, folder, ["rng"], ["trial"])[0]


def own_metric(name: str, folder: Path) -> Part:
    """Return the part for ``f(truth, found, **settings)``."""
    return _own_part(name, folder, ["truth", "found"], [])[0]


def own_method(name: str, folder: Path, task: Task) -> Part:
    """Return the part for a function that is called as the task's contract says."""
    contract = resolve_name(task.contract)
    told = [*contract.keywords, "rng"]
    part, first = _own_part(name, folder, contract.data, told, task.own_method)
    if first != "cumulants":
        return part
    if not task.cumulants:
        raise ValueError("only the task localise stores cumulants: its first argument is the data")
    order = part.settings.model_fields.get("order")
    default = 2 if order is None or order.is_required() else order.default
    ranged: Any = int, Field(default, ge=1, le=4, alias="order")
    return replace(
        part,
        settings=create_model("OnCumulants", __base__=part.settings, order=ranged),
        options=[*part.options, *["order"] * (order is None)],
        order=lambda settings: settings["order"],
        rule_on_cumulants=part.rule,
    )


def _own_part(
    name: str,
    folder: Path,
    data: Collection[str],
    told: Collection[str],
    options: type[Settings] = Settings,
) -> tuple[Part, str]:
    """Return a part and its first parameter. It takes ``data``, and may name any of ``told``."""
    path = name if ":" in name else ":".join(name.rsplit(".", 1))
    signature = _signature(path, folder)
    try:
        taken = signature.bind_partial(*data).arguments
    except TypeError:
        raise ValueError(
            f"its signature {signature} cannot take ({', '.join(data)}) as its first arguments"
        ) from None
    rest = [p for p in signature.parameters.values() if p.name not in taken]
    if unmet := [p.name for p in rest if p.kind is p.POSITIONAL_ONLY and p.default is p.empty]:
        raise ValueError(f"its signature {signature} needs {unmet[0]}, which nothing gives it")
    named = {p.name: p for p in rest if p.kind in _NAMED and p.name not in told}
    fields: dict[str, Any] = {_field_name(key): _field(p) for key, p in named.items()}
    extra = "allow" if any(p.kind is p.VAR_KEYWORD for p in rest) else "forbid"
    model = create_model("Own", __base__=options, __cls_kwargs__={"extra": extra}, **fields)
    withheld = [key for key in options.model_fields if key not in named]
    return Part("", path, model, options=withheld, is_own=True), next(iter(taken))


def _signature(path: str, folder: Path) -> inspect.Signature:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        with chdir(folder):
            function = resolve_name(path)
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot import it: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise ValueError(f"it is a {type(function).__name__}, not a function")
    return inspect.signature(function)


def _field_name(key: str) -> str:
    """Avoid the names that pydantic keeps for itself, such as ``copy``. The alias has the key."""
    return f"own {key}" if hasattr(Settings, key) or key.startswith("_") else key


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    """Take any value, but a whole number for a count, so that a range of them is rounded."""
    is_count = parameter.name.startswith("n_") and type(parameter.default) is int
    kind = int | None if is_count or parameter.annotation in (int, "int") else Any
    default: Any = ... if parameter.default is parameter.empty else parameter.default
    return kind, Field(default, alias=parameter.name)

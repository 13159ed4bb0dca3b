"""Expand a sweep into its conditions, and each condition's methods."""

import copy
import inspect
import itertools
import json
import math
import pkgutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from chomp.studies.digests import digest, plain
from chomp.studies.schema import Sweep, located
from chomp.studies.task import Method, Settings, Task, Variant, unknown

MAX_CELLS = 200_000
RESERVED_COLUMNS = ("condition", "trial", "method", "status", "reason", "seed", "metric", "n")


@dataclass(frozen=True)
class Condition:
    """One value of each axis. ``methods`` pairs each variant with its number of trials."""

    values: Mapping[str, Any]
    scene: Settings
    methods: Sequence[tuple[Variant, int]]


class _Spaced(float):
    """A value from a range, which a setting that counts something takes rounded."""


def axis_values(given: Any) -> list[Any]:
    """Return the values of a list, or of ``{linear: [first, last, n]}`` or ``{log: ...}``."""
    if isinstance(given, list) and given:
        return given
    if not isinstance(given, dict) or len(given) != 1:
        raise ValueError(f"give a list of values, or a linear or log range, not {given!r}")
    ((kind, limits),) = given.items()
    if kind not in ("linear", "log"):
        raise unknown("range", kind, ("linear", "log"))
    match limits:
        case [int() | float() as first, int() | float() as last, int(n)] if 2 <= n <= MAX_CELLS:
            fractions = [index / (n - 1) for index in range(n)]
        case _:
            raise ValueError(f"a range is [first, last, 2 to {MAX_CELLS} values], not {limits!r}")
    if kind == "linear":
        values = [first * (1 - fraction) + last * fraction for fraction in fractions]
    elif min(first, last) > 0:
        values = [first * (last / first) ** fraction for fraction in fractions]
    else:
        raise ValueError(f"a log range needs positive ends, not {limits!r}")
    # Rounded, so that a longer or finer range repeats these values exactly and reuses their trials.
    return [_Spaced(f"{value:.12g}") for value in values]


def axis_groups(sweep: Sweep) -> list[list[str]]:
    """Return the axes in groups that advance together, in the order of the file."""
    group_of = {axis: [axis] for axis in sweep.axes}
    for axis, count in Counter(itertools.chain(*sweep.paired)).items():
        if axis not in sweep.axes:
            raise unknown("paired axis", axis, sweep.axes)
        if count > 1:
            raise ValueError(f"the axis {axis!r} is paired more than once")
    group_of |= {axis: group for group in sweep.paired for axis in group}
    return [list(group) for group in dict.fromkeys(map(tuple, group_of.values()))]


def _product(groups: Sequence[Mapping[str, list[Any]]]) -> Iterator[dict[str, Any]]:
    for group in groups:
        if len({len(values) for values in group.values()}) > 1:
            lengths = ", ".join(f"{axis} has {len(values)}" for axis, values in group.items())
            raise ValueError(f"paired axes need as many values each, but {lengths}")
    rows = [list(zip(*group.values(), strict=True)) for group in groups]
    _check_size(math.prod(map(len, rows)))
    names = list(itertools.chain(*groups))
    for choice in itertools.product(*rows):
        yield dict(zip(names, itertools.chain(*choice), strict=True))


def _check_size(n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise ValueError(
            f"{n_cells:,} or more combinations of conditions and methods; "
            f"a sweep may hold {MAX_CELLS:,}"
        )


def _parent(settings: dict[str, Any], keys: Sequence[Any]) -> dict[str, Any]:
    for key in keys[:-1]:
        settings = settings.setdefault(key, {})
        if not isinstance(settings, dict):
            raise ValueError(f"{key!r} is not a mapping, so it has no key {keys[-1]!r}")
    return settings


def _validate(model: type[Settings], given: dict[str, Any], folder: Path) -> Settings:
    """Check settings, rounding in place those values of a range that must be whole."""
    try:
        return model.model_validate(given, context={"folder": folder})
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "int_from_float" and isinstance(problem["input"], _Spaced):
                keys: Any = problem["loc"]
                _parent(given, keys)[keys[-1]] = round(problem["input"])
                return _validate(model, given, folder)
        raise


def _own_method(name: str, settings: type[Settings], folder: Path) -> Method:
    """Import a user's function now, so that a slip in its path stops the run before any job."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    path = name if ":" in name else ":".join(name.rsplit(".", 1))
    try:
        pkgutil.resolve_name(path)
    except Exception as error:
        raise ValueError(f"cannot import it: {type(error).__name__}: {error}") from None
    return Method(name, path, settings)


def _setting_names(task: Task, method: Method) -> list[str] | None:
    """Return the settings that a method takes, or None if it takes any."""
    names = list(method.settings.model_fields)
    if method.settings is not task.own_method:
        return names
    parameters = inspect.signature(pkgutil.resolve_name(method.function)).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return names + [parameter.name for parameter in parameters]


def _variants(
    sweep: Sweep, task: Task, from_axes: Mapping[str, Any], folder: Path
) -> list[tuple[Variant, int]]:
    found: dict[str, tuple[Variant, int]] = {}
    known: list[str] = []
    for entry in sweep.methods or [{"name": next(iter(task.methods))}]:
        given = dict(entry)
        name, n_trials = str(given.pop("name", "")), given.pop("n_trials", sweep.n_trials)
        if name not in task.methods and not (task.own_method and {".", ":"} & set(name)):
            raise unknown("method", name, task.methods)
        with located(f"method {name}"):
            method = task.methods.get(name) or _own_method(name, task.own_method, folder)  # type: ignore[arg-type]
            n_trials = Sweep.model_validate({"n_trials": n_trials}).n_trials
            names = _setting_names(task, method)
            names = [*given, *from_axes] if names is None else names
            known += names
            for key in given:
                if key not in names:
                    raise unknown("key", key, [*names, "n_trials"])
                if key in from_axes:
                    raise ValueError(f"{key!r} is set both here and by the axis method.{key}")
            shared = {key: value for key, value in from_axes.items() if key in names}
            for choice in _product([{key: _choices(value)} for key, value in given.items()]):
                settings = dict(_validate(method.settings, choice | shared, folder))
                variant = Variant(name, method.function, settings)
                key = digest(plain(variant))
                found[key] = variant, max(n_trials, found.get(key, (variant, 0))[1])
    for key in from_axes:
        if key not in known:
            raise unknown("axis", f"method.{key}", (f"method.{name}" for name in known))
    return list(found.values())


def _choices(value: Any) -> list[Any]:
    is_range = isinstance(value, dict) and value.keys() & {"linear", "log"}
    return axis_values(value) if is_range or isinstance(value, list) else [value]


def expand(sweep: Sweep, task: Task, folder: Path) -> list[Condition]:
    """Return a sweep's distinct conditions. Paths in it are relative to ``folder``."""
    values = {}
    for axis, given in sweep.axes.items():
        if not axis.startswith(("scene.", "method.")):
            raise unknown("axis", axis, (f"scene.{key}" for key in task.scene.model_fields))
        with located(f"axis {axis}"):
            values[axis] = axis_values(given)
    conditions: dict[str, Condition] = {}
    methods: dict[str, list[tuple[Variant, int]]] = {}
    points = list(_product([{axis: values[axis] for axis in g} for g in axis_groups(sweep)]))
    for point in points:
        from_axes = {a.removeprefix("method."): v for a, v in point.items() if a[0] == "m"}
        if (key := repr(from_axes)) not in methods:
            methods[key] = _variants(sweep, task, from_axes, folder)
            _check_size(len(points) * len(methods[key]))
        with located("scene"):
            scene = _scene(sweep, task, point, folder)
        for name, value in from_axes.items():
            if isinstance(value, _Spaced):  # as the methods took it
                taken = (v.settings[name] for v, _ in methods[key] if name in v.settings)
                point[f"method.{name}"] = next(taken)
        ordered = {axis: point[axis] for axis in sweep.axes}
        conditions.setdefault(repr(ordered), Condition(ordered, scene, methods[key]))
    return list(conditions.values())


def _scene(sweep: Sweep, task: Task, point: dict[str, Any], folder: Path) -> Settings:
    """Return the scene at ``point``, whose values become those that the scene took."""
    given = copy.deepcopy(sweep.scene)
    keys_of = {axis: axis.split(".")[1:] for axis in sorted(point) if axis.startswith("scene.")}
    for axis, keys in keys_of.items():
        _parent(given, keys)[keys[-1]] = copy.deepcopy(point[axis])
    scene = _validate(task.scene, given, folder)
    for axis, keys in keys_of.items():
        if isinstance(point[axis], _Spaced):
            point[axis] = _parent(given, keys)[keys[-1]]
    return scene


def column_names(sweep: Sweep, task: Task, conditions: Sequence[Condition]) -> dict[str, str]:
    """Name a column for each axis, and for each setting that tells a method's variants apart."""
    varying = dict.fromkeys(task.method_columns)
    variants = [variant for variant, _ in conditions[0].methods]
    first_of = {variant.name: variant.settings for variant in reversed(variants)}
    for variant in variants:
        first = first_of[variant.name]
        varying |= {
            key: None
            for key in {**first, **variant.settings}
            if first.get(key) != variant.settings.get(key)
        }
    paths = list(dict.fromkeys([*(f"method.{key}" for key in varying), *sweep.axes]))
    last_parts = [path.rpartition(".")[2] for path in paths]
    counts = Counter([*last_parts, *RESERVED_COLUMNS, *task.metrics])
    return {p: last if counts[last] == 1 else p for p, last in zip(paths, last_parts, strict=True)}


def cell_value(value: Any) -> Any:
    """Return a setting as one cell of a table: ``64x64`` for a shape, a mapping by its name."""
    value = plain(value, lambda path: path.name)
    if isinstance(value, dict) and "name" in value:
        return value["name"]
    if isinstance(value, list) and all(type(item) is int for item in value):
        return "x".join(map(str, value))
    return json.dumps(value) if isinstance(value, list | dict) else value

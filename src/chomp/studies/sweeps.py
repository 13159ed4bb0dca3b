"""Expand a sweep into its conditions, each with a scene and its methods."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from chomp.io.yaml_file import located
from chomp.studies import own_parts
from chomp.studies.axes import Spaced, axis_groups, axis_values, check_size, product
from chomp.studies.digests import digest, plain
from chomp.studies.schema import MethodEntry, SceneEntry, Sweep
from chomp.studies.settings import SUMMARY_COLUMNS, TRIAL_COLUMNS, keys_of, unknown
from chomp.studies.task import Part, Task, Variant

Finder = Callable[[str], Part]


@dataclass(frozen=True)
class Condition:
    """One value of each axis. ``methods`` pairs each variant with its own ``n_trials``, if any."""

    values: Mapping[str, Any]
    scene: Variant
    methods: Sequence[tuple[Variant, int | None]]


def expand(sweep: Sweep, task: Task, folder: Path, data: Path | None = None) -> list[Condition]:
    """Return a sweep's distinct conditions. Paths are within ``folder``, a scene's in ``data``."""
    find_scene = _finder("scene", task.scenes, partial(own_parts.own_scene, folder=folder))
    own_method = partial(own_parts.own_method, folder=folder, task=task)
    find_method = _finder("method", task.methods, own_method)
    values = {}
    for axis, given in sweep.axes.items():
        if axis != "scene" and not axis.startswith(("scene.", "method.")):
            usual = next(iter(task.scenes.values())).settings.model_fields
            raise unknown("axis", axis, [f"scene.{key}" for key in (*usual, axis)])
        with located(f"axis {axis}"):
            values[axis] = axis_values(given)
    conditions: dict[str, Condition] = {}
    methods: dict[str, list[tuple[Variant, int | None]]] = {}
    points = list(product([{axis: values[axis] for axis in g} for g in axis_groups(sweep)]))
    for point in points:
        from_axes = {a.removeprefix("method."): v for a, v in point.items() if a[0] == "m"}
        if (key := repr(from_axes)) not in methods:
            entries = sweep.methods or [{"name": next(iter(task.methods))}]
            methods[key] = _methods(entries, find_method, from_axes, folder)
            check_size(len(points) * len(methods[key]))
        with located("scene"):
            scene = _scene(
                {"name": next(iter(task.scenes))} | sweep.scene, find_scene, point, data or folder
            )
        for name, value in from_axes.items():
            if isinstance(value, Spaced):  # as the methods took it
                taken = (v.settings[name] for v, _ in methods[key] if name in v.settings)
                point[f"method.{name}"] = next(taken)
        ordered = {axis: point[axis] for axis in sweep.axes}
        conditions.setdefault(repr(ordered), Condition(ordered, scene, methods[key]))
    return list(conditions.values())


def own_metrics(sweep: Sweep, task: Task, folder: Path) -> list[Variant]:
    """Return the user's metrics, each labelled with the column that a single number would get."""
    find = _finder("metric", {}, partial(own_parts.own_metric, folder=folder))
    metrics: dict[str, Variant] = {}
    for entry in sweep.metrics:
        given = dict(entry)
        name = str(given.pop("name", ""))
        if name in task.metrics and not given:  # which every sweep has
            continue
        with located(f"metric {name}"):
            part = find(name)
            label = str(given.pop("label", part.function.replace(":", ".").rpartition(".")[2]))
            if label in (*metrics, *task.metrics, *TRIAL_COLUMNS):
                raise ValueError(f"there is a column {label!r} already; give this one a label")
            metrics[label] = _variant(name, part, given, folder, label=label)
    return list(metrics.values())


def _finder(kind: str, built_in: Mapping[str, Part], own: Finder) -> Finder:
    @cache
    def find(name: str) -> Part:
        if name not in built_in and not own_parts.is_import_path(name):
            raise unknown(kind, name, [*built_in, "module:function"])
        return built_in.get(name) or own(name)

    return find


def _parent(settings: dict[str, Any], keys: Sequence[Any]) -> dict[str, Any]:
    for key in keys[:-1]:
        settings = settings.setdefault(key, {})
        if not isinstance(settings, dict):
            raise ValueError(f"{key!r} is not a mapping, so it has no key {keys[-1]!r}")
    return settings


def _validate(model: type[BaseModel], given: dict[str, Any], folder: Path) -> BaseModel:
    """Check settings, rounding in place those values of a range that must be whole."""
    try:
        return model.model_validate(given, context={"folder": folder})
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "int_from_float" and isinstance(problem["input"], Spaced):
                keys: Any = problem["loc"]
                _parent(given, keys)[keys[-1]] = round(problem["input"])
                return _validate(model, given, folder)
        raise


def _variant(name: str, part: Part, given: dict[str, Any], folder: Path, **more: Any) -> Variant:
    if part.is_own:  # its function may well need a whole number where the range has one
        given |= {k: int(v) for k, v in given.items() if isinstance(v, Spaced) and v.is_integer()}
    model = _validate(part.settings, given, folder)
    settings = {key: getattr(model, field) for key, field in keys_of(part.settings).items()}
    if part.is_own:  # a default such as an array is the function's own business
        simple = str | int | float | tuple | list | None
        settings = {k: v for k, v in settings.items() if k in given or isinstance(v, simple)}
    return Variant(name, part, model, settings | (model.model_extra or {}), set(given), **more)


def _take_entry(model: Any, given: dict[str, Any], find: Finder) -> tuple[Any, Part]:
    """Remove the keys that any scene or method can have, unless its function names them too."""
    entry = model.model_validate({key: given[key] for key in model.model_fields if key in given})
    part = find(entry.name)
    for key in model.model_fields:
        if key == "name" or key not in keys_of(part.settings):
            given.pop(key, None)
    return entry, part


def _methods(
    entries: Sequence[Mapping[str, Any]], find: Finder, from_axes: Mapping[str, Any], folder: Path
) -> list[tuple[Variant, int | None]]:
    found: dict[str, tuple[Variant, int | None]] = {}
    known: list[str] = []
    for given in map(dict, entries):
        with located(f"method {given.get('name', '')}"):
            entry, part = _take_entry(MethodEntry, given, find)
            takes_any = part.settings.model_config["extra"] == "allow"
            names = [*keys_of(part.settings), *([*given, *from_axes] if takes_any else [])]
            known += names
            for key in given:
                if key not in names:
                    raise unknown("key", key, [*names, *MethodEntry.model_fields])
                if key in from_axes:
                    raise ValueError(f"{key!r} is set both here and by the axis method.{key}")
            shared = {key: value for key, value in from_axes.items() if key in names}
            choices = list(product([{key: _choices(value)} for key, value in given.items()]))
            for choice in choices:
                varied = [f"{k} {cell_value(v)}" for k, v in choice.items() if v != given[k]]
                label = entry.label and ", ".join([entry.label, *varied * (len(choices) > 1)])
                more = {"label": label, "seconds": entry.seconds_per_trial}
                variant = _variant(entry.name, part, choice | shared, folder, **more)
                key = digest(plain([entry.name, label, variant.settings]))
                if key not in found or (entry.n_trials or 10**9) > (found[key][1] or 10**9):
                    found[key] = variant, entry.n_trials
    for key in from_axes:
        if key not in known:
            raise unknown("axis", f"method.{key}", (f"method.{name}" for name in known))
    return list(found.values())


def _choices(value: Any) -> list[Any]:
    is_range = isinstance(value, dict) and value.keys() & {"linear", "log"}
    return axis_values(value) if is_range or isinstance(value, list) else [value]


def _scene(fixed: dict[str, Any], find: Finder, point: dict[str, Any], folder: Path) -> Variant:
    """Return the scene at ``point``, whose values become those that the scene took."""
    changes = point.get("scene", {})
    if not isinstance(changes, dict):
        raise ValueError(f"a value of the axis scene is a mapping of settings, not {changes!r}")
    given = copy.deepcopy(_merged(fixed, {key: v for key, v in changes.items() if key != "label"}))
    if "scene" in point:
        stated = ", ".join(f"{key} {cell_value(value)}" for key, value in changes.items())
        point["scene"] = changes.get("label") or stated or "default"
    keys_at = {axis: axis.split(".")[1:] for axis in sorted(point) if axis.startswith("scene.")}
    for axis, keys in keys_at.items():
        _parent(given, keys)[keys[-1]] = copy.deepcopy(point[axis])
    entry, part = _take_entry(SceneEntry, given, find)
    more = {"seconds": entry.seconds_per_trial, "store": entry.store}
    scene = _variant(entry.name, part, given, folder, **more)
    for axis, keys in keys_at.items():
        if isinstance(point[axis], Spaced):
            point[axis] = _parent(given, keys)[keys[-1]]
    return scene


def _merged(fixed: Any, changes: Any) -> Any:
    if not (isinstance(fixed, dict) and isinstance(changes, dict)):
        return changes
    return fixed | {key: _merged(fixed.get(key), value) for key, value in changes.items()}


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
    counts = Counter([*last_parts, *TRIAL_COLUMNS, *SUMMARY_COLUMNS, *task.metrics])
    return {p: last if counts[last] == 1 else p for p, last in zip(paths, last_parts, strict=True)}


def cell_value(value: Any) -> Any:
    """Return a setting as one cell of a table: ``64x64`` for a shape, a mapping by its name."""
    value = plain(value, lambda path: path.name)
    if isinstance(value, dict) and "name" in value:
        return value["name"]
    if isinstance(value, list) and all(type(item) is int for item in value):
        return "x".join(map(str, value))
    return json.dumps(value) if isinstance(value, list | dict) else value

"""Write the reference of every key, from the schema: ``python -m chomp.studies.reference FILE``."""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from chomp.studies.figures.catalogue import figures_of
from chomp.studies.figures.declarations import Declaration
from chomp.studies.schema import MethodEntry, SceneEntry, Study, Sweep
from chomp.studies.task import TASKS, Task, load_task

MARKER = "<!-- `make reference` writes the rest from the schema. -->\n"
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_NAMES = {"string": "text", "object": "mapping", "boolean": "true or false"}


def _kind(schema: Mapping[str, Any]) -> str:
    if "$ref" in schema:
        return "mapping"
    if "anyOf" in schema:
        kinds = (_kind(one) for one in schema["anyOf"] if one.get("type") != "null")
        return " or ".join(dict.fromkeys(kinds))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    kind = schema.get("type", "any")
    if kind == "array":
        return f"list of ({_kind(schema.get('items') or schema.get('prefixItems', [{}])[0])})"
    bounds = [f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema]
    name = "path" if schema.get("format") == "path" else _NAMES.get(kind, kind)
    return f"{name} {', '.join(bounds)}".strip()


def _rows(schema: Mapping[str, Any], models: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for key, field in schema["properties"].items():
        if key in schema.get("required", ()):
            default = "required"
        elif field.get("default") in (None, "", [], {}):
            default = ""
        else:
            default = "`" + json.dumps(field["default"]).strip('"') + "`"
        yield f"| `{prefix}{key}` | {_kind(field)} | {default} | {field.get('description', '')} |"
        for choice in field.get("anyOf", [field]):
            if "$ref" in choice:
                nested = models[choice["$ref"].rpartition("/")[2]]
                yield from _rows(nested, models, f"{prefix}{key}.")


def _table(model: type[BaseModel]) -> str:
    schema = model.model_json_schema()
    rows = list(_rows(schema, schema.get("$defs", {}), ""))
    header = ["| Key | Type | Default | Meaning |", "| --- | --- | --- | --- |"]
    return "\n".join([*header, *rows]) if rows else "It has no settings."


def _task_sections(name: str, task: Task) -> Iterator[str]:
    yield f"## Task `{name}`"
    yield f"{task.description} Metrics: {', '.join(f'`{metric}`' for metric in task.metrics)}."
    for scene_name, scene in task.scenes.items():
        yield from (f"### Scene `{scene_name}`", scene.description, _table(scene.settings))
    for method_name, method in task.methods.items():
        yield from (f"### Method `{method_name}`", method.description, _table(method.settings))
    if task.own_method.model_fields:
        yield from ("### Your own method", _table(task.own_method))
    if figures := figures_of(name):
        yield "### Figures"
        yield "\n".join(f"- `{figure}`: {plot.caption}" for figure, plot in figures.items())


def with_reference(text: str) -> str:
    """Return ``text`` with all after the marker written afresh."""
    sections = ["## Study", _table(Study), "## Sweep", _table(Sweep)]
    sections += ["### Any scene", _table(SceneEntry), "### Any method", _table(MethodEntry)]
    sections += ["### Any figure", _table(Declaration)]
    for name in TASKS:
        sections += _task_sections(name, load_task(name))
    return text.partition(MARKER)[0] + MARKER + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    page = Path(sys.argv[1])
    page.write_text(with_reference(page.read_text("utf-8")), "utf-8")

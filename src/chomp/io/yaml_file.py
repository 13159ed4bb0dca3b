"""Read users' YAML files, and say where in them a mistake lies."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError


class _Loader(yaml.SafeLoader):
    """YAML whose keys are text and unique, and in which ``1e-3`` is a number."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f"line {line}: the key {key.value!r} is duplicated")
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return node


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


def _as_written(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """YAML 1.1 would read ``0100`` as octal, and ``1:40`` as minutes and seconds."""
    if ":" in node.value:
        return node.value
    return (
        int(node.value)
        if re.fullmatch(r"[-+]?\d+", node.value)
        else loader.construct_yaml_int(node)
    )


_Loader.add_constructor("tag:yaml.org,2002:int", _as_written)


class _TextLoader(_Loader):
    """YAML in which ``007`` and ``no`` stay as they were written."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


def _describe(problem: Mapping[str, Any]) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        what = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        what = "this key is required"
    else:
        what = f"{problem['msg']}, not {problem['input']!r}"
    return f"{where}: {what}" if where else what


@contextmanager
def located(where: object) -> Iterator[None]:
    """Say ``where`` in a file any error about its settings arose."""
    try:
        yield
    except ValidationError as error:
        raise ValueError(f"{where}: {'; '.join(map(_describe, error.errors()))}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{where}: {error}") from None


def load_yaml(path: Path, *, as_text: bool = False) -> Any:
    """Return what a YAML file holds. Call it inside `located`."""
    with path.open("rb") as file:
        return yaml.load(file, _TextLoader if as_text else _Loader)

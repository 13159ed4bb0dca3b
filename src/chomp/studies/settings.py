"""Models of settings, written out or read from a function's signature."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable
from copy import copy
from difflib import get_close_matches
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeVar, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    create_model,
    model_validator,
)

from chomp.recording.settings import InputPath as InputPath

Model = TypeVar("Model", bound=BaseModel)
_NUMBERS = (int, float, int | None, float | None)
# What every table of trials has besides the settings and the metrics, and what summaries add.
TRIAL_COLUMNS = ("condition", "trial", "method", "label", "status", "reason", "seed", "warnings")
SUMMARY_COLUMNS = ("metric", "mean", "lower", "upper", "n", "n_failed")


def unknown(kind: str, name: object, choices: Iterable[str]) -> ValueError:
    """Return the error for a name that is not among ``choices``, suggesting the nearest."""
    choices = list(choices)
    if nearest := get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5):
        return ValueError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    return ValueError(f"unknown {kind} {name!r}; the choices are: {', '.join(choices) or 'none'}")


class Settings(BaseModel):
    """Part of a study file. Give each field a description: the reference is made from them."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, protected_namespaces=()
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for key in given:
                if key not in keys_of(cls):
                    raise unknown("key", key, keys_of(cls))
                kind = cls.model_fields[keys_of(cls)[key]].annotation
                if isinstance(given[key], bool) and kind in _NUMBERS:
                    raise ValueError(f"{key} takes a number, not {str(given[key]).lower()}")
        return given


@cache
def keys_of(model: type[BaseModel]) -> dict[str, str]:
    """Return the name of the field behind each key that a study file can give a model."""
    return {field.alias or name: name for name, field in model.model_fields.items()}


def arguments_of(path: str, hidden: Collection[str] = ()) -> Callable[[type[Model]], type[Model]]:
    """Complete a model with the optional arguments of a function of ours, but for ``hidden``.

    So a new argument is a setting at once, described by the docstring. A field that the model
    declares, to give it a range, takes the function's default unless it has one of its own.
    """
    function = resolve_name(path)
    hints, descriptions = get_type_hints(function), _descriptions(function)

    def completed(model: type[Model]) -> type[Model]:
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.default is parameter.empty or name in hidden:
                continue
            if name not in model.model_fields:
                described = Field(parameter.default, description=descriptions.get(name, ""))
                fields[name] = _checkable(hints.get(name, Any)), described
            elif model.model_fields[name].is_required():
                declared = copy(model.model_fields[name])
                declared.default = parameter.default
                fields[name] = declared.annotation, declared
        return create_model(model.__name__, __base__=model, __doc__=model.__doc__, **fields)

    return completed


def _checkable(annotation: Any) -> Any:
    """Return the type if a study file can be checked against it, which rules out arrays."""
    try:
        TypeAdapter(annotation).json_schema()
    except PydanticUserError:
        return Any
    return annotation


def _descriptions(function: Callable[..., Any]) -> dict[str, str]:
    """Read the section "Parameters" of a docstring."""
    section = (inspect.getdoc(function) or "").partition("Parameters\n----------\n")[2]
    entries = re.findall(r"^(\w[\w, ]*).*\n((?: +.*\n?)+)", section.partition("\n\n")[0], re.M)
    return {
        name.strip(): " ".join(text.replace("``", "`").split())
        for names, text in entries
        for name in names.split(",")
    }

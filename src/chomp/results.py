"""What the results of the public functions have in common."""

import dataclasses
import textwrap
from typing import Any

_LINE_WIDTH = 88
_LONGEST_VALUE = 30


class Result:
    """A dataclass that prints as a headline and a list of its fields.

    Declare it with ``@dataclass(repr=False)``, or the dataclass would print every number.
    """

    def _headline(self) -> str:
        """Say what was found, such as ``131 cells, of which 93 are active``."""
        raise NotImplementedError

    def __repr__(self) -> str:
        names = [field.name for field in dataclasses.fields(self)]  # type: ignore[arg-type]
        fields = [_describe(name, getattr(self, name)) for name in names if name[0] != "_"]
        lines = textwrap.wrap(", ".join(fields), _LINE_WIDTH, break_long_words=False)
        return "\n  ".join([f"{type(self).__name__}: {self._headline()}", *lines])


def _describe(name: str, value: Any) -> str:
    if shape := getattr(value, "shape", None):
        return f"{name}[{'×'.join(map(str, shape))}]"
    if isinstance(value, float):
        return f"{name}={value:.4g}"
    if isinstance(value, Result | dict | list) or len(str(value)) > _LONGEST_VALUE:
        return name
    return f"{name}={value}"


def counted(number: int, noun: str) -> str:
    """Return ``1 cell`` or ``1,200 cells``."""
    return f"{number:,} {noun}{'s' * (int(number) != 1)}"

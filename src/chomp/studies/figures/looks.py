"""The words and colours with which a sweep's figures show its columns, values and methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from chomp.plots.style import literal
from chomp.studies.design import Design
from chomp.studies.figures.declarations import Style
from chomp.studies.quantities import as_text, title_of

_DIGITS = (3, 6, 17)


@dataclass(frozen=True)
class Looks:
    """A study's style, applied to one sweep. ``colours`` is by the methods' labels."""

    style: Style
    design: Design
    colours: Mapping[str, str]

    def title(self, *columns: str) -> str:
        """Return what an axis or a legend calls one or more columns."""
        return ", ".join(self.style.labels.get(c) or literal(title_of(c)) for c in columns)

    def method(self, label: str) -> str:
        """Return what to call a method. A label for its name applies to each of its variants."""
        if label in self.style.labels:
            return self.style.labels[label]
        name, comma, rest = label.partition(", ")
        return (self.style.labels.get(name) or literal(name)) + literal(comma + rest)

    def texts(self, column: str, values: Sequence[Any]) -> list[str]:
        """Return a text for each value, with no more digits than tell the values apart."""
        if column == "method":
            return [self.method(label) for label in values]
        n_distinct = len({as_text(value, _DIGITS[-1]) for value in values})
        digits = next(d for d in _DIGITS if len({as_text(v, d) for v in values}) == n_distinct)
        return [self.style.labels.get(as_text(v)) or literal(as_text(v, digits)) for v in values]

    def describe(self, settings: Mapping[str, Any]) -> str:
        """Return settings as a phrase, such as ``Frames: 100, Mixture: none``."""
        return ", ".join(self.named(c, self.texts(c, [value])[0]) for c, value in settings.items())

    def named(self, column: str, text: str) -> str:
        """Return the text of a value after its column's title. A method needs none."""
        return text if column == "method" else f"{self.title(column)}: {text}"

    def levels(self, table: pd.DataFrame, columns: Sequence[str], *, named: bool) -> pd.Series:
        """Return each row's values of the columns as one ordered category.

        Numbers are in rising order, methods in the sweep's, and the rest as they first appear.
        """
        if not columns:
            return pd.Series("", table.index, "category")
        codes, texts = {}, {}
        for column in columns:
            is_number = table[column].dtype.kind in "iuf"
            codes[column], values = pd.factorize(table[column], is_number, use_na_sentinel=False)
            texts[column] = self.texts(column, values.tolist())
            if named:
                texts[column] = [self.named(column, text) for text in texts[column]]
        level, combinations = pd.MultiIndex.from_arrays(list(codes.values())).factorize(sort=True)
        names: dict[str, None] = {}
        for combination in combinations:
            parts = [texts[column][code] for column, code in zip(columns, combination, strict=True)]
            name = ("\n" if named else ", ").join(parts)
            while name in names:  # the user gave two values one label
                name += "′"
            names[name] = None
        return pd.Series(pd.Categorical.from_codes(level, list(names)), table.index)

"""What a sweep varies and measures: all that statistics and figures know of it besides its rows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel

from chomp.studies.quantities import FLAGS_OFF, METRICS, Range, as_text
from chomp.studies.settings import unknown


def _ordered(ranges: dict[str, Range]) -> dict[str, Range]:
    for metric, (low, high) in ranges.items():
        if low is not None and high is not None and low >= high:
            raise ValueError(f"the range of {metric!r} is [least, greatest], not {[low, high]}")
    return ranges


Ranges = Annotated[dict[str, Range], AfterValidator(_ordered)]


class MethodLabel(BaseModel):
    """A method with one value for each of its settings, as tables and figures name it.

    Attributes
    ----------
    label : str
        Unique in its sweep: the user's own, or else the name followed by the phrases.
    phrases : dict
        The words in the label for each setting, such as ``{"order": "order 4"}``.
    identity : str
        The same in every sweep that runs it, whatever it is compared with.
    family : str
        The identity that it would have with default settings.
    """

    label: str
    name: str
    phrases: dict[str, str] = {}
    identity: str
    family: str

    def without(self, settings: Collection[str]) -> str:
        """Return the label for a figure that shows these settings in some other way."""
        if not self.phrases:
            return self.label
        return ", ".join([self.name, *(v for k, v in self.phrases.items() if k not in settings)])


class Design(BaseModel):
    """A sweep's axes, methods and metrics, by their columns in ``trials.csv``.

    Attributes
    ----------
    settings : dict
        The values of each column that holds a setting, in the table's order: the axes, and the
        settings that tell a method's variants apart.
    axes : list of list of str
        Axes that advance together share an inner list.
    method_axes : list of str
        The axes that change the methods, and so leave a trial's data as it is.
    uninformative : list of str
        Metrics that the default figures leave out, such as a count that every method was told.
    reference : str
        The label of the method that the others are compared with.
    """

    settings: dict[str, list[Any]] = {}
    axes: list[list[str]] = []
    method_axes: list[str] = []
    methods: list[MethodLabel]
    metrics: list[str]
    uninformative: list[str] = []
    reference: str
    ranges: Ranges = {}

    @property
    def all_axes(self) -> list[str]:
        """The axes, without their groups."""
        return [axis for group in self.axes for axis in group]

    @property
    def scene_axes(self) -> list[str]:
        """The axes that decide a trial's data."""
        return [axis for axis in self.all_axes if axis not in self.method_axes]

    def range_of(self, metric: str) -> tuple[float, float]:
        """Return the least and the greatest value that a metric can take."""
        low, high = self.ranges.get(metric) or METRICS.get(metric, ("", (None, None)))[1]
        return -float("inf") if low is None else low, float("inf") if high is None else high


def label_methods(
    variants: Sequence[tuple[str, str | None, Mapping[str, Any], Mapping[str, Any]]],
    always: Collection[str] = (),
) -> list[MethodLabel]:
    """Label each variant by how it differs from its defaults and from its namesakes.

    Parameters
    ----------
    variants
        For each, its name, the user's label if there is one, its settings and their defaults.
    always
        Settings that a label states even at their defaults.
    """
    methods = []
    for name, label, settings, defaults in variants:
        namesakes = [other for other_name, _, other, _ in variants if other_name == name]
        stated = {key: _phrase(key, value) for key, value in settings.items() if key in always}
        changed = {
            key: _phrase(key, value)
            for key, value in settings.items()
            if key not in defaults or as_text(value) != as_text(defaults[key])
        }
        varied = {
            key: _phrase(key, value)
            for key, value in settings.items()
            if not isinstance(value, bool | None) and any(o.get(key) != value for o in namesakes)
        }
        phrases = {} if label else stated | varied | changed
        methods.append(
            MethodLabel(
                label=label or ", ".join([name, *phrases.values()]),
                name=name,
                phrases=phrases,
                identity=label or ", ".join([name, *(stated | changed).values()]),
                family=", ".join([name, *stated.values()]),
            )
        )
    for label, count in Counter(method.label for method in methods).items():
        if count > 1:
            raise ValueError(f"{count} methods are labelled {label!r}; give each its own label")
    return methods


def _phrase(setting: str, value: Any) -> str:
    words = setting.replace("_", " ")
    if isinstance(value, bool):
        return words if value else FLAGS_OFF.get(setting, f"no {words}")
    return f"{words} {as_text(value, digits=6)}"


def matching_methods(methods: Sequence[MethodLabel], wanted: str) -> list[str]:
    """Return the labels that ``wanted`` stands for: one label, or all the variants of a name."""
    labels = [method.label for method in methods]
    found = [wanted] if wanted in labels else [m.label for m in methods if m.name == wanted]
    if not found:
        raise unknown("method", wanted, dict.fromkeys([*(m.name for m in methods), *labels]))
    return found


def find_method(methods: Sequence[MethodLabel], wanted: str | None) -> str:
    """Return the label of the first method that ``wanted`` stands for, or of the first of all."""
    return methods[0].label if wanted is None else matching_methods(methods, wanted)[0]

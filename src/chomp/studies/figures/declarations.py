"""The keys with which a study file declares its figures and their style."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from chomp.studies.settings import InputPath, Settings, unknown

# For each kind: the key that names its metrics, and the keys that name settings or the method.
KINDS = {
    "line": ("y", ("x", "hue", "col", "row")),
    "difference": ("y", ("x", "hue", "col", "row")),
    "distribution": ("y", ("x", "hue", "col", "row")),
    "heatmap": ("value", ("x", "y", "col", "row")),
}
COMMON_KEYS = ("name", "kind", "title", "caption", "width_mm", "height_mm")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _colour(colour: str) -> str:
    from matplotlib.colors import get_named_colors_mapping, is_color_like

    if not is_color_like(colour):
        names = (name for name in get_named_colors_mapping() if ":" not in name)
        hint = str(unknown("colour", colour, names)).partition("; the choices")[0]
        raise ValueError(f"{hint} (a colour is a name such as navy, or '#0072B2' in quotes)")
    return colour


def _drawable(text: str) -> str:
    """Refuse mathematics, between dollar signs, that matplotlib cannot set."""
    if "$" in text:
        from matplotlib.cbook import is_math_text
        from matplotlib.mathtext import MathTextParser

        if is_math_text(text):
            try:
                MathTextParser("path").parse(text)
            except ValueError:
                raise ValueError(
                    f"{text!r} is not valid mathematics; write \\$ for a dollar sign"
                ) from None
    return text


Columns = Annotated[list[str], BeforeValidator(_listed)]
Text = Annotated[str, AfterValidator(_drawable)]
Millimetres = Annotated[float, Field(ge=40, le=1200)]


class Style(Settings):
    """The look of all the figures of a study."""

    formats: Annotated[list[Literal["pdf", "png", "svg"]], BeforeValidator(_listed)] = Field(
        ["pdf", "png"], min_length=1, description="The files to write for each figure."
    )
    width_mm: Millimetres = Field(183.0, description="The exact width of every figure.")
    dpi: int = Field(200, ge=50, le=1200, description="The resolution of a PNG file.")
    mplstyle: InputPath | None = Field(
        None, description="A matplotlib style sheet, for fonts, sizes and lines."
    )
    labels: dict[str, Text] = Field(
        {}, description="What to call a column, a method or an axis's value. `$…$` is mathematics."
    )
    colours: dict[str, Annotated[str, AfterValidator(_colour)]] = Field(
        {}, description="The colour of a method, by its label or name, or of an axis's value."
    )

    @field_validator("mplstyle")
    @classmethod
    def _readable(cls, path: Any) -> Any:
        """matplotlib would skip a misspelt line of a style sheet with only a warning."""
        if path is not None:
            import matplotlib

            for line in path.read_text("utf-8").splitlines():
                key = line.partition("#")[0].partition(":")[0].strip()
                if key and key not in matplotlib.rcParams:
                    raise unknown(f"key in {path.name}:", key, matplotlib.rcParams)
            matplotlib.rc_params_from_file(path, fail_on_error=True, use_default_template=False)
        return path


class Declaration(Settings):
    """One figure of a sweep. A bare name stands for one of the papers' figures."""

    name: str = Field(description="Names its files.")
    kind: str = Field(
        "",
        description="`line`, `heatmap`, `difference`, `distribution`, one of the papers' figures, "
        "or your own `module:function`. Empty: the figure of this name, or else `line`.",
    )
    x: Columns = Field([], description="The setting along the x axis, or `method`.")
    y: Columns = Field([], description="One or more metrics; in a heatmap, a setting.")
    value: Columns = Field([], description="The metrics that a heatmap colours.")
    hue: Columns = Field([], description="The setting that colours tell apart, or `method`.")
    col: Columns = Field([], description="A panel for each of its values, side by side.")
    row: Columns = Field([], description="A row of panels for each of its values.")
    where: dict[str, Any] = Field(
        {}, description="Keeps only this value, or list of values, of a setting or of `method`."
    )
    trials: Literal["shared", "all"] = Field(
        "shared",
        description="Use the trials that every method shown finished, or all that each finished.",
    )
    reference: str | None = Field(None, description="Of a `difference`. Empty: the sweep's.")
    xscale: Literal["linear", "log"] | None = Field(None, description="Empty: suits the values.")
    scale: Literal["linear", "log"] | None = Field(
        None, description="Of the metric. Empty: `log` for timings and for very unequal means."
    )
    limits: tuple[float, float] | None = Field(None, description="Of the metric's axis or colours.")
    note: bool = Field(
        True,
        description="State n beneath the figure. Failures and unequal trials are always stated.",
    )
    title: Text = Field(
        "", description="Its heading in the report, and above one of the four kinds."
    )
    caption: str = Field("", description="Stands before the automatic caption in the report.")
    width_mm: Millimetres | None = Field(None, description="Empty: the style's.")
    height_mm: Millimetres | None = Field(None, description="Empty: follows from the panels.")
    settings: dict[str, Any] = Field(
        {}, description="For your own function. They may also stand beside its `kind`."
    )

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"name": given}
        if not isinstance(given, dict) or ":" not in str(given.get("kind")):
            return given
        common = {key: value for key, value in given.items() if key in COMMON_KEYS}
        own = {key: value for key, value in given.items() if key not in common}
        if isinstance(own.get("settings"), dict):
            own = own.pop("settings") | own
        return common | {"settings": own}

    @field_validator("name")
    @classmethod
    def _file_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
            raise ValueError(
                f"{name!r} cannot name a file: use up to 100 letters, digits, '_', '-', '+' and '.'"
            )
        return name

    @model_validator(mode="after")
    def _usable_limits(self) -> Self:
        if self.limits and self.limits[0] >= self.limits[1]:
            raise ValueError(f"limits are [least, greatest], not {list(self.limits)}")
        if self.limits and self.scale == "log" and self.limits[0] <= 0:
            raise ValueError("a log scale needs positive limits")
        return self

    @property
    def is_own(self) -> bool:
        """Whether a user's function draws it."""
        return ":" in self.kind

    @property
    def given(self) -> dict[str, Any]:
        """The keys whose values are not the defaults."""
        return self.model_dump(exclude_defaults=True)

    @property
    def metrics(self) -> list[str]:
        """The metrics that one of the `KINDS` shows."""
        return list(getattr(self, KINDS[self.kind][0]))

    @property
    def roles(self) -> dict[str, list[str]]:
        """The settings that one of the `KINDS` shows, by the key that names them."""
        return {role: getattr(self, role) for role in KINDS[self.kind][1] if getattr(self, role)}

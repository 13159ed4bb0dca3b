"""The settings of ``chomp cells``, `analyse_movie` and the study task ``recording``.

Each stage has a model of just the settings that it reads, and `RecordingSettings` has them all.
"""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)


def _existing(path: Path, info: ValidationInfo) -> Path:
    path = ((info.context or {}).get("folder", Path()) / path.expanduser()).resolve()
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


# A file or folder. It is relative to the ``folder`` of the validation's context, if there is one.
InputPath = Annotated[Path, AfterValidator(_existing)]


class StageSettings(BaseModel):
    """Settings that are checked when they are made, and never change."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Make the settings, or raise a ``ValueError`` of one line that names the one at fault."""
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
        if problem["type"] == "value_error":
            raise ValueError(str(problem["ctx"]["error"]))
        if problem["type"] == "extra_forbidden":
            raise ValueError(f"there is no setting `{problem['loc'][0]}`")
        wanted = problem["msg"].removeprefix("Input ")
        raise ValueError(f"`{problem['loc'][0]}` {wanted}, not {problem['input']!r}")

    @classmethod
    def part_of(cls, settings: BaseModel) -> dict[str, Any]:
        """Return this model's share of some settings, as plain values."""
        return settings.model_dump(mode="json", include=set(cls.model_fields))


class ReadingSettings(StageSettings):
    """Which frames make the movie. Every stage that reads it depends on these."""

    channel: int | None = Field(
        None, ge=0, description="The channel to find cells in, from 0; needed if there are several."
    )
    plane: int | None = Field(None, ge=0, description="One plane, from 0; by default all of them.")
    exclude: str | list[int] = Field("", description="Frames to leave out, such as `0-9,250`.")
    dataset: str | None = Field(None, description="The HDF5 dataset or NWB series.")
    axes: str | None = Field(None, description="The stored axes, such as `YXT` or `TCYX`.")

    @field_validator("exclude", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, int) else value


class MotionSettings(StageSettings):
    """What the stage ``register`` reads."""

    correct_motion: bool = Field(True, description="Correct motion, and the offset of the scan.")
    nonrigid: bool = Field(True, description="Also correct non-rigid motion, if there is any.")
    max_shift: PositiveFloat | None = Field(
        None, description="The largest shift, in pixels; by default up to a quarter of the field."
    )
    align_channel: int | None = Field(
        None, ge=0, description="The channel to estimate the motion in; by default `channel`."
    )
    drop_outlying: bool = Field(True, description="Leave out flooded, saturated and dark frames.")


class CellSettings(StageSettings):
    """What the stage ``find_cells`` reads."""

    frame_rate: PositiveFloat = Field(description="Frames per second of one plane.")
    diameter: PositiveFloat | tuple[PositiveFloat, PositiveFloat] | None = Field(
        None,
        description="A typical cell's width in pixels, or its height and width; by default "
        "estimated.",
    )
    threshold: PositiveFloat = Field(
        1.0, description="The evidence that a cell needs; lower finds more."
    )
    rois: InputPath | None = Field(
        None,
        description="Outlines in place of detection: `RoiSet.zip`, a label image, `regions.json`, "
        "the file that the page saves, or an earlier `cells.h5`.",
    )
    basis: InputPath | None = Field(
        None, description="Shapes to search for: a `.npy` file or an earlier `cells.h5`."
    )
    examples: InputPath | None = Field(None, description="Regions to learn the shapes from.")

    @model_validator(mode="after")
    def _one_source_of_shapes(self) -> Self:
        if self.basis and self.examples:
            raise ValueError("give `basis` or `examples` to learn one from, not both")
        return self


class TraceSettings(StageSettings):
    """What the stage ``extract_traces`` reads."""

    dark_level: float | None = Field(
        None, description="What a pixel of `channel` reads with no light; by default estimated."
    )


class SpikeSettings(StageSettings):
    """What the stage ``deconvolve_cells`` reads."""

    trials: bool = Field(False, description="Each part is a trial, with a break after it.")
    confidence: float = Field(0.9, gt=0, lt=1, description="The coverage of the bounds.")
    decay_time_s: PositiveFloat | None = Field(
        None, description="The indicator's decay time; by default estimated for each cell."
    )


class ExportSettings(StageSettings):
    """What the stage ``export_cells`` reads."""

    nwb: bool = Field(False, description="Also write `cells.nwb`.")
    nwb_metadata: InputPath | None = Field(
        None, description="A YAML file that describes the session and subject; implies `nwb`."
    )


class RecordingSettings(
    ExportSettings, SpikeSettings, TraceSettings, CellSettings, MotionSettings, ReadingSettings
):
    """All the settings. Any stage takes this in place of its own model."""


SETTINGS_OF_STAGE: dict[str, type[StageSettings]] = {
    "register": MotionSettings,
    "find_cells": CellSettings,
    "extract_traces": TraceSettings,
    "deconvolve_cells": SpikeSettings,
    "export_cells": ExportSettings,
}

"""What an NWB file needs that a movie does not tell, read from a small YAML file.

The keys are NWB's own, and the checks are those that the DANDI archive makes.
"""

import os
import re
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from chomp.io.yaml_file import load_yaml, located

_COUNT = r"\d+(\.\d+)?"
_DURATION = (
    rf"P(?=[\dT])({_COUNT}Y)?({_COUNT}M)?({_COUNT}W)?({_COUNT}D)?"
    rf"(T(?=\d)({_COUNT}H)?({_COUNT}M)?({_COUNT}S)?)?"
)
_WORM = "Caenorhabditis elegans"


def _shaped(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"give {advice}, not {text!r}")
        return text

    return AfterValidator(check)


def _moment(given: Any) -> datetime:
    """Return a date or time that is not in the future; with no zone, it is this computer's."""
    try:
        moment = datetime.fromisoformat(str(given) if isinstance(given, date) else given)
    except (TypeError, ValueError):
        raise ValueError(
            f"give a date such as 2025-03-14 or 2025-03-14 10:30+01:00, not {given!r}"
        ) from None
    moment = moment if moment.tzinfo else moment.astimezone()
    if moment > datetime.now().astimezone():
        raise ValueError(f"{given} is in the future")
    return moment


Moment = Annotated[datetime, BeforeValidator(_moment)]
Identifier = Annotated[str, _shaped("[^/]+", "a name with no '/'")]
Texts = Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]
Wavelength = Annotated[float, Field(ge=100, le=10_000)]  # in nanometres
Species = Annotated[
    str,
    _shaped(
        r"[A-Z][a-z]* [a-z]+|http://purl\.obolibrary\.org/obo/NCBITaxon_\d+",
        "the Latin name, such as Mus musculus",
    ),
]
Age = Annotated[
    str,
    _shaped(f"{_DURATION}(/({_DURATION})?)?|/{_DURATION}", "a duration, such as P90D for 90 days"),
]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value not in ("", "~", "null")}


class Subject(_Keys):
    """The animal."""

    subject_id: Identifier
    species: Species
    sex: str
    age: Age | None = None
    date_of_birth: Moment | None = None
    strain: str | None = None
    genotype: str | None = None
    description: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.age is None and self.date_of_birth is None:
            raise ValueError("give its age or its date_of_birth")
        sexes = ("XO", "XX") if self.species == _WORM else ("M", "F", "O", "U")
        if self.sex not in sexes:
            raise ValueError(f"its sex must be one of {', '.join(sexes)}, not {self.sex!r}")
        return self


class NwbMetadata(_Keys):
    """The session, the subject and the optics of a recording."""

    session_start_time: Moment
    subject: Subject
    indicator: str
    location: str | None = None
    device: str | None = None
    excitation_lambda: Wavelength | None = None
    emission_lambda: Wavelength | None = None
    session_id: Identifier | None = None
    session_description: str | None = None
    experiment_description: str | None = None
    experimenter: Texts | None = None
    lab: str | None = None
    institution: str | None = None
    keywords: Texts | None = None


def read_nwb_metadata(path: str | os.PathLike[str]) -> NwbMetadata:
    """Read and check the file.

    Raises
    ------
    ValueError
        If a key is missing or unknown, or DANDI would refuse its value.
    """
    if not Path(path).is_file():
        raise ValueError(f"{path} is not a file")
    with located(path):
        given = load_yaml(Path(path), as_text=True)
        if not isinstance(given, dict):
            raise ValueError("it must have the keys session_start_time, subject and indicator")
        return NwbMetadata.model_validate(given)

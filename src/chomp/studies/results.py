"""The results of a finished sweep or study, as ``chomp.load`` gives them."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from chomp.results import counted
from chomp.studies import first_format, statistics
from chomp.studies.design import Design
from chomp.studies.replay import Replay, Trial
from chomp.studies.settings import unknown
from chomp.studies.tables import FORMAT_VERSION

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def load_results(folder: str | os.PathLike[str]) -> "SweepResults | StudyResults":
    """Open the folder of a sweep, or that of a study."""
    folder = Path(folder).resolve()
    if (folder / "manifest.json").is_file():
        return SweepResults(folder)
    sweeps = sorted(path.parent for path in folder.glob("*/manifest.json"))
    if not sweeps:
        raise ValueError(f"{folder} holds no results of chomp: no sweep has a manifest.json there")
    return StudyResults(folder, {sweep.name: SweepResults(sweep) for sweep in sweeps})


class SweepResults:
    """The tables of one sweep, and each of its trials.

    Attributes
    ----------
    trials : DataFrame
        A row for each trial and method, with its metrics and every setting, fixed ones included.
    summary, differences : DataFrame
        Each method's means with their intervals, and the same less the reference method.
    timing : DataFrame
        A row for each timed trial. It has none if the sweep was not timed.
    manifest : dict
        The settings, code and machine behind them.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.manifest: dict[str, Any] = json.loads((folder / "manifest.json").read_bytes())
        version = self.manifest.get("format_version")
        if version != FORMAT_VERSION:
            raise ValueError(f"{folder} has format {version}; this chomp reads {FORMAT_VERSION}")
        self._is_labelled = "design" in self.manifest
        if not self._is_labelled:
            self.manifest |= first_format.completed(self.manifest, self._read("summary"))
        self.design = Design.model_validate(self.manifest["design"])
        self.task: str = self.manifest["settings"]["task"]
        self.seed: int = self.manifest["settings"]["seed"]
        self._series = {
            (series["columns"]["condition"], series["columns"]["label"]): series
            for series in self.manifest["series"]
        }

    def __repr__(self) -> str:
        n_conditions = len({condition for condition, _ in self._series})
        return (
            f"SweepResults: {self.name}, {counted(self.manifest['n_rows'], 'row')} of {self.task} "
            f"in {counted(n_conditions, 'condition')}\n"
            f"  methods: {'; '.join(method.label for method in self.design.methods)}\n"
            f"  metrics: {', '.join(self.design.metrics)}"
        )

    def _read(self, name: str, **options: Any) -> pd.DataFrame:
        text = dict.fromkeys(("method", "label", "reason"), str)
        options |= {"keep_default_na": False, "na_values": [""]}
        table = pd.read_csv(self.folder / f"{name}.csv", dtype=text, low_memory=False, **options)
        if "label" in table:  # undo the guard against spreadsheets' formulas
            table["label"] = table["label"].str.replace(r"^'(?=[-=+@])", "", regex=True)
        return table

    def table(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Read ``<name>.csv`` as it is, or only some of its columns."""
        if self._is_labelled:
            return self._read(name, usecols=columns)
        if name == "differences":
            table = statistics.differences(self.table("trials"), self.design)
        else:
            table = first_format.labelled(self._read(name), self.manifest)
        if name == "summary":
            failed = self.table("trials").query("status != 'ok'").groupby(["condition", "label"])
            counts = failed.size().rename("n_failed")
            table = table.join(counts, on=["condition", "label"]).fillna({"n_failed": 0})
        return table if columns is None else table[list(columns)]

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self._with_settings(self.table("trials"))

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._with_whole_numbers(self.table("summary"))

    @cached_property
    def differences(self) -> pd.DataFrame:
        return self._with_whole_numbers(self.table("differences"))

    @cached_property
    def timing(self) -> pd.DataFrame:
        if not (self.folder / "timing.csv").exists():
            return pd.DataFrame(columns=["condition", "trial", "method", "seconds", "label"])
        return self._with_whole_numbers(self.table("timing"))

    def _with_whole_numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep a setting such as ``order`` whole, though some methods leave it empty."""
        whole = [
            column
            for column, values in self.design.settings.items()
            if {type(value) for value in values} == {int, type(None)}
        ]
        return table.astype(dict.fromkeys(whole, "Int64"))

    def _with_settings(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add a column for each setting, with values that can be passed to a function."""
        rows = [
            _by_path("scene", self.scene(condition))
            | _by_path("method", self.method(condition, label))
            for condition, label in self._series
        ]
        paths = list(dict.fromkeys(path for row in rows for path in row))
        column_of = dict(self.manifest["columns"])
        for path in paths:  # the scene has the first claim on a short name
            short = path.rpartition(".")[2]
            is_free = short not in table and short not in column_of.values()
            column_of.setdefault(path, short if is_free else path)
        keys = pd.MultiIndex.from_tuples(list(self._series))
        places = keys.get_indexer(pd.MultiIndex.from_frame(table[["condition", "label"]]))
        added = {
            column_of[path]: _column([row.get(path) for row in rows])
            .take(places)
            .set_axis(table.index)
            for path in paths
            if not (
                column_of[path] in table and any(isinstance(r.get(path), str | dict) for r in rows)
            )
        }
        return pd.DataFrame(dict(table.items()) | added)

    def _find(self, condition: int, label: str | None = None) -> Mapping[str, Any]:
        label = self.design.methods[0].label if label is None else label
        if (condition, label) not in self._series:
            if all(label != method.label for method in self.design.methods):
                raise unknown("method", label, (method.label for method in self.design.methods))
            last = max(number for number, _ in self._series)
            raise ValueError(f"`condition` must be from 0 to {last}, not {condition}")
        return self._series[condition, label]

    def scene(self, condition: int) -> dict[str, Any]:
        """Return all the settings of a condition's scene."""
        return dict(self.manifest["scenes"][self._find(condition)["scene"]]["settings"])

    def method(self, condition: int, label: str) -> dict[str, Any]:
        """Return all the settings of a method under a condition."""
        return dict(self.manifest["methods"][self._find(condition, label)["method"]]["settings"])

    @cached_property
    def _replay(self) -> Replay:
        if not self._is_labelled:
            raise ValueError(f"{self.folder} has only tables: run its study again to see a trial")
        return Replay(self.folder, self.manifest)

    def trial(self, condition: int, trial: int) -> Trial:
        """Return one trial's ``truth``, and what each method ``found``, by its label.

        The data is made again from the trial's seed, which runs the scene's function. So is an
        answer, if the sweep's folder ``work`` has been deleted.
        """
        series = [self._find(condition, method.label) for method in self.design.methods]
        n_trials = max(each["n_trials"] for each in series)
        if not 0 <= trial < n_trials:
            raise ValueError(f"`trial` must be from 0 to {n_trials - 1}, not {trial}")
        return self._replay.trial([each for each in series if trial < each["n_trials"]], int(trial))

    def records(self, condition: int, label: str) -> Iterator[tuple[int, Any, Any]]:
        """Yield the number, the truth and the scores of each trial that a method finished."""
        return self._replay.scored(self._find(condition, label))

    def figure(self, name: str | None = None, **declaration: Any) -> "Figure":
        """Return one of the sweep's figures, or a new one declared as in a study file."""
        from chomp.studies.figures.drawing import figure

        return figure(self, name, **declaration)

    def plot(self) -> "Figure":
        """Return the default figure of the metrics."""
        return self.figure()

    def to_frame(self) -> pd.DataFrame:
        """Return `trials`."""
        return self.trials


@dataclass(frozen=True, repr=False)
class StudyResults:
    """The sweeps of a study, as ``results[name]``, and their tables with a column ``sweep``."""

    folder: Path
    sweeps: Mapping[str, SweepResults]

    def __repr__(self) -> str:
        return f"StudyResults: {self.folder.name}, with the sweeps {', '.join(self.sweeps)}"

    def __getitem__(self, name: str) -> SweepResults:
        if name not in self.sweeps:
            raise KeyError(str(unknown("sweep", name, self.sweeps)))
        return self.sweeps[name]

    def _joined(self, name: str) -> pd.DataFrame:
        tables = {key: getattr(sweep, name) for key, sweep in self.sweeps.items()}
        joined = pd.concat(tables, names=["sweep", None])
        for column in joined.select_dtypes(float):  # whole numbers that some sweeps lack
            if all(table[column].dtype.kind == "i" for table in tables.values() if column in table):
                joined[column] = joined[column].astype("Int64")
        return joined.reset_index("sweep").reset_index(drop=True)

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self._joined("trials")

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._joined("summary")

    @cached_property
    def differences(self) -> pd.DataFrame:
        return self._joined("differences")

    @cached_property
    def timing(self) -> pd.DataFrame:
        return self._joined("timing")

    def to_frame(self) -> pd.DataFrame:
        """Return `trials`."""
        return self.trials


def _by_path(prefix: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten nested settings, with tuples for lists."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= _by_path(f"{prefix}.{key}", value)
        else:
            flat[f"{prefix}.{key}"] = tuple(value) if isinstance(value, list) else value
    return flat


def _column(values: list[Any]) -> pd.Series:
    """Keep whole numbers whole, and a setting that is never given as None."""
    kinds = {type(value) for value in values}
    return pd.Series(values, dtype="Int64" if kinds == {int, type(None)} else None)

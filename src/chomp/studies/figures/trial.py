"""Draw one trial's truth against each method's answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from chomp.plots.style import literal
from chomp.plots.trials import Answer, Field, draw_locations, draw_spike_trains, draw_states
from chomp.studies.figures.drawing import Drawer, stored_plan
from chomp.studies.figures.looks import Looks
from chomp.studies.results import SweepResults
from chomp.studies.statistics import finite_values

EXCERPT_FRAMES = 600
_N_STATES = 3
_N_SCORES = 3
_LEAD_FRAMES = 50  # shown before the first spike
_LONGEST_REASON = 200


def draw_trial(results: SweepResults, condition: int, trial: int) -> Figure:
    """Draw the sources, spikes or states of a trial, whichever its truth holds."""
    drawer = Drawer(results, stored_plan(results))
    shown = ShownTrial(results, drawer.looks, condition, trial)
    scores = shown.scores()
    with drawer.in_style():
        if "states" in shown.truth:
            return draw_states({"": shown.states(scores)}, title=shown.title, note=shown.note)
        if "traces" in shown.truth and "frames" not in shown.truth:
            return shown.draw_spikes(scores)
        answers = shown.located(scores)
        return draw_locations(shown.field(), answers, title=shown.title, note=shown.note)


@dataclass(frozen=True)
class ShownTrial:
    """One trial, cut down to what a figure has room for. ``scores`` is text by label."""

    results: SweepResults
    looks: Looks
    condition: int
    trial: int

    @cached_property
    def _stored(self) -> Any:
        return self.results.trial(self.condition, self.trial)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        trials = self.results.trials
        return trials[(trials["condition"] == self.condition) & (trials["trial"] == self.trial)]

    @property
    def truth(self) -> Mapping[str, Any]:
        """What the scene returned."""
        return self._stored.truth

    @property
    def found(self) -> Mapping[str, Mapping[str, Any]]:
        """What each method that finished returned, by label."""
        return self._stored.found

    @property
    def settings(self) -> str:
        """The values of the sweep's axes."""
        (row,) = self._rows[:1].to_dict("records")
        return self.looks.describe({axis: row[axis] for axis in self.results.design.all_axes})

    @property
    def title(self) -> str:
        """Which trial this is."""
        number = f"Condition {self.condition}, trial {self.trial}"
        return ". ".join(filter(None, [number, self.settings]))

    @property
    def note(self) -> str:
        """Which methods failed, and why."""
        failed = self._rows[self._rows["status"] != "ok"]
        return "\n".join(
            f"{self.looks.method(label)} failed: {literal(str(reason)[:_LONGEST_REASON])}"
            for label, reason in zip(failed["label"], failed["reason"], strict=True)
        )

    def scores(self) -> dict[str, str]:
        """Return each method's first few scores on this trial."""
        values = finite_values(self._rows, self.results.design.metrics)
        return {
            label: "; ".join(
                f"{self.looks.title(str(metric))}\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{value:.3g}"
                for metric, value in row.dropna()[:_N_SCORES].items()
            )
            for label, (_, row) in zip(self._rows["label"], values.iterrows(), strict=True)
        }

    def _answer(self, label: str, values: Any, scores: Mapping[str, str]) -> Answer:
        look = self.looks.method(label), self.looks.colours[label]
        return Answer(*look, np.asarray(values), scores.get(label, ""))

    def field(self) -> Field:
        """Return a picture in which the sources show, and the true ones if they are known."""
        true = np.asarray(self.truth.get("locations", np.empty((0, 2))))
        if "frames" not in self.truth:
            corrected = [own["mean_image"] for own in self.found.values() if "mean_image" in own]
            mean = corrected[0] if corrected else np.mean(self.truth["movie"][:EXCERPT_FRAMES], 0)
            return Field(np.asarray(mean), "Mean", true)
        frames = np.asarray(self.truth["frames"])
        mean, spread = np.nanmean(frames, axis=0), np.nanstd(frames, axis=0)
        if np.nanmedian(mean) > np.nanmedian(spread):  # a background, which would hide them
            return Field(spread, "Standard deviation", true)
        return Field(np.hypot(mean, spread), "Root mean square", true)

    def located(self, scores: Mapping[str, str]) -> list[Answer]:
        """Return each method's sources, between pixels if it says so."""
        return [
            self._answer(label, found.get("positions", found["locations"]), scores)
            for label, found in self.found.items()
        ]

    def most_active(self, count: int) -> list[int]:
        """Return the numbers of the largest states."""
        sizes = np.linalg.norm(self.truth["states"], axis=0)
        return np.argsort(-sizes, kind="stable")[:count].tolist()

    def states(self, scores: Mapping[str, str]) -> tuple[dict[int, np.ndarray], list[Answer]]:
        """Return the most active true states by number, and each method's estimates of them."""
        chosen = self.most_active(_N_STATES)
        part = np.s_[:EXCERPT_FRAMES, chosen]
        answers = [self._answer(x, own["denoised"][part], scores) for x, own in self.found.items()]
        return dict(zip(chosen, self.truth["states"][part].T, strict=True)), answers

    def draw_spikes(self, scores: Mapping[str, str]) -> Figure:
        """Draw the first trace that has spikes, from shortly before the first of them."""
        traces, frame_rate = self.truth["traces"], self.truth["frame_rate"]
        index = int(np.argmax([len(times) > 0 for times in self.truth["spike_times"]]))
        true_times = np.asarray(self.truth["spike_times"][index])
        first = int(true_times.min() * frame_rate) if len(true_times) else 0
        start = max(0, min(first - _LEAD_FRAMES, len(traces) - EXCERPT_FRAMES))
        frames = np.arange(len(traces))[start : start + EXCERPT_FRAMES]
        times = frames / frame_rate
        return draw_spike_trains(
            times,
            traces[frames, index],
            true_times[(true_times >= times[0]) & (true_times <= times[-1])],
            [
                self._answer(x, own["spikes"][frames, index], scores)
                for x, own in self.found.items()
            ],
            title=self.title,
            note=self.note,
        )

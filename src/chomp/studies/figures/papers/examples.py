"""The figures of the FCSS talk that show one trial."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from chomp.plots.trials import Excerpt, draw_chain, draw_excerpts, draw_message, draw_states
from chomp.plots.values import plotted_values
from chomp.studies.figures.declared import Drawn
from chomp.studies.figures.looks import Looks
from chomp.studies.figures.points import points_by_condition
from chomp.studies.figures.trial import EXCERPT_FRAMES, ShownTrial
from chomp.studies.results import SweepResults

_MOST_CONDITIONS = 4
_N_TRACES = 4
_FIT = ("denoised", "denoised_lower", "denoised_upper")
_NO_FIT = "No method gave a fit with bounds in the first trial: see trials.csv."


def methods(results: SweepResults, looks: Looks) -> Drawn:
    """Draw one trace, and each method's spikes."""
    shown = _middle_trial(results, looks)
    scores = _mean_scores(results, "correlation_40ms", "mean r")
    return _drawn(shown.draw_spikes(scores[shown.condition]))


def states(results: SweepResults, looks: Looks) -> Drawn:
    """Draw a few states and their estimates, in a column for each of the first conditions."""
    scores = _mean_scores(results, "relative_error", "relative error")
    trials = [ShownTrial(results, looks, c, 0) for c in list(scores)[:_MOST_CONDITIONS]]
    notes = [shown.note for shown in trials]
    if len(scores) > len(trials):
        notes.append(f"The first {len(trials)} of {len(scores):,} conditions.")
    columns = {shown.settings: shown.states(scores[shown.condition]) for shown in trials}
    return _drawn(draw_states(columns, note="\n".join(filter(None, notes))))


def reconstruction(results: SweepResults, looks: Looks) -> Drawn:
    """Draw a few recorded traces under what their projections gave."""
    shown = _middle_trial(results, looks)
    if (label := _first_with_fit(shown)) is None:
        return _drawn(draw_message(_NO_FIT))
    truth = shown.truth
    # For a file of traces the truth is itself an estimate, so only what passes the noise is marked.
    least = truth["noise_std"] if truth.get("from_file") else 0
    marks = "spikes of the full traces" if truth.get("from_file") else "true spikes"
    recorded, spikes = truth.get("recorded", truth["states"]), truth.get("innovations")
    excerpts = []
    for index in shown.most_active(_N_TRACES):
        frames: Any = [] if spikes is None else np.flatnonzero(np.abs(spikes[:, index]) > least)
        excerpts.append(_excerpt(shown, label, f"Trace {index}", recorded, index, frames, marks))
    sizes = f"{recorded.shape[1]:,} traces from {len(truth['measurements'][-1]):,} projections"
    note = f"{looks.method(label)}: {shown.scores()[label]}.\n{shown.note}".strip()
    title = ". ".join(filter(None, [sizes, shown.settings]))
    return _drawn(draw_excerpts(excerpts, title=title, note=note))


def chain(results: SweepResults, looks: Looks) -> Drawn:
    """Draw one field's sources, and the traces and spikes of the first few found."""
    shown = _middle_trial(results, looks)
    if (label := _first_with_fit(shown)) is None:
        return _drawn(draw_message(_NO_FIT))
    truth, found, field = shown.truth, shown.found[label], shown.field()
    excerpts = []
    for index, location in enumerate(found["locations"][:_N_TRACES]):
        same = np.flatnonzero((field.true == np.round(location)).all(axis=1))
        times = np.concatenate([[], *(truth["spike_times"][source] for source in same)])
        title = f"The source at {', '.join(f'{place:g}' for place in location)}"
        frames = times * truth["frame_rate"]
        excerpts.append(_excerpt(shown, label, title, found["traces"], index, frames))
    answer = shown.located(shown.scores())[list(shown.found).index(label)]
    return _drawn(draw_chain(field, answer, excerpts, title=shown.title, note=shown.note))


def _drawn(figure: Figure) -> Drawn:
    return Drawn(figure, plotted_values(figure))


def _middle_trial(results: SweepResults, looks: Looks) -> ShownTrial:
    conditions = results.trials["condition"].unique()
    return ShownTrial(results, looks, int(conditions[len(conditions) // 2]), 0)


def _first_with_fit(shown: ShownTrial) -> str | None:
    needed = (*_FIT, "spikes")
    return next((x for x, found in shown.found.items() if all(k in found for k in needed)), None)


def _mean_scores(results: SweepResults, metric: str, name: str) -> dict[int, dict[str, str]]:
    """Return each method's mean as text, by condition and label."""
    scores: dict[int, dict[str, str]] = {}
    for row in points_by_condition(results.trials, metric, results.design).values.itertuples():
        failed = f", {row.n_failed:,} failed" if row.n_failed else ""
        text = f"{name} {row.mean:.3f}, n = {row.n:,}{failed}" if row.n else ""
        scores.setdefault(row.condition, {})[row.label] = text
    return scores


def _excerpt(
    shown: ShownTrial,
    label: str,
    title: str,
    traces: np.ndarray,
    index: int,
    true_frames: Any,
    truth_label: str = "true spikes",
) -> Excerpt:
    found: Mapping[str, Any] = shown.found[label]
    part, frame_rate = np.s_[:EXCERPT_FRAMES, index], shown.truth.get("frame_rate", 1.0)
    times, true_times = (
        np.arange(len(traces[part])) / frame_rate,
        np.divide(true_frames, frame_rate),
    )
    return Excerpt(
        title,
        times,
        traces[part],
        fit=[found[key][part] for key in _FIT],
        confidence=shown.results.method(shown.condition, label).get("confidence", np.nan),
        spikes=found["spikes"][part],
        true_times=true_times[true_times <= times[-1]],
        truth_label=truth_label,
    )

"""Score a method's spikes, and its events and bounds if it has any."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from chomp.deconvolution import scores

_REACH_S = 0.1
Values = Mapping[str, Any]


def score(truth: Values, found: Values) -> dict[str, Any]:
    """Return the metrics that this truth and this answer allow."""
    record = spike_scores(truth, found)
    if "clean" in truth and "denoised" in found:
        record["relative_error"] = scores.relative_error(found["denoised"], truth["clean"])
    if "clean" in truth and "denoised_lower" in found and "denoised_upper" in found:
        bounds = found["denoised_lower"], found["denoised_upper"]
        record["coverage"] = scores.coverage(*bounds, truth["clean"])
    return record


def spike_scores(truth: Values, found: Values) -> dict[str, Any]:
    """Return the mean correlations over the traces that have spikes, and the scores of events."""
    by_trace, events = (_by_frame if "spike_counts" in truth else _by_time)(truth, found)
    if not len(by_trace):
        return events
    fine, smooth = np.mean(by_trace, axis=0)
    return {"correlation_40ms": fine, "correlation_200ms": smooth, **events}


def _by_frame(truth: Values, found: Values) -> tuple[Any, dict[str, float]]:
    """A simulation knows each frame's spikes, and each event must have its own."""
    counts, frame_rate = truth["spike_counts"], truth["frame_rate"]
    active = counts[1:].any(axis=0)
    by_trace = scores.score_spikes(found["spikes"][:, active], counts[:, active], frame_rate)
    if "event_frames" not in found:
        return by_trace, {}
    frames, traces = found["event_frames"], found["event_traces"]
    n_hits = sum(
        scores.count_matches(frames[traces == trace], np.flatnonzero(true), _REACH_S * frame_rate)
        for trace, true in enumerate(counts.T)
    )
    totals = {"event_precision": len(frames), "event_recall": int(np.count_nonzero(counts))}
    return by_trace, {name: n_hits / total for name, total in totals.items() if total}


def _by_time(truth: Values, found: Values) -> tuple[Any, dict[str, float]]:
    """Real spikes come in bursts that no indicator resolves, so an event only needs one near."""
    by_trace, events = [], []
    for trace, spikes in enumerate(found["spikes"].T):
        parts = list(_parts(truth, trace))
        if any(len(times) for _, times, _ in parts):
            recordings = [(spikes[at], times, rate) for at, times, rate in parts]
            by_trace.append(scores.correlate_spikes(recordings))
        if "event_frames" in found:
            frames, is_own = found["event_frames"], found["event_traces"] == trace
            for at, times, rate in parts:
                is_within = is_own & (at.start <= frames) & (frames < at.stop)
                events.append((found["event_times_s"][is_within], times, rate))
    if "event_frames" not in found:
        return by_trace, {}
    counts = scores.count_events(events)
    return by_trace, {"event_precision": counts.precision, "event_recall": counts.recall}


def _parts(truth: Values, trace: int) -> Iterator[tuple[Any, np.ndarray, float]]:
    """Yield the frames, the spike times and the frame rate of each recording in a trace."""
    spans = pairwise([*truth.get("part_starts", [0]), np.iinfo(np.int64).max])
    times = truth.get("part_spike_times", [truth["spike_times"][trace]])
    rates = truth.get("part_frame_rates", [truth["frame_rate"]])
    return zip((slice(*span) for span in spans), times, rates, strict=True)

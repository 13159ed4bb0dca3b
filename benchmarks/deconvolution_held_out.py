"""The constants of deconvolution on held-out data.

The defaults of `chomp.deconvolve` were chosen on the eleven sets of real neurons. Here each such
constant is also tried lower and higher. For each set in turn, the value that does best on the other
ten is scored on it; a row gives the means of those scores. Best means the highest sum of the two
correlations and the events' F1. The last row chooses all constants in that way at once. The form
of the method was settled on all eleven sets, so this checks its constants only.

    CHOMP_DATA=FOLDER python benchmarks/deconvolution_held_out.py
"""

import os
from collections import defaultdict
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
from record import record

import chomp
from chomp.deconvolution import tuning
from chomp.deconvolution.scores import correlate_spikes, count_events
from chomp.deconvolution.traces.first_guess import guesser_for

FACTORS = {
    1.1: "SEED_Z FIT_Z",
    1.4: "TYPICAL_DECAY_TIME_S DECAY_SPREAD SLOWEST_RISE_S RISE_Z REACH DISTINCT_Z CROWDING_POWER "
    "PENALTY LEAST_PENALTY MOST_PENALTY ONSET_SHIFT SMOOTHING",
    2.0: "AUTOCOVARIANCE_WEIGHT LENGTHENING FALSE_SHARE MOST_BACKGROUND DRIFT_LIMIT DRIFT_SHARE "
    "WEAK_EVENTS SLOW_ONSET_S TIMING_ERROR CROWDED_TIMING_ERROR",
}
SCORES = "r at 40 ms", "r at 200 ms", "Precision", "Recall"


def read_set(path):
    with h5py.File(path) as file:
        return [
            (
                group.attrs["neuron"],
                group.attrs["frame_rate"],
                group["dff"][:],
                group["spike_times"][:],
            )
            for group in file.values()
        ]


def score(recordings, constants):
    """Return one set's `SCORES` with these constants changed."""
    neurons, events = defaultdict(list), []
    guesser_for.cache_clear()
    with mock.patch.dict(vars(tuning), constants):
        for neuron, frame_rate, dff, spike_times in recordings:
            found = chomp.deconvolve(dff, frame_rate=frame_rate)
            neurons[neuron].append((found.spikes, spike_times, frame_rate))
            events.append((found.event_columns["time_s"], spike_times, frame_rate))
    counts = count_events(events)
    medians = np.median([correlate_spikes(own) for own in neurons.values()], axis=0)
    return *medians, counts.precision, counts.recall


def best_without_each_set(scores):
    """Return the index of the best value for each set left out; scores are (value, set, score)."""
    fine, smooth, precision, recall = np.moveaxis(scores, 2, 0)
    merit = fine + smooth + 2 * precision * recall / (precision + recall)
    return (merit.sum(axis=1, keepdims=True) - merit).argmax(axis=0)


def row(name, scores, tried="", kept=""):
    means = dict(zip(SCORES, np.mean(scores, axis=0).round(3), strict=True))
    return {"Constant": name, "Default, lower, higher": tried, "Default kept": kept, **means}


if __name__ == "__main__":
    sets = [read_set(p) for p in sorted(Path(os.environ["CHOMP_DATA"]).glob("*spikes/*.h5"))]
    defaults = [score(recordings, {}) for recordings in sets]
    rows, chosen = [row("The defaults", defaults)], [{} for _ in sets]
    for factor, names in FACTORS.items():
        for name in names.split():
            values = getattr(tuning, name) * np.array([1, 1 / factor, factor])
            others = [[score(each, {name: float(v)}) for each in sets] for v in values[1:]]
            scores = np.array([defaults, *others])
            best = best_without_each_set(scores)
            for constants, index in zip(chosen, best, strict=True):
                constants[name] = float(values[index])
            tried, kept = ", ".join(f"{v:.2g}" for v in values), f"{sum(best == 0)} of {len(sets)}"
            rows.append(row(f"`{name}`", scores[best, range(len(sets))], tried, kept))
    rows.append(row("All at once", list(map(score, sets, chosen))))
    record(__file__, rows)

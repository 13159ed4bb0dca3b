"""Score `chomp.deconvolve` and OASIS on neurons whose spikes were recorded electrically.

    CHOMP_DATA=FOLDER python benchmarks/deconvolution_accuracy.py [--held-out]

``FOLDER/spikes`` holds the data sets; docs/deconvolution.md describes them and the score. Every
method is told only the frame rate. ``--held-out`` instead chooses our tuned constants again
without each data set in turn, and scores that set with them.
"""

import itertools
import os
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

import chomp
from chomp.deconvolution.onsets import date_at_onset
from chomp.deconvolution.scores import bin_activity, bin_spike_times, correlations

FACTORS = 0.5, 0.75, 1, 1.5, 2


class Recording(NamedTuple):
    data_set: str
    neuron: int
    frame_rate: float
    dff: np.ndarray
    spike_times: np.ndarray


def read_recordings(folder):
    for path in sorted(folder.glob("*.h5")):
        with h5py.File(path) as file:
            for group in file.values():
                neuron, frame_rate = int(group.attrs["neuron"]), float(group.attrs["frame_rate"])
                dff, times = group["dff"][:].astype(float), group["spike_times"][:]
                yield Recording(path.stem, neuron, frame_rate, dff, times)


def score(recordings, activities):
    """Return each data set's median, over neurons, of the correlations at 40 and 200 ms."""
    neurons = defaultdict(lambda: defaultdict(list))
    for recording, activity in zip(recordings, activities, strict=True):
        binned = bin_activity(activity, recording.frame_rate)
        pair = binned, bin_spike_times(recording.spike_times, len(binned))
        neurons[recording.data_set][recording.neuron].append(pair)
    return np.array(
        [
            np.median([correlations(*np.hstack(pairs)) for pairs in own.values()], axis=0)
            for own in neurons.values()
        ]
    )


def dated(activities, fits, shift=1, smoothing=1):
    """Shift and smooth any method's activity as `deconvolve` does its own."""
    return [
        date_at_onset(
            activity,
            shift * fit.onset_shift_s * fit.frame_rate,
            smoothing * fit.smoothing_s * fit.frame_rate,
        )
        for activity, fit in zip(activities, fits, strict=True)
    ]


def show(name, scores):
    cells = (f"{fine:.3f} / {smooth:.3f}" for fine, smooth in (*scores, scores.mean(axis=0)))
    print(f"| {name} | {' | '.join(cells)} |")


def compare(recordings, fits):
    from oasis.functions import deconvolve as oasis

    show("chomp", score(recordings, [fit.spikes for fit in fits]))
    show("chomp, no shift or smoothing", score(recordings, [fit.innovations for fit in fits]))
    for name, settings in {"OASIS AR(1)": {}, "OASIS AR(2)": {"tau_r": None}}.items():
        with warnings.catch_warnings(action="ignore"):
            found = [np.nan_to_num(oasis(r.dff, **settings).s) for r in recordings]
        show(name, score(recordings, found))
        show(f"{name}, our shift and smoothing", score(recordings, dated(found, fits)))


def hold_out(recordings, fits):
    """Scale the penalty, the shift and the smoothing by each of ``FACTORS``."""
    scores = {}
    for penalty in FACTORS:
        found = [
            chomp.deconvolve(
                r.dff, frame_rate=r.frame_rate, penalty=penalty * fit.penalty
            ).innovations
            for r, fit in zip(recordings, fits, strict=True)
        ]
        for timing in itertools.product(FACTORS, repeat=2):
            scores[penalty, *timing] = score(recordings, dated(found, fits, *timing))
    choices, table = list(scores), np.array(list(scores.values()))
    best = [
        np.delete(table, out, axis=1).mean(axis=(1, 2)).argmax() for out in range(table.shape[1])
    ]
    show("the defaults", scores[1, 1, 1])
    show("chosen on the other sets", table[best, range(len(best))])
    print("Factors chosen for the penalty, shift and smoothing:", *(choices[i] for i in best))


if __name__ == "__main__":
    recordings = list(read_recordings(Path(os.environ["CHOMP_DATA"], "spikes")))
    names = dict.fromkeys(recording.data_set for recording in recordings)
    print(f"| 40 ms / 200 ms | {' | '.join(names)} | Mean |\n{'| --- ' * (len(names) + 2)}|")
    fits = [chomp.deconvolve(r.dff, frame_rate=r.frame_rate) for r in recordings]
    (hold_out if "--held-out" in sys.argv else compare)(recordings, fits)

"""OASIS as a user's method. It needs `pip install oasis-deconv`."""

import numpy as np
from oasis.functions import deconvolve

import chomp
from chomp.deconvolution.onsets import date_at_onset


def oasis(traces, frame_rate, rise=False, dated=False):
    """AR(1), or AR(2) with ``rise``. With ``dated``, shifted and smoothed as FCSS's spikes are."""
    columns = []
    for trace in traces.T:
        spikes = np.nan_to_num(deconvolve(trace, **({"tau_r": None} if rise else {})).s)
        if dated:
            fit = chomp.deconvolve(trace, frame_rate=frame_rate)
            shift, smoothing = fit.onset_shift_s * frame_rate, fit.smoothing_s * frame_rate
            spikes = date_at_onset(spikes, shift, smoothing)
        columns.append(spikes)
    return np.column_stack(columns)

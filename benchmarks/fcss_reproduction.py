"""Reproducing the evaluations of FCSS.

From the sweeps of the paper study that [the page on deconvolution](deconvolution.md) describes.
Each figure is a mean over trials.

    make paper && python benchmarks/fcss_reproduction.py results

It also copies that page's picture from the results.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from record import record

import chomp

folder = Path(sys.argv[1]) / "paper"


def means(sweep, metric, rows, columns):
    trials = chomp.load(folder / sweep).trials
    table = trials.pivot_table(metric, rows, columns, sort=False).round(3)
    return table.rename(columns=str).reset_index().rename(columns={"label": "method"})


table = means("compressed_example", "relative_error", "method", "n_measurements")
record(__file__, table, "Relative error on the example, by measurements a frame")
table = means("compressed_measurements", "relative_error", "sparsity", "n_measurements")
record(__file__, table, "Relative error by innovations and measurements a frame")
norms = np.log(chomp.load(folder / "compressed_noise").trials[["noise_norm", "error_norm"]])
slope = np.polyfit(norms["noise_norm"], norms["error_norm"], 1)[0]
record(
    __file__, [{"Log-log slope": round(slope, 2), "Theorem 1": "at most 1"}], "Error against noise"
)
table = means("deconvolution", "correlation_40ms", ["label", "drift"], "noise_std")
record(__file__, table, "Correlation at 40 ms beside simpler methods, by noise")
table = means("chain", "correlation_40ms", "method", "noise_std")
record(__file__, table, "Correlation at 40 ms from frames to spikes, by pixel noise")
picture = next((folder / "compressed_calcium").rglob("reconstruction.png"))
shutil.copy(picture, Path(__file__).parents[1] / "docs" / "images" / "compressed_calcium.png")

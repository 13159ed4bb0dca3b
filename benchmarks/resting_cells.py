"""Cells in single images, with each laboratory left out

The eight mean images in `$CHOMP_DATA/fields` come from four laboratories, whose members labelled
them: Svoboda's, Häusser's and Harvey's by way of the
[Neurofinder challenge](https://github.com/codeneuro/neurofinder), and that of Apthorpe et al.
(NIPS 2016) by way of [their repository](https://github.com/NoahApthorpe/ConvnetCellDetection).
The score is Neurofinder's F1, for which centres match one to one within 5 pixels. Some labels come
from a nuclear marker or from activity, and do not show in the mean.

The network sees only simulated images in training. Two constants rest on these labels: the
probability that a cell needs, and the size at which cells are shown to the network. In the
columns marked "left out" they were chosen on the other three laboratories' images. The look of
the simulated images, and the rule that ends the list of cells, were settled with all eight in view.
"""

import os
from itertools import product
from pathlib import Path
from unittest import mock

import pandas as pd
import tifffile
from record import record

import chomp
from chomp.imaging import tuning
from chomp.imaging.scores import score_cells
from chomp.io.regions import read_centres

FIELDS = {  # the laboratory, and the diameter of its labels in pixels
    "neurofinder_00.01": ("Svoboda", 9),
    "neurofinder_00.03": ("Svoboda", 9),
    "neurofinder_00.09": ("Svoboda", 9),
    "neurofinder_02.00": ("Svoboda", 11),
    "neurofinder_01.00": ("Häusser", 16),
    "neurofinder_04.01": ("Harvey", 13),
    "v1_a": ("Apthorpe", 14),
    "v1_b": ("Apthorpe", 14),
}
CHOICES = list(product((0.3, 0.4, 0.5, 0.6, 0.7), (8.0, 9.0, 10.0)))


def read(name):
    path = Path(os.environ["CHOMP_DATA"], "fields", f"{name}.tif")
    image = tifffile.imread(path)
    return image, read_centres(path.with_suffix(".regions.json"), image.shape)


def run(name, diameter, choice):
    image, labels = read(name)
    with mock.patch.multiple(tuning, MIN_PROBABILITY=choice[0], SHOWN_DIAMETER=choice[1]):
        cells = chomp.find_cells(image, diameter=diameter)
    return score_cells(labels, cells.locations).f1, cells.diameter


scores = pd.DataFrame(
    [[run(name, given, choice)[0] for choice in CHOICES] for name, (_, given) in FIELDS.items()],
    index=list(FIELDS),
)
defaults = tuning.MIN_PROBABILITY, tuning.SHOWN_DIAMETER
rows = []
for name, (laboratory, given) in FIELDS.items():
    others = [other for other in FIELDS if FIELDS[other][0] != laboratory]
    best = scores.loc[others].mean().idxmax()
    untold, estimate = run(name, None, defaults)
    rows.append(
        {
            "Field": name,
            "Laboratory": laboratory,
            "Diameter": str(given),
            "Estimated": f"{estimate:.1f}",
            "F1": scores.loc[name, CHOICES.index(defaults)],
            "F1, no diameter": untold,
            "F1, left out": scores.loc[name, best],
            "F1, left out, no diameter": run(name, None, CHOICES[best])[0],
        }
    )
table = pd.DataFrame(rows)
table.loc[len(table)] = {"Field": "Mean", **table.mean(numeric_only=True)}
print("On all eight, the best probability and size are", CHOICES[scores.mean().idxmax()])
record(__file__, table.round(3))

"""Localisation beyond the paper.

Mean AURC in the sweeps of `config/beyond.yaml`, on which [the advice](choosing.md) rests. All
methods see the same fields.

    make beyond && python benchmarks/choosing.py results
"""

import sys
from pathlib import Path

from record import record

import chomp

for name, results in chomp.load(Path(sys.argv[1], "beyond")).sweeps.items():
    if results.task == "localise" and name != "size":
        axes = [group[0] for group in results.design.axes]
        means = results.summary.query("metric == 'aurc'")
        table = means.pivot_table("mean", axes, "label", sort=False).map("{:.3f}".format)
        record(__file__, table.reset_index(), f"The sweep `{name}`")

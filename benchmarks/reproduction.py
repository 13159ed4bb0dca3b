"""Reproducing the CHOMP paper.

From the sweep `figure4` of the paper study: 10,000 fields of each mixture, of which the group lasso
and the oracle ran the first 200. [The reproduction page](reproduction.md) gives the protocol. R is
the highest order of cumulant, and a time is the median for one field, warm and on one thread.

    make paper beyond && python benchmarks/reproduction.py results

It also copies the manual's pictures from those results.
"""

import shutil
import sys
from pathlib import Path

from record import record

import chomp

MIXTURES = ["none", "realistic", "uniform"]
IMAGES = Path(__file__).parents[1] / "docs/images"
PICTURES = {
    "figure4.png": "paper/figure4/from_equations.png",
    "compressed_calcium.png": "paper/compressed_calcium/reconstruction.png",
    "uneven_noise.png": "beyond/uneven_noise/summary.png",
}


def by_mixture(table, rows, columns):
    """Return a row for each value of ``rows``, with the ``columns`` joined in each cell."""
    text = table[columns].map("{:.3f}".format).agg(" / ".join, axis=1)
    cells = table.assign(text=text).pivot(index=rows, columns="mixture", values="text")
    return cells.loc[table[rows].unique(), MIXTURES].reset_index()


def main(folder):
    results = chomp.load(folder / "paper/figure4")
    compared = results.table("comparison")
    means = compared.query("panel == 'b' and quantity == 'mean'").rename(columns={"order": "R"})
    part = "Mean AURC: the published figure / our method `published`"
    record(__file__, by_mixture(means, "R", ["paper", "ours"]), part)

    errors = compared.query("panel != 'b' or quantity == 'mean'").set_index("panel")["difference"]
    sizes = errors.abs().groupby("panel").agg(values="size", mean="mean", largest="max")
    record(__file__, sizes.round(3).reset_index(), "Absolute differences from the published values")

    summary = results.summary.query("method != 'published' and metric in ['aurc', 'recall']")
    on_all = summary[summary["n"] > summary["n"].max() / 2]
    scores = on_all.pivot_table("mean", ["label", "mixture"], "metric", sort=False).reset_index()
    half_widths = (on_all["mean"] - on_all["lower"]).groupby(on_all["label"]).max()
    part = "From the equations, on all fields: AURC / recall"
    table = by_mixture(scores, "label", ["aurc", "recall"])
    table["95% intervals within"] = table["label"].map(half_widths).map("±{:.3f}".format)
    record(__file__, table.rename(columns={"label": "method"}), part)

    table = by_mixture(results.table("same_fields"), "label", ["aurc", "recall"])
    milliseconds = 1000 * results.timing.groupby("label")["seconds"].median()
    table["time (ms)"] = table["label"].map(milliseconds).round(1)
    part = "On the fields that every method ran: AURC / recall"
    record(__file__, table.rename(columns={"label": "method"}), part)

    for name, source in PICTURES.items():
        if (folder / source).exists():
            shutil.copyfile(folder / source, IMAGES / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

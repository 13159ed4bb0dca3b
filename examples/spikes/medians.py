"""The usual score for spike inference: the median over each data set's neurons."""

import matplotlib.pyplot as plt

SCORES = {"correlation_40ms": "Median r, 40 ms bins", "correlation_200ms": "Median r, 200 ms"}


def draw(results):
    """Return the figure and its table, whose last rows are the means over the data sets."""
    trials = results.table("trials")
    sets = trials["path"].str.removesuffix(".h5").rename("data_set")
    medians = trials.groupby([sets, "label"], sort=False)[list(SCORES)].median()
    for label, means in medians.groupby("label", sort=False).mean().iterrows():
        medians.loc[("mean", label), :] = means
    figure, panels = plt.subplots(1, 2, sharey=True, figsize=(7, 4), layout="constrained")
    for axes, (score, title) in zip(panels, SCORES.items(), strict=True):
        for label, rows in medians.reset_index().groupby("label", sort=False):
            axes.plot(rows[score], rows["data_set"], "o", label=label)
        axes.set(xlabel=title, xlim=(0, 1))
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure, medians

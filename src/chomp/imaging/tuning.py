"""The constants of the search for cells that were chosen on data, and what each was chosen on.

Lengths are in cell diameters unless they are said to be in pixels.
"""

# Chosen on eight labelled mean images from four laboratories. `benchmarks/resting_cells.py`
# chooses them again with each laboratory left out.
MIN_PROBABILITY = 0.4  # at which a place in an image counts as a cell
SHOWN_DIAMETER = 9.0  # in pixels: an image is resized to show the network cells of this width

# Chosen on the same images, on simulated movies and on four real movies.
TEXTURE_SHARE = 0.7  # of a decoy's picks that stand for texture; the rest echo the cells
MIN_OBLONG = 1.3  # cells whose height and width differ by less are taken for round
FAR_OFF = 1.65  # the ratio between a given diameter and the estimate that earns a warning
USUAL_DIAMETER = 10.0  # in pixels, when there is nothing to measure

# The search of activity. Chosen on simulated movies, a labelled two-photon movie, and the
# agreement between the halves of a two-photon and a one-photon movie.
MIN_EVIDENCE = 8.0  # in standard deviations of the background's cumulants
MIN_EVIDENCE_LEFT = 0.8  # the share of it that a source keeps once all the others are taken out
UNEVENNESS = 1 / 300  # neuropil differs from place to place, however long it is watched
SAME_TRACE = 0.8  # the correlation beyond which two close sources are one
SHARED_EVIDENCE = 2.0  # how much more evidence a cell needs in the image of shared activity

# What makes a source a cell body. Chosen on the same movies.
SOMA_WIDTHS = (0.55, 1.6)
MAX_ELONGATION = 2.2
MIN_WIDTH = (0.85, 0.65)  # as a share of the typical cell's, for a weak and a strong source
MIN_ROUNDNESS = (0.8, 0.52)  # likewise
SURE_LIKENESS = 0.8  # the network's probability for a source, beyond which no shape is tested
ENOUGH_LIKENESS = 0.6  # the most that is asked of a weak source with the right shape
LIKENESS_PERCENTILE = 10  # of the strong sources', which is asked if it is less
MIN_SKEWNESS = 3.0  # of a trace's steps, in standard errors
MIN_SPACING = 0.6  # from a known cell to one that shows only in an image

# The masks. Chosen on simulated movies, by the traces' correlation with the true calcium.
MASK_SMOOTHING = 1 / 16
RESTING_RADIUS = 0.55
RESTING_TAPER = 1.2  # the width of the soft disc that a resting cell's light is multiplied by
DARK_PERCENTILE = 15  # of the light in and around a resting cell, which is taken for background

# The surrounds. Chosen on simulated movies with and without stray light, and a one-photon movie.
SURROUND_RIDGE = 0.3  # as a share of the noise's energy
SURROUND_PENALTY = 2.5  # twice the log likelihood that each predictor must gain
SPIKE_HEIGHT = 2.5  # a larger step is the cell's own, in standard deviations

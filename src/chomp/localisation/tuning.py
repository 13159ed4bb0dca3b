"""How far localisation allows for a camera's frames to depart from the model.

Tuned on the Gaussian spots of benchmarks/localisation_flaws.py (seeds under 20), and held to
changing nothing on the CHOMP paper's fields.
"""

# Screening the frames.
SUSPECT_SUM_VARIANCE = 1.5  # of the frames' totals, over what independent pixels would give
SUSPECT_FRAME_SPREAD = 1.75  # of one frame, over the average frame's
OUTLYING_Z = 4.0  # a frame is set aside if this far out …
OUTLYING_SHARE = 0.25  # … in this share of its pixels
SHARED_LIGHT_Z = 3.5  # how surely distant quarters of the field must agree …
LEAST_AGREEMENT = 0.25  # … and their least correlation
FEWEST_PATCHES = 4  # in a smaller field, one source could pass for light that all of it shares

# The background and single pixels.
BLOCK_PATCHES = 4  # the area, in patches, of a block that is too broad to be a source
ONE_SIDED_SHARE = 0.8  # of a block, on one side of the level, when the background is uneven
FEWEST_FLAT_PIXELS = 0.15  # the share near the level, under which no part is flat
HOT_MEAN_Z = 6.5
HOT_VARIANCE = 3.0  # in excess of the noise's, and in its units
HOT_MARGINS = 3.0, 12.0  # over the sharpest source of smooth or of rough atoms …
LEAST_HOT_RATIO = 0.25  # … and at least this share of the energy in the pixels around

# A basis that does not quite fit.
SMOOTH_OVERLAP = 0.3  # the energy that atoms share with themselves one pixel on
LEAST_LIT_PIXELS = 2.0  # the area that smooth atoms light, unless they have …
CHANCE_PIXELS = 24  # … more pixels each than could overlap so well by chance
MISFIT_VARIANCE = 0.5  # the most of its neighbours' variance that a ghost can hold
MISFIT_MEAN = 0.7  # the most by which a source's mean can be off, pixel by pixel
MISFIT_TAIL = 1e-3  # of a source's energy, beyond its patch
LEAST_NOVELTY = 0.35  # of a source's atom, outside its neighbours' span
GHOST_SHARE = 0.1  # of the sources, at which rough atoms too are taken to misfit
LATTICE_OVERLAP = 0.88  # the energy that a source shares with the nearest position on watch

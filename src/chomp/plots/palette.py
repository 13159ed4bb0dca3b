"""The colours of the figures. Planning a study reads them, so this module imports nothing."""

# Okabe and Ito's palette, which stays distinct under the common colour blindnesses.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#888888"
# Three of Paul Tol's muted palette and a brown, for figures of more than eight methods.
INDIGO, WINE, OLIVE, BROWN = "#332288", "#882255", "#999933", "#8C510A"

PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, BLACK, GREY, INDIGO, WINE, OLIVE, BROWN)

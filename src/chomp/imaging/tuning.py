"""The constants of the search for cells that were chosen on data, and what each was chosen on."""

# The probability at which a place in an image counts as a cell.
MIN_PROBABILITY = 0.5
SHOWN_DIAMETER = 8.0
MIN_OBLONG = 1.3
FAR_OFF = 1.65
USUAL_DIAMETER = 10.0
SURROUND_RIDGE = 0.3
SURROUND_PENALTY = 2.5
SPIKE_HEIGHT = 2.5

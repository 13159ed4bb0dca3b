"""The constants of `deconvolve` that were chosen by trial.

``benchmarks/deconvolution_held_out.py`` varies each of the first group, and chooses it again
without each data set in turn.
"""

# Chosen on eleven sets of neurons whose spikes were recorded electrically (docs/data.md).

TYPICAL_DECAY_TIME_S = 0.65
"""The median of the decay time's log-normal prior."""
DECAY_SPREAD = 0.7
"""That prior's standard deviation."""
AUTOCOVARIANCE_WEIGHT = 0.05
"""How much a frame counts against the prior. It is small because spikes come in bursts."""
SLOWEST_RISE_S = 0.15
"""A slower rise is a rising firing rate."""
RISE_Z = 2.5
"""The z-score that a rise needs. The test takes the events' times as known."""
LENGTHENING = 0.02
"""How far the events of a crowded trace may lengthen its decay."""
SEED_Z = 2.5
"""The z-score of the first events, when all activity is still background."""
FIT_Z = 3.1
"""The z-score that keeps an event in the fit. By default, a reported one needs at least this."""
FALSE_SHARE = 0.15
"""The share of a trace's events that noise may be expected to explain."""
REACH = 0.3
"""Changes to events interfere within this share of the decay time."""
MOST_BACKGROUND = 5.0
"""The power of unresolved activity at low frequencies, as a multiple of the noise's."""
DRIFT_LIMIT = 0.001
"""A baseline that could move faster than this, beside the events' size, would take them over."""
DRIFT_SHARE = 0.7
"""The most of the likeliest drift that the final baseline gets."""
DISTINCT_Z = 8.0
"""It gets half of that where a typical event has this z-score."""
CROWDING_POWER = 4.0
"""And its share falls with this power of the crowding."""
PENALTY = 0.5
"""The default penalty at one event in a decay time."""
LEAST_PENALTY, MOST_PENALTY = 0.4, 3.0
WEAK_EVENTS = 40.0
"""Scales the estimate of how many events were too weak to find."""
ONSET_SHIFT = 0.24
"""A slow indicator starts before the kernel fitted to it, by this share of the time to peak."""
SMOOTHING = 0.25
"""The scatter of that lead, likewise."""
SLOW_ONSET_S = 0.01
"""Faster indicators start more sharply. Both shares are halved at this time to peak."""
TIMING_ERROR = 3.0
"""The error in the time of an event whose z-score is 1, in decay times. It falls with z²."""
CROWDED_TIMING_ERROR = 0.02
"""And what crowding adds to it, at most."""

# Chosen on simulated traces with one flaw at a time (`chomp.simulation.calcium`).

COLOURED_GROWTH, GROWTH_SCATTER = 1.28, 0.9
"""Noise is correlated if doubling the lag raises the power of its second differences by the first
factor, plus the second over the root of the number of blocks measured."""
FILTERED_GROWTH = 1.7
"""A growth above this comes from a filter, which blurs the signal too."""
LEVEL_GROWTH = 1.45
"""It is no longer correlated at a lag where they grow less than this."""
QUIET_SKEW, SKEW_SCATTER = 0.12, 2.2
"""Quiet blocks hold spikes if their steps' skewness exceeds the first, plus the second over the
root of the number that are independent."""
FLOOR_DEPTH = 1.6
"""They also hold spikes if the trace's lows are within this many deviations of its median.
Chosen on simulated traces, busy or smoothed, of 200 to 3,000 frames at 2.5 to 30 Hz."""
NOISY_STEPS = 0.8
"""Steps are mostly signal if the noise between spikes is under this share of their size."""
QUIET_BIAS = 1.5
"""Makes up for measuring correlated noise where it happens to be lowest."""
LEAST_RESTING_NOISE = 0.3
"""Where noise grows with calcium, this share of its mean variance is left at rest."""
COLOURED_WIDENING = 1.1
"""Widens the bounds of a smoothed trace, whose onsets the kernel does not quite match."""
FILTER_RISE, FILTER_DELAY = 0.5, 0.75
"""Smoothing adds a rise time of up to the first share of its width. A spike comes the second share
of that rise time after the kernel's onset."""
FILTER_RESOLUTION = 0.75
"""Events of a smoothed trace that are no further apart than this share of its width are one."""
FASTEST_DECAY_S = 0.1
"""What leaves less in the next frame than this decay would is a flash."""
OUTLIER_Z, FLASH_Z = 2.3, 3.5
"""The z-scores at which the fit of events, and then the solver too, leave such a frame out."""
STEP_Z = 4.0
"""The least step in the baseline, in standard deviations of the noise."""
STEP_BLOCK_S, STEP_WINDOW_BLOCKS = 0.5, 12
"""The lows on each side of a step are the least means of blocks, in each of two windows."""
STEP_SHARE, STEP_MARGIN = 0.6, 1.5
"""A step is a lasting change of which this share comes at once, with this margin for the noise."""
DIP_Z, DIP_DEPTH = 4.5, 3.0
"""A dip needs this z-score, and one of them must reach this far below the lower quartile."""

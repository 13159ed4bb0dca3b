# A trial of these is too quick to store its arrays: one step simulates, solves and scores.
use rule simulate as deconvolve with:
    wildcard_constraints:
        stage="deconvolve",


use rule simulate as compressed with:
    wildcard_constraints:
        stage="compressed",


# The first half of the whole chain, from frames to one trace for each source found.
use rule simulate as localise_calcium with:
    wildcard_constraints:
        stage="localise_calcium",

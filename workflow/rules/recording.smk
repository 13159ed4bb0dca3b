# From a recording to its cells. A run that is killed resumes at the stage it had reached.
use rule simulate as register with:
    wildcard_constraints:
        stage="register",


use rule simulate as find_cells with:
    wildcard_constraints:
        stage="find_cells",


use rule simulate as extract_traces with:
    wildcard_constraints:
        stage="extract_traces",


use rule simulate as deconvolve_cells with:
    wildcard_constraints:
        stage="deconvolve_cells",


use rule simulate as export_cells with:
    wildcard_constraints:
        stage="export_cells",

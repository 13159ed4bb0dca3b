# Once for each field, at the highest order that any method asks for.
use rule simulate as cumulants with:
    wildcard_constraints:
        stage="cumulants",


# The pursuit, in separate jobs for each order.
use rule simulate as localise with:
    wildcard_constraints:
        stage="localise",


# The remaining methods read the frames. Where refit and the cumulants lack the same many trials,
# `cumulants` jobs do both, to render each field once.
use rule simulate as refit with:
    wildcard_constraints:
        stage="refit",


use rule simulate as group_lasso with:
    wildcard_constraints:
        stage="group_lasso",


# A function of the user's.
use rule simulate as own_method with:
    wildcard_constraints:
        stage="own_method",

# Only this and the oracle see the truth.
use rule simulate as score with:
    wildcard_constraints:
        stage="score",


# After refit, whose kernels it would otherwise compile a second time.
use rule simulate as oracle with:
    wildcard_constraints:
        stage="oracle",
    priority: -1


# Holds every core so that nothing runs beside it, and uses one.
use rule simulate as timing with:
    wildcard_constraints:
        stage="timing",
    priority: -2
    threads: workflow.resource_settings.cores or 1
    params:
        worker=lambda wildcards: worker(wildcards, threads=1),
        spec=spec_path,

# Only these two see the truth.
use rule simulate as score with:
    wildcard_constraints:
        stage="score",


use rule simulate as oracle with:
    wildcard_constraints:
        stage="oracle",


# Holds every core so that nothing runs beside it, and uses one.
use rule simulate as timing with:
    wildcard_constraints:
        stage="timing",
    priority: -1
    threads: workflow.resource_settings.cores or 1
    params:
        worker=lambda wildcards: worker(wildcards, threads=1),
        spec=spec_path,
